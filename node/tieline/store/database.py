"""The connection that writes, its transactions and group commit, and the connections of views.

Work runs on the event loop, whole and without awaiting, and a transaction never spans a turn of the loop.
So whatever is read outside a transaction is on disk, and may be acted on.
"""

import asyncio
import logging
import os
import stat
from collections.abc import Callable, Coroutine, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import apsw

from tieline import pace
from tieline.errors import Unavailable
from tieline.store.migrate import migrate
from tieline.store.slow import patiently

T = TypeVar("T")
MEMORY = ":memory:"
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
DISK_FAULTS = (
    *DAMAGE,
    apsw.FullError,
    apsw.IOError,
    apsw.CantOpenError,
    apsw.ReadOnlyError,
    apsw.PermissionsError,
    apsw.BusyError,
)
_LOG_PAGES, _MOST_LOG_PAGES = 500, 6_000  # A checkpoint is due; one cannot wait for the timer.
_GATHERED = 32  # Writes after which a commit waits for no more.
_BUSY = 2_000  # Milliseconds that another connection is waited for.
_VIEW_CACHE = -1_000  # KiB, as SQLite writes it.
_VIEW_STEPS = 1_000  # Of SQLite's program, between two chances for a view to pause.
_UNCHECKED_GROWTH = 1 << 20  # Bytes that the file may owe to its log before the free space is looked at.
_TIGHT = 1 << 30  # Free bytes below which another program might take that room before the next checkpoint.

log = logging.getLogger(__name__)


class Store:
    def __init__(self, path: str) -> None:
        self.path = path
        self.fault: str | None = None  # Why the last write failed, until one succeeds.
        self.on_fault: list[Callable[[], None]] = []
        self._queue: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        self._callbacks: list[Callable[[], None]] = []
        self._memo: dict[Hashable, Any] = {}
        self._log_pages = 0
        self._must_empty_log = False
        self._is_reading = False
        self._spare: apsw.Connection | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._file = None if path == MEMORY else os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self.connection = apsw.Connection(path, statementcachesize=400)
            self.connection.set_busy_timeout(_BUSY)
            migrate(self.connection, path)
            self.connection.set_wal_hook(self._logged)
            self._page_size: int = self.connection.pragma("page_size")
        except DISK_FAULTS as error:
            raise self.refusal(error) from error

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._spare:
            self._spare.close()
        self.connection.close()
        # Closing any descriptor of a file drops SQLite's locks on it, so this one goes last.
        if self._file is not None:
            os.close(self._file)

    def run(self, sql: str, *values: Any) -> int:
        """Runs a statement, and returns how many rows it changed."""
        assert not self._is_reading, "a view writes nothing"
        self.connection.execute(sql, values)
        return self.connection.changes()

    def run_many(self, sql: str, rows: Iterable[tuple[Any, ...]]) -> None:
        assert not self._is_reading, "a view writes nothing"
        self.connection.executemany(sql, rows)

    def insert(self, sql: str, *values: Any) -> int:
        self.run(sql, *values)
        return self.connection.last_insert_rowid()

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        return self.each(sql, *values).fetchall()

    def each(self, sql: str, *values: Any) -> apsw.Cursor:
        """The rows one at a time. Outside a view, take them all before anything else is done."""
        if self._is_reading:
            pace.pause()
        return self.connection.execute(sql, values)

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.each(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def set_meta(self, key: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def steady(self, look_up: Callable[[str], T], key: str) -> T:
        """For what is kept outside the database and cannot change in a transaction: one look-up for each."""
        if not (self.connection.in_transaction or self._is_reading):
            return look_up(key)
        found: T | None = self._memo.get((look_up, key))
        if found is None:
            found = self._memo[look_up, key] = look_up(key)
        return found

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Calls back once the work under way is on disk, and never if it is rolled back."""
        if self.connection.in_transaction and not self._is_reading:
            self._callbacks.append(callback)
        else:
            callback()

    def changes(self) -> int:
        """Rises with every row that is written."""
        return self.connection.total_changes()

    @contextmanager
    def reading(
        self, snapshot: apsw.Connection | None = None, memo: dict[Hashable, Any] | None = None
    ) -> Iterator[None]:
        """For a view or one slice of it, which takes no lock and may not write."""
        before = self.connection, self._memo, self._is_reading
        self.connection, self._memo = snapshot or self.connection, {} if memo is None else memo
        self._is_reading = True
        try:
            yield
        finally:
            self.connection, self._memo, self._is_reading = before

    @contextmanager
    def snapshot(self) -> Iterator[apsw.Connection | None]:
        """A connection that goes on seeing the database as it first did. A store in memory has none."""
        if self._file is None:
            yield None
            return
        connection, self._spare = self._spare or self._connect_view(), None
        try:
            connection.execute("BEGIN")
            yield connection
            connection.execute("COMMIT")
        except BaseException:
            connection.close()
            raise
        if self._spare:
            self._spare.close()
        self._spare = connection
        if self._must_empty_log:
            self.empty_log()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that ends when the store closes."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside another transaction it is a savepoint."""
        if self.connection.in_transaction:
            with self._savepoint():
                yield
            return
        self._check_file()
        self._memo.clear()
        changes = self.connection.total_changes()
        try:
            self.connection.execute("BEGIN IMMEDIATE")
            pages = self.value("PRAGMA page_count")
            yield
            self._check_room(pages)
            self.connection.execute("COMMIT")
        except BaseException as error:
            self._callbacks.clear()
            if self.connection.in_transaction:
                self.connection.execute("ROLLBACK")
            if isinstance(error, apsw.FullError):
                self.checkpoint(past=-1)  # While there is still room for that. The log then starts again.
            if isinstance(error, DISK_FAULTS):
                raise self._failed(self.refusal(error)) from error
            raise
        if self.connection.total_changes() != changes:
            self.fault = None
        callbacks, self._callbacks = self._callbacks, []
        for callback in dict.fromkeys(callbacks):
            try:
                callback()
            except Exception:
                log.exception("A callback failed after a commit")

    async def write(self, work: Callable[[], T]) -> T:
        """Runs `work` in a transaction shared with all that is waiting, and returns once that is on disk."""
        return await patiently(lambda: self.write_once(work))

    def write_once(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """With no second attempt after a slow job."""
        loop = asyncio.get_running_loop()
        done: asyncio.Future[T] = loop.create_future()
        if not self._queue:
            loop.call_soon(self._gather, 0)
        self._queue.append((work, done))
        return done

    def checkpoint(self, past: int = _LOG_PAGES) -> None:
        """Moves a long write-ahead log into the database, when that cannot wait for `move_log`."""
        if self._log_pages > past:
            self._log_pages = 0
            with suppress(*DISK_FAULTS):  # The log keeps it all, and the next commit meets the fault itself.
                self.connection.wal_checkpoint()

    async def move_log(self, past: int = _LOG_PAGES) -> None:
        """The same in a thread, so that nobody waits for it."""
        if self._log_pages > past:
            self._log_pages = 0
            self._check_file()
            await asyncio.to_thread(_checkpoint, self.path)
        if self._must_empty_log:
            self.empty_log()

    def empty_log(self) -> None:
        """The write-ahead log holds what was deleted, until this. If it is being read, that is put off."""
        self._must_empty_log = False
        self.connection.set_busy_timeout(0)
        try:
            self.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        except DISK_FAULTS as error:
            self._must_empty_log = isinstance(error, apsw.BusyError)
        finally:
            self.connection.set_busy_timeout(_BUSY)

    async def log_emptied(self) -> None:
        """Waits a while for an emptying that was put off."""
        for _ in range(_BUSY // 20):
            if not self._must_empty_log:
                return
            await asyncio.sleep(0.02)
            self.empty_log()

    def refusal(self, error: Exception) -> Unavailable:
        if isinstance(error, apsw.FullError):
            return Unavailable(
                f"The disk that holds {self.path} is full. Free some space, or run `tieline prune`."
            )
        return Unavailable(
            f"The database {self.path} cannot be used: {error}. "
            "Check its disk and permissions, or run `tieline down` and restore a backup."
        )

    def _connect_view(self) -> apsw.Connection:
        self._check_file()
        try:
            connection = apsw.Connection(self.path, flags=apsw.SQLITE_OPEN_READONLY)
            connection.set_busy_timeout(_BUSY)
            connection.pragma("cache_size", _VIEW_CACHE)
            connection.pragma("temp_store", "memory")
            connection.set_progress_handler(_pause, _VIEW_STEPS)
        except DISK_FAULTS as error:
            raise self.refusal(error) from error
        return connection

    def _logged(self, _: apsw.Connection, __: str, pages: int) -> int:
        self._log_pages = pages
        self.checkpoint(_MOST_LOG_PAGES)
        return apsw.SQLITE_OK

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        kept = len(self._callbacks)
        self.connection.execute("SAVEPOINT work")
        try:
            yield
        except BaseException:
            del self._callbacks[kept:]
            if self.connection.in_transaction:
                self.connection.execute("ROLLBACK TO work; RELEASE work")
            raise
        self.connection.execute("RELEASE work")

    def _gather(self, had: int) -> None:
        """A server lets in one connection at each turn of the loop, so a commit waits while more come."""
        if had < len(self._queue) < _GATHERED:
            asyncio.get_running_loop().call_soon(self._gather, len(self._queue))
        else:
            self._commit_queue()

    def _commit_queue(self) -> None:
        queue, self._queue = [item for item in self._queue if not item[1].cancelled()], []
        outcomes: list[tuple[Any, Exception | None]] = []
        try:
            with self.transaction():
                if len(queue) == 1:
                    outcomes = [(queue[0][0](), None)]
                else:
                    outcomes = [self._attempt(work) for work, _ in queue]
        except Exception as error:
            outcomes = [(None, error)] * len(queue)
        for (_, done), (result, failure) in zip(queue, outcomes, strict=True):
            if done.cancelled():
                continue
            if failure:
                done.set_exception(failure)
            else:
                done.set_result(result)

    def _attempt(self, work: Callable[[], T]) -> tuple[T | None, Exception | None]:
        try:
            with self._savepoint():
                return work(), None
        except Exception as error:
            if isinstance(error, DISK_FAULTS) or not self.connection.in_transaction:
                raise
            return None, error

    def _check_file(self) -> None:
        """SQLite would go on committing to a file that is deleted or overwritten."""
        if self._file is None:
            return
        try:
            found = os.stat(self.path)
            if not os.path.samestat(found, os.fstat(self._file)):
                raise OSError("it was replaced while the node ran")
            if ~found.st_mode & (stat.S_IRUSR | stat.S_IWUSR):
                raise OSError("its permissions forbid reading or writing")
            if os.pread(self._file, 15, 0) != b"SQLite format 3":
                raise OSError("it is no longer a database")
        except OSError as error:
            raise self._failed(self.refusal(error)) from error

    def _check_room(self, pages_before: int) -> None:
        """A log that cannot move into the file never empties, and then nothing can be deleted either."""
        if self._file is None or (pages := self.value("PRAGMA page_count")) <= pages_before:
            return
        owed = pages * self._page_size - os.fstat(self._file).st_size
        if owed > _UNCHECKED_GROWTH:
            disk = os.fstatvfs(self._file)
            free = disk.f_bavail * disk.f_frsize
            if 2 * owed > free:  # Part of it is not in the log yet.
                raise apsw.FullError("no room for the database to grow")
            if free < _TIGHT:
                self.after_commit(lambda: self.checkpoint(past=0))

    def _failed(self, refusal: Unavailable) -> Unavailable:
        if self.fault != str(refusal):
            log.error("%s", refusal)
        self.fault = str(refusal)
        for callback in self.on_fault:
            callback()
        return refusal


def _pause() -> bool:
    pace.pause()
    return False


def _checkpoint(path: str) -> None:
    with suppress(*DISK_FAULTS), closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READWRITE)) as own:
        own.pragma("fullfsync", True)
        own.pragma("user_version")  # Until a connection has read, it knows of no log and moves nothing.
        own.wal_checkpoint()
