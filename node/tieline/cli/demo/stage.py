"""Throwaway machines for the demo: real nodes, each with a home of its own in a temporary folder."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tieline import launch
from tieline.cli.frame import Json
from tieline.errors import Unavailable
from tieline.home import Home

_PATIENCE = 60.0
_TIELINE = (sys.executable, "-P", "-m", "tieline")


class Machine:
    def __init__(self, name: str, root: Path, console: Console) -> None:
        self.name, self.folder, self._console = name, root / name, console
        self._listeners: list[subprocess.Popen[bytes]] = []
        self.folder.mkdir()
        self.home = Home(str(self.folder / "state"))

    def environment(self, seat: str = "") -> dict[str, str]:
        """Nothing of the user's gets in. `seat` is `project#name`."""
        project, _, name = seat.partition("#")
        own = {"HOME": str(self.folder), "TIELINE_HOME": self.home.path, "PYTHONUTF8": "1"}
        needed = {
            key: os.environ[key] for key in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if key in os.environ
        }
        return own | needed | {"TIELINE_PROJECT": project, "TIELINE_SEAT": name}

    def run(self, seat: str, *arguments: str, folder: Path | None = None) -> str:
        done = subprocess.run(
            [*_TIELINE, *arguments],
            env=self.environment(seat),
            cwd=folder or self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=_PATIENCE * 2,
        )
        if done.returncode:
            raise Unavailable(f"The demo's `tieline {arguments[0]}` failed on {self.name}: {done.stderr}")
        return done.stdout.rstrip()

    def json(self, seat: str, *arguments: str) -> Json:
        result: Json = json.loads(self.run(seat, *arguments, "--json"))
        return result

    def show(self, seat: str, *arguments: str, folder: Path | None = None) -> str:
        """Runs a command for the audience."""
        typed = shlex.join(["tieline", *map(_short, arguments)])
        self._console.print(
            Text.assemble((f"  {self.name}{f' {seat}' * bool(seat)} $ ", "cyan"), (typed, "bold"))
        )
        output = self.run(seat, *arguments, folder=folder)
        for line in output.splitlines():
            self._console.print("    " + " ".join(map(_short, line.split(" "))))
        return output

    def listen(self, seat: str) -> None:
        """Makes the seat wakeable, as its harness would."""
        quiet = subprocess.DEVNULL
        self._listeners.append(
            subprocess.Popen(
                [*_TIELINE, "wait"], env=self.environment(seat), stdin=quiet, stdout=quiet, stderr=quiet
            )
        )

    def stop_listening(self) -> None:
        for listener in self._listeners:
            listener.kill()
            listener.wait()

    def end(self) -> None:
        self.stop_listening()
        if pid := launch.running(self.home):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            launch.outlive(self.home, pid)
        if not self.home.sockets.startswith(self.home.path):
            for path in (self.home.http_socket, self.home.grpc_socket):
                Path(path).unlink(missing_ok=True)
            with suppress(OSError):
                os.rmdir(self.home.sockets)


@contextmanager
def machines(console: Console, *names: str) -> Iterator[list[Machine]]:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tieline-demo-")))
        made = [Machine(name, root, console) for name in names]
        for machine in made:
            stack.callback(machine.end)
        yield made


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Unavailable(f"The demo gave up waiting for {what}. Run it again, or report this.")
        time.sleep(0.1)


def _short(word: str) -> str:
    """A pairing code is several lines long."""
    return f"{word[:32]}..." if len(word) > 150 and " " not in word else word
