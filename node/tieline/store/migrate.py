"""Brings a database up to this version. `user_version` counts the migrations that it has had."""

from functools import cache
from importlib import import_module
from pathlib import Path

import apsw

from tieline.errors import Unavailable


@cache
def migrations() -> tuple[Path, ...]:
    """Each is `NNNN_name.sql`, or `_NNNN_name.py` with a function `migrate(connection)`."""
    folder = Path(__file__).with_name("migrations")
    files = [*folder.glob("[0-9]*.sql"), *folder.glob("_[0-9]*.py")]
    return tuple(sorted(files, key=lambda file: file.name.lstrip("_")))


def migrate(connection: apsw.Connection, path: str) -> None:
    version: int = connection.pragma("user_version")
    if version > len(migrations()):
        raise Unavailable(
            f"{path} was written by a newer tieline (format {version}; this one reads up to "
            f"{len(migrations())}). It is untouched. Upgrade tieline."
        )
    if version == 0:
        connection.pragma("auto_vacuum", "incremental")
    connection.pragma("journal_mode", "wal")
    connection.pragma("synchronous", "full")
    connection.pragma("fullfsync", True)
    connection.pragma("secure_delete", True)  # Else a free page keeps what was erased from it.
    connection.pragma("temp_store", "memory")
    connection.pragma("cache_size", -16_000)
    connection.pragma("journal_size_limit", 32 * 1024 * 1024)
    if version < len(migrations()):
        with connection:
            for file in migrations()[version:]:
                _apply(connection, file)
            connection.pragma("user_version", len(migrations()))
        # What a migration erased is in the file until this.
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _apply(connection: apsw.Connection, file: Path) -> None:
    if file.suffix == ".py":
        import_module(f"tieline.store.migrations.{file.stem}").migrate(connection)
    else:
        connection.execute(file.read_text(encoding="utf-8")).fetchall()
