"""Starts the node for a client that found none."""

import json
import os
import select
import socket
import subprocess
import sys
import time

import filelock

from tieline.errors import Unavailable
from tieline.home import Home

READY = "ready"
WAIT = 60.0  # Seconds that a node may take to start or stop.
# The node outlives the session that starts it, and must not be taken for a part of that.
_OF_A_SESSION = ("TIELINE_RUN", "TIELINE_SESSION_ID", "TIELINE_SESSION_PID", "TIELINE_SEAT", "TIELINE_TOKEN")
# The node is nobody's child. It execs, as on macOS a bare fork may not ask the system for its proxies.
_DETACH = "import os, sys; os.fork() or os.execv(sys.argv[1], sys.argv[1:])"


def command(*flags: str) -> list[str]:
    # With -P, no file in the working folder can stand in for a module.
    return [sys.executable, "-P", "-m", "tieline.daemon", *flags]


def start(home: Home) -> None:
    """Returns once a node listens. Of the clients that arrive together, one starts it and the rest wait."""
    home.make()
    try:
        with filelock.FileLock(home.file("start.lock"), timeout=WAIT * 2):
            if not listens(home):
                _spawn(home)
    except OSError as error:
        raise Unavailable(
            f"Cannot start the node: {error}.", fix=f"Check {home.path} and its disk."
        ) from error


def listens(home: Home) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(home.http_socket) == 0


def outlive(home: Home, pid: int) -> None:
    """Waits until a node that is stopping has let go of the state folder."""
    deadline = time.monotonic() + WAIT
    while running(home) == pid:
        if time.monotonic() > deadline:
            raise Unavailable(f"The node does not stop. End process {pid}, and see {home.log}.")
        time.sleep(0.01)


def running(home: Home) -> int:
    """The process id of the node that holds the state folder, or 0."""
    try:
        with open(home.pid, encoding="ascii") as file:
            pid = int(file.read())
        with filelock.FileLock(home.lock, timeout=0):
            return 0
    except filelock.Timeout:
        return pid
    except (OSError, ValueError):
        return 0


def _spawn(home: Home) -> None:
    """The node answers with one line: READY, or its refusal's cause and fix as JSON."""
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_SESSION}
    with (
        open(home.log, "ab") as log,
        subprocess.Popen(
            [sys.executable, "-IS", "-c", _DETACH, *command()],
            cwd=home.path,
            env={**inherited, "TIELINE_HOME": home.path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            encoding="utf-8",
        ) as child,
    ):
        assert child.stdout
        said = child.stdout.readline().strip() if select.select([child.stdout], [], [], WAIT)[0] else ""
    if said.startswith("["):
        cause, fix = json.loads(said)
        raise Unavailable(cause, fix=fix)
    if said != READY:
        raise Unavailable("The node did not start.", fix=f"See {home.log}.")
