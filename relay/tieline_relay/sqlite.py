"""One SQLite file: its connection, its transactions, and bringing it up to this release's schema."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from tieline_relay.sync.journal import NotStored
from tieline_relay.tables import Row

# SQL, or a function for what SQL cannot do. A release only ever adds steps, and `user_version` counts them.
Migration = str | Callable[["SqliteFile"], None]


class SqliteFile:
    """Every failure raises NotStored, which ends in `advice`."""

    def __init__(self, path: Path | str, migrations: Sequence[Migration], pragmas: str, advice: str) -> None:
        self._path = path
        self._advice = advice
        with ExitStack() as opened:
            try:
                self.connection = opened.enter_context(closing(apsw.Connection(str(path))))
            except apsw.Error as error:
                raise self._failure(error) from error
            self.connection.set_busy_timeout(5_000)
            behind = self._version(len(migrations)) < len(migrations)
            self.run(f"PRAGMA fullfsync = ON; {pragmas}")
            if behind:
                self._migrate(migrations)
            opened.pop_all()

    def run(self, sql: str, *values: Any) -> Sequence[Row]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._failure(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            if self.connection.in_transaction:
                self.run("ROLLBACK")

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        with self.transaction():
            # It is read again under the lock, as another process may have been quicker.
            for step in migrations[self._version(len(migrations)) :]:
                if callable(step):
                    step(self)
                else:
                    self.run(step)
            self.run(f"PRAGMA user_version = {len(migrations)}")

    def _version(self, newest: int) -> int:
        version: int = self.run("PRAGMA user_version")[0][0]
        if version > newest:
            raise NotStored(f"{self._path} was written by a newer tieline. It is untouched. Upgrade tieline.")
        return version

    def _failure(self, error: apsw.Error) -> NotStored:
        advice = "Free some space on its disk." if isinstance(error, apsw.FullError) else self._advice
        return NotStored(f"Cannot use {self._path}: {error}. {advice}")
