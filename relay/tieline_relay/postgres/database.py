"""A process's one connection. It runs statements and hears notices, so losing it is a single event.

Statements block the event loop, for a bounded time. Nothing reconnects by itself: while the connection is
lost every statement fails at once, and whoever calls `reconnect` first forgets what it was told before.
"""

import asyncio
import os
import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import ReadOnlySqlTransaction

from tieline_relay.errors import Refused
from tieline_relay.keys import MeshId
from tieline_relay.postgres import schema
from tieline_relay.postgres.url import conninfo
from tieline_relay.sync.journal import NotStored
from tieline_relay.tables import Row

CHANNEL = "tieline"
SILENCE = 8.0  # seconds; a server that says nothing for this long is lost, and links outlast the wait

# A process that freezes inside a transaction is cut off before the others give up on its lock.
# Tables swing between empty and large, and a plan made while one was empty must still use its index.
_SESSION = f"""
SET search_path = tieline;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '4s';
SET statement_timeout = '6s';
SET enable_seqscan = off;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
LISTEN {CHANNEL}
"""


class _Connection(psycopg.Connection[Row]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """TCP does not notice a server that is frozen, as its kernel still answers."""
        return super().wait(gen, interval, timeout or SILENCE)


class Database:
    def __init__(self, url: str) -> None:
        self.fault = ""  # why the connection is lost
        self._conninfo = conninfo(url)
        self._heard: dict[str, None] = {}
        self._news = asyncio.Event()
        self._ending = ""
        self._take(*self._connect())

    async def reconnect(self) -> None:
        self.close()
        self._take(*await asyncio.to_thread(self._connect))

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str, *values: object) -> Sequence[Row]:
        """Runs one statement with `?` placeholders."""
        with self._guarded():
            cursor = self._cursor.execute(sql.replace("?", "%s"), values, prepare=True, binary=True)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    @contextmanager
    def transaction(self, mesh: MeshId, *, synced: bool) -> Iterator[None]:
        """Holds the mesh's lock. Unless it is `synced`, a crash of the server may undo it."""
        lock = f"SELECT pg_advisory_xact_lock({schema.LOCKS + 1}, {zlib.crc32(mesh.encode()) >> 1})"
        self._ending = ""
        try:
            self._script(f"BEGIN; {lock}" if synced else f"BEGIN; SET LOCAL synchronous_commit = off; {lock}")
            yield
            self._script(f"{self._ending}COMMIT")
        except BaseException:
            with suppress(NotStored):
                self._script("ROLLBACK")
            raise

    def tell(self, notice: str) -> None:
        """Other processes hear it when this transaction commits, unless that has changed no row."""
        text = psycopg.sql.quote(notice, self._connection)
        changed = "pg_current_xact_id_if_assigned() IS NOT NULL"
        self._ending += f"SELECT pg_notify('{CHANNEL}', {text}) WHERE {changed}; "

    async def notices(self) -> AsyncIterator[str]:
        """What other processes tell, until the connection is lost."""
        if self.fault:
            return
        loop = asyncio.get_running_loop()
        socket = os.dup(self._connection.fileno())  # libpq closes its own without warning
        loop.add_reader(socket, self._read)
        try:
            while not self.fault:
                self._news.clear()
                heard, self._heard = self._heard, {}
                for notice in heard:
                    yield notice
                await self._news.wait()
        finally:
            loop.remove_reader(socket)
            os.close(socket)

    def _connect(self) -> tuple[_Connection, int]:
        """The connection, and the id of the server process behind it."""
        connection = None
        try:
            connection = _Connection.connect(self._conninfo, autocommit=True)
            backend = _backend(connection)
            if backend != connection.info.backend_pid:  # A pooler makes up its own.
                self._check_session_pool(connection, backend)
            connection.execute(_SESSION, prepare=False)
            schema.migrate(connection)
        except BaseException as error:
            if connection:
                connection.close()
            if isinstance(error, psycopg.Error):
                raise NotStored(
                    f"Cannot open the database: {_cause(error)}. Check the URL and the server."
                ) from None
            raise
        return connection, backend

    def _check_session_pool(self, connection: _Connection, backend: int) -> None:
        """A session keeps its server process and shares it with no other. Without that, notices go astray."""
        shared = _backend(connection) != backend
        # A session pool may have no room for a second session.
        with suppress(psycopg.Error), closing(_Connection.connect(self._conninfo, autocommit=True)) as other:
            shared |= _backend(other) == backend
        if shared or _backend(connection) != backend:
            raise Refused(
                "The database is behind a pooler in transaction mode, through which a relay hears no notices."
                " Set pool_mode = session, or connect directly."
            )

    def _take(self, connection: _Connection, backend: int) -> None:
        self._connection, self._cursor, self.fault = connection, connection.cursor(), ""
        self._backend = backend
        connection.add_notify_handler(lambda notice: self._hear(notice.pid, notice.payload))

    def _script(self, sql: str) -> None:
        with self._guarded():
            self._cursor.execute(sql, prepare=False)

    def _read(self) -> None:
        with suppress(NotStored), self._guarded():
            self._connection.pgconn.consume_input()
            while notice := self._connection.pgconn.notifies():
                self._hear(notice.be_pid, notice.extra.decode())

    def _hear(self, backend: int, notice: str) -> None:
        if backend != self._backend:
            self._heard[notice] = None
            self._news.set()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self.fault:
            raise NotStored(f"The database is away: {self.fault}.")
        try:
            yield
        except psycopg.Error as error:
            unanswered = self._connection.info.transaction_status is psycopg.pq.TransactionStatus.ACTIVE
            # A server that turns read-only has been demoted, and the URL may lead to its successor.
            if self._connection.closed or unanswered or isinstance(error, ReadOnlySqlTransaction):
                self.fault = _cause(error)
                self._connection.close()
                self._news.set()
            raise NotStored(f"The database failed: {_cause(error)}.") from None


def _backend(connection: _Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _cause(error: psycopg.Error) -> str:
    """The first line only: the details of a failed statement can quote its row, keys and all."""
    first = str(error).partition("\n")[0].removeprefix("connection failed: ")
    return " ".join(first.split()).rstrip(".") or "it did not answer"
