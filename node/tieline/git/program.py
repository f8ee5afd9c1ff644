"""Runs git so that it does only what it is asked: no hook, no network, and no setting of our caller's."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import IO

from tieline import limits
from tieline.errors import Invalid, Unavailable
from tieline.rules import text

# The rest of git's variables name a repository, an index or a program, and were meant for another command.
_INHERITED = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # A partial clone would otherwise fetch whatever it is asked about.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",  # `status` would otherwise rewrite the index.
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")


class GitFailed(Invalid):
    """Git ran, and refused."""

    def __init__(self, command: str, said: str) -> None:
        self.said = text.safe(text.opening(said, limits.LINE)).rstrip(".")
        super().__init__(f"`git {command}` failed: {self.said}.")


@dataclass(frozen=True)
class Git:
    folder: str
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float = limits.GIT_TIME

    def run(self, *args: str, given: bytes | IO[bytes] = b"", into: IO[bytes] | None = None) -> bytes:
        """An open file that is `given` must be unbuffered, for git reads on from its position."""
        own = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name in _INHERITED}
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, *settings, *args],
                input=given if isinstance(given, bytes) else None,
                stdin=None if isinstance(given, bytes) else given,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**own, **_VARIABLES, **self.variables},
                timeout=self.timeout,
            )
        except FileNotFoundError:
            raise Unavailable("The node cannot find git. Install it, and restart the node.") from None
        except subprocess.TimeoutExpired:
            raise Unavailable(f"`git {args[0]}` did not end in {self.timeout:.0f} s. Try again.") from None
        except ValueError as error:
            raise GitFailed(args[0], str(error)) from None
        if done.returncode:
            raise GitFailed(args[0], done.stderr.decode(errors="replace"))
        return done.stdout or b""

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        try:
            return self.text(*args)
        except GitFailed:
            return None

    def lines(self, *args: str, given: Iterable[str] = ()) -> list[str]:
        """For output that holds no file names."""
        return self.run(*args, given=stdin(given)).decode(errors="replace").split("\n")[:-1]

    def fields(self, *args: str, given: Iterable[str] = ()) -> list[str]:
        """For output with `-z`."""
        return self.run(*args, given=stdin(given)).decode(errors="replace").split("\0")[:-1]

    def path(self, name: str) -> str:
        """Where the repository keeps one of its own files."""
        return self.text("rev-parse", "--path-format=absolute", "--git-path", name)


def stdin(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
