"""A relay's store in one SQLite file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from tieline_relay.keys import MeshId
from tieline_relay.service.store import RelayStore
from tieline_relay.sync.journal import NotStored
from tieline_relay.tables import Row

_VERSION = 1
_SCHEMA = f"""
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
PRAGMA user_version = {_VERSION};
"""


class SqliteRelayStore(RelayStore):
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.touch(0o600)
            self._db = apsw.Connection(str(path))
        except (OSError, apsw.Error) as error:
            raise NotStored(f"Cannot open {path}: {error}. Check its disk and permissions.") from error
        self._db.set_busy_timeout(5_000)
        version = self._run("PRAGMA user_version")[0][0]
        if version > _VERSION:
            self._db.close()
            raise NotStored(f"{path} was written by a newer tieline. It is untouched. Upgrade tieline.")
        self._run("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        if version == 0:
            self._run(f"BEGIN; {_SCHEMA} COMMIT")

    def close(self) -> None:
        self._db.close()

    def _run(self, sql: str, *values: Any) -> Sequence[Row]:
        try:
            return self._db.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise NotStored(f"Cannot use {self._path}: {error}. Check its disk and permissions.") from error

    @contextmanager
    def _writing(self, mesh: MeshId) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        finally:
            if self._db.in_transaction:
                self._run("ROLLBACK")
