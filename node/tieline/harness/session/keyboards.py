"""Whether a person is at a session's keyboard, going by when its terminal was last read from."""

import os
from collections.abc import Iterable
from contextlib import suppress

import psutil
from psutil import _psposix


def terminal(process: psutil.Process) -> str | None:
    # Else psutil knows only the terminals that there were at its first call.
    _psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
    return process.terminal()


def terminals(pids: Iterable[int]) -> list[str]:
    found = set()
    for pid in pids:
        with suppress(psutil.Error, OSError):
            found.add(terminal(psutil.Process(pid)))
    return sorted(filter(None, found))


def last_input(paths: Iterable[str]) -> float | None:
    """Linux keeps this time to within eight seconds. None if there is no terminal to tell."""
    times = []
    for path in paths:
        with suppress(OSError):
            times.append(os.stat(path).st_atime)
    return max(times, default=None)
