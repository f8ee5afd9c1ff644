"""Brings a database up to this version. `user_version` counts the migrations that it has had."""

from functools import cache
from pathlib import Path

import apsw

from tieline.errors import Unavailable


@cache
def migrations() -> tuple[str, ...]:
    files = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return tuple(file.read_text(encoding="utf-8") for file in files)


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
    connection.pragma("temp_store", "memory")
    connection.pragma("cache_size", -16_000)
    connection.pragma("journal_size_limit", 32 * 1024 * 1024)
    if version < len(migrations()):
        with connection:
            for script in migrations()[version:]:
                connection.execute(script).fetchall()
            connection.pragma("user_version", len(migrations()))
