"""The state folder as a whole: whether it is still there, has its database, and has room for pruning."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tieline import disk
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.store.database import Store

_SMALLEST_DATABASE = 512
_RESERVE_MIB = 8
_ROOMY = 32 << 20  # Free bytes from which the reserve is taken.


class Hold:
    """Made while the node has the folder's lock. A new folder at the same path is another one."""

    def __init__(self, home: Home) -> None:
        self._path, self._lock = home.lock, os.stat(home.lock)

    def is_lost(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self._path), self._lock)
        except (FileNotFoundError, NotADirectoryError):
            return True


def open_store(home: Home) -> Store:
    """SQLite takes an empty file for a new database, which would pass a loss off as an empty inbox."""
    used = Path(home.file("used"))
    signs = (used, Path(home.file("spool.db")), Path(f"{home.database}-wal"))
    if not has_database(home) and any(sign.exists() for sign in signs):
        raise Unavailable(
            f"The database {home.database} is empty or missing, though this folder has been in use.",
            fix=f"Run `tieline restore FILE` with a backup. To start afresh, remove {home.path}.",
        )
    store = Store(home.database)
    with suppress(OSError):  # A full disk must not keep the node from starting.
        used.touch()
    return store


def has_database(home: Home) -> bool:
    return os.path.exists(home.database) and os.path.getsize(home.database) >= _SMALLEST_DATABASE


def keep_reserve(home: Home) -> None:
    """Deleting from a database needs room too. `tieline prune` removes this file to get it."""
    with suppress(OSError):
        if not os.path.exists(home.reserve) and shutil.disk_usage(home.path).free > _ROOMY:
            disk.replace(home.reserve, os.urandom(1 << 20) * _RESERVE_MIB)  # Zeros might be compressed.
