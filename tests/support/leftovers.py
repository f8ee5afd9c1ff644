"""Finds the processes that this test run started and did not end.

A node leaves its parent's session, and a test empties its environment, so neither shows whose it is.
A resource limit is inherited through all of that. Linux ignores RLIMIT_LOCKS, so its value serves as a mark.
"""

import secrets
from contextlib import suppress

import psutil

SUPPORTED = hasattr(psutil, "RLIMIT_LOCKS")


class Leftovers:
    def __init__(self):
        self._me = psutil.Process()
        self._names = {}

    def begin(self, name):
        """Whatever this process starts from now on is put down to `name`."""
        mark = 2**40 + secrets.randbits(60)
        self._names[mark] = name
        self._me.rlimit(psutil.RLIMIT_LOCKS, (mark, self._me.rlimit(psutil.RLIMIT_LOCKS)[1]))

    def end(self, grace):
        """Kills those that still run after `grace` seconds, and returns a line for each."""
        psutil.wait_procs(list(self._running()), grace)
        left = self._running()
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return list(left.values())

    def _running(self):
        found = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                name = self._names.get(process.rlimit(psutil.RLIMIT_LOCKS)[0])
                if name and process != self._me and process.status() != psutil.STATUS_ZOMBIE:
                    found[process] = f"{name} left process {process.pid}: {' '.join(process.cmdline())}"
        return found
