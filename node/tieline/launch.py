"""Starts the node for a client that found none."""

import os
import select
import subprocess
import sys
import time

import filelock

from tieline import local
from tieline.errors import Unavailable
from tieline.home import Home

READY = "ready"
WAIT = 60.0  # Seconds that a node may take to start or stop.


def command(*flags: str) -> list[str]:
    # With -P, no file in the working folder can stand in for a module.
    return [sys.executable, "-P", "-m", "tieline.daemon", *flags]


def start(home: Home) -> None:
    """Returns once a node listens. Of the clients that arrive together, one starts it and the rest wait."""
    home.make()
    try:
        with filelock.FileLock(home.file("start.lock"), timeout=WAIT * 2):
            if connection := local.connect(home):
                connection.close()
            elif (said := _spawn(home)) != READY:
                raise Unavailable(said or f"The node did not start. See {home.log}.")
    except OSError as error:
        raise Unavailable(f"Cannot start the node: {error}. Check {home.path} and its disk.") from error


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


def _spawn(home: Home) -> str:
    with (
        open(home.log, "ab") as log,
        subprocess.Popen(
            command(),
            cwd=home.path,
            env={**os.environ, "TIELINE_HOME": home.path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            encoding="utf-8",
        ) as child,
    ):
        assert child.stdout
        return child.stdout.readline().strip() if select.select([child.stdout], [], [], WAIT)[0] else ""
