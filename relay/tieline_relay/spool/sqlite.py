"""The spool in one SQLite file, for one process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from tieline_relay.keys import MeshId
from tieline_relay.spool.base import Change
from tieline_relay.spool.sql import SqlSpool
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.limits import PAIR_QUOTA
from tieline_relay.tables import Row

_VERSION = 1
_SCHEMA = f"""
CREATE TABLE lanes (
    mesh TEXT, recipient TEXT, sender TEXT, lane INTEGER, epoch INTEGER NOT NULL, size INTEGER NOT NULL,
    PRIMARY KEY (mesh, recipient, sender, lane)
) STRICT, WITHOUT ROWID;
CREATE TABLE parcels (
    mesh TEXT, recipient TEXT, sender TEXT, lane INTEGER, upto INTEGER, upto_tag BLOB NOT NULL,
    start INTEGER NOT NULL, start_tag BLOB NOT NULL, size INTEGER NOT NULL, kept_at REAL NOT NULL,
    envelope BLOB NOT NULL,
    PRIMARY KEY (mesh, recipient, sender, lane, upto)
) STRICT;
CREATE TABLE cards (
    mesh TEXT, recipient TEXT, sender TEXT, version INTEGER NOT NULL, kept_at REAL NOT NULL,
    envelope BLOB NOT NULL,
    PRIMARY KEY (mesh, recipient, sender)
) STRICT;
CREATE TABLE contacts (
    mesh TEXT, device TEXT, process TEXT NOT NULL, linked_until REAL NOT NULL,
    PRIMARY KEY (mesh, device)
) STRICT, WITHOUT ROWID;
PRAGMA user_version = {_VERSION};
"""


class SqliteSpool(SqlSpool):
    """Commits are not synced, so passing a parcel on waits for no disk. `flush` syncs them all."""

    def __init__(self, path: Path | str, pair_quota: int = PAIR_QUOTA) -> None:
        super().__init__(pair_quota)
        try:
            self._db = apsw.Connection(str(path))
            self._db.set_busy_timeout(5_000)
            version = self._db.pragma("user_version")
            if version > _VERSION:
                self._db.close()
                raise NotStored(f"{path} was written by a newer tieline. It is untouched. Upgrade tieline.")
            self._db.execute(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                " PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216"
            ).fetchall()
            if version == 0:
                with self._db:
                    self._db.execute(_SCHEMA)
        except apsw.Error as error:
            raise NotStored(
                f"Cannot open {path}: {error}. If it is damaged, remove it: senders refill it."
            ) from error

    def flush(self) -> None:
        """A synced commit syncs the whole log before it."""
        self._run("PRAGMA synchronous = FULL")
        try:
            self._run(f"PRAGMA user_version = {_VERSION}")
        finally:
            self._run("PRAGMA synchronous = NORMAL")

    def expire(self, mesh: MeshId, before: float) -> None:
        super().expire(mesh, before)
        self._run("PRAGMA incremental_vacuum")

    def close(self) -> None:
        self._db.close()

    def _tell(self, change: Change) -> None:
        """No other process carries from this file."""

    def _run(self, sql: str, *values: Any) -> Sequence[Row]:
        try:
            return self._db.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise NotStored(f"the spool failed: {error}") from error

    @contextmanager
    def _writing(self, mesh: MeshId) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        finally:
            if self._db.in_transaction:
                self._run("ROLLBACK")
