"""Ends everything that a run has started, also after its runner has died.

Each such process inherits a variable that names the run. One that has cleared its environment is still found
as a descendant of one that has not, or in its session.
"""

import os
import signal
import time
from contextlib import suppress

import psutil

from tieline import launch, limits
from tieline.harnesses import RUN_VARIABLE
from tieline.home import Home


def end(home: Home, key: str, sessions: frozenset[int] = frozenset()) -> None:
    """Returns once none is left. `sessions` are the leaders' ids of sessions known to be the run's."""
    known, told = set(sessions), set[psutil.Process]()
    began = time.monotonic()
    while found := _find(home, key, known):
        waited = time.monotonic() - began
        if waited > limits.RUN_GRACE * 4:
            return  # Another user's, or stuck in the kernel.
        for process in found:
            with suppress(psutil.Error):
                if waited > limits.RUN_GRACE:
                    process.kill()
                elif process not in told:
                    process.send_signal(signal.SIGTERM)
        told |= found
        time.sleep(0.03)


def _find(home: Home, key: str, sessions: set[int]) -> set[psutil.Process]:
    """Adds to `sessions` what it learns, as a session outlives its leader."""
    spared = {os.getpid(), launch.running(home)}  # The node may have been started by one of them.
    living: dict[psutil.Process, tuple[int, int]] = {}
    found = set[psutil.Process]()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid not in spared and process.status() != psutil.STATUS_ZOMBIE:
                living[process] = (process.ppid(), os.getsid(process.pid))
                if process.environ().get(RUN_VARIABLE) == key:
                    found.add(process)
    while True:
        pids = {process.pid for process in found}
        sessions |= {session for _, session in map(living.__getitem__, found) if session in pids}
        more = {one for one, (parent, session) in living.items() if parent in pids or session in sessions}
        if more <= found:
            return found
        found |= more
