"""A bridge or a waiter runs for days. After an upgrade it becomes the new build, in the same process.

Otherwise it would load new files into old code, and speak an old protocol to the new node. What one build
hands to the next is read by another release, so its form only ever gains keys.
"""

import os
import sys

from tieline import local, version
from tieline.cli.agent.faults import log

_HANDED = "_TIELINE_HANDED"  # Holds the descriptor of an unlinked file.


def is_due(node: local.Local) -> bool:
    """A build that is only half installed does not run yet, and must not take the place of one that does."""
    try:
        return version.build() != node.build and run([sys.executable, "-P", "-m", "tieline", "version"]) == 0
    except OSError:
        return False


def renew(node: local.Local, handed: bytes) -> None:
    """Returns only if it fails."""
    path = node.home.file(f"handed-{local.request_id()}")
    try:
        with open(path, "x+b") as file:
            os.unlink(path)
            file.write(handed)
            file.seek(0)
            os.set_inheritable(file.fileno(), True)
            variables = {**os.environ, _HANDED: str(file.fileno())}
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], variables)
    except OSError as error:
        log("upgrade", f"cannot become the new build, so the old one carries on: {error}")


def handed() -> bytes:
    """What the last build of this process left for this one, if there was one."""
    if not (descriptor := os.environ.pop(_HANDED, "")):
        return b""
    with open(int(descriptor), "rb") as file:
        return file.read()


def run(command: list[str]) -> int:
    """Runs a program in silence. `subprocess` would stay in this process's memory all day."""
    silent = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=silent)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
