"""A relay's store in one SQLite file."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tieline_relay.keys import MeshId
from tieline_relay.service.store import RelayStore
from tieline_relay.sqlite import Migration, SqliteFile
from tieline_relay.tables import Row

_MIGRATIONS: list[Migration] = [
    """
CREATE TABLE identity (
    one INTEGER PRIMARY KEY, secret BLOB NOT NULL, tls_key BLOB NOT NULL, tls_chain BLOB NOT NULL,
    contact BLOB
) STRICT;
CREATE TABLE offers (
    id BLOB PRIMARY KEY, secret BLOB NOT NULL, expires_at REAL NOT NULL, quota INTEGER NOT NULL, taken_by TEXT
) STRICT;
CREATE TABLE meshes (mesh TEXT PRIMARY KEY, quota INTEGER NOT NULL) STRICT;
CREATE TABLE records (mesh TEXT, id BLOB, record BLOB NOT NULL, PRIMARY KEY (mesh, id)) STRICT;
CREATE TABLE joins (
    mesh TEXT, id BLOB, request BLOB NOT NULL, since REAL NOT NULL, answer BLOB, PRIMARY KEY (mesh, id)
) STRICT;
""",
    """
CREATE TABLE slips (
    mesh TEXT, id BLOB, job TEXT NOT NULL, machine TEXT NOT NULL, since REAL NOT NULL, size INTEGER NOT NULL,
    answer BLOB, slip BLOB, PRIMARY KEY (mesh, id)
) STRICT;
""",
]


class SqliteRelayStore(RelayStore):
    def __init__(self, path: Path) -> None:
        with suppress(OSError):  # Opening it fails too, and says so.
            path.touch(0o600)
        self.file = SqliteFile(
            path, _MIGRATIONS, "PRAGMA synchronous = FULL", "Check its disk and permissions."
        )

    def close(self) -> None:
        self.file.connection.close()

    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        return self.file.run(sql, *values)

    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        return self.file.transaction()
