"""The spool in one SQLite file, for one process."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from tieline_relay.keys import MeshId
from tieline_relay.spool.base import SpoolChange
from tieline_relay.spool.sql import SqlSpool
from tieline_relay.sqlite import Migration, SqliteFile
from tieline_relay.sync.limits import PAIR_QUOTA
from tieline_relay.tables import Row

_MIGRATIONS: list[Migration] = [
    """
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
""",
    "ALTER TABLE cards ADD COLUMN beat BLOB; ALTER TABLE cards ADD COLUMN beat_at REAL;",
]
_PRAGMAS = (
    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    " PRAGMA journal_size_limit = 16777216"
)


class SqliteSpool(SqlSpool):
    """Commits are not synced, so passing a parcel on waits for no disk. `flush` syncs them all."""

    def __init__(self, path: Path | str, pair_quota: int = PAIR_QUOTA) -> None:
        super().__init__(pair_quota)
        self.file = SqliteFile(path, _MIGRATIONS, _PRAGMAS, "If it is damaged, remove it: senders refill it.")

    def flush(self) -> None:
        """A synced commit syncs the whole log before it. This one writes back what it has read."""
        self._run("PRAGMA synchronous = FULL")
        try:
            with self.file.transaction():
                version = self._run("PRAGMA user_version")[0][0]
                self._run(f"PRAGMA user_version = {version}")
        finally:
            self._run("PRAGMA synchronous = NORMAL")

    def expire(self, mesh: MeshId, before: float) -> None:
        super().expire(mesh, before)
        self._run("PRAGMA incremental_vacuum")

    def close(self) -> None:
        self.file.connection.close()

    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        return self.file.run(sql, *values)

    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        return self.file.transaction()

    def _tell(self, change: SpoolChange) -> None:
        """No other process carries from this file."""
