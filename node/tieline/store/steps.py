"""Views and writes that may be long, run in slices (`tieline.pace`).

A view sees one moment of the database, on a connection of its own, and may pause at any query.
A write pauses only where it says so, and there commits what it has done. So each of its steps must leave
the tables sound, and must not rely on what an earlier one read. Any step may be its last.

Called outside `write`, the functions for writes do their work at once, in the transaction under way.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any, TypeVar

from tieline import pace
from tieline.errors import Unavailable
from tieline.store.database import Store
from tieline.store.slow import patiently

T = TypeVar("T")

log = logging.getLogger(__name__)


class _Write(pace.Sliced[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(work)
        self.interlude: Callable[[], Awaitable[object]] | None = None  # To be awaited before the next step.
        self.tail: list[asyncio.Task[Unavailable | None]] = []
        self.others_changes = 0

    def pause(self) -> None:
        """Code that it shares with views commits nothing."""


async def view(store: Store, work: Callable[[], T]) -> T:
    return await patiently(partial(_view, store, work))


async def write(store: Store, work: Callable[[], T]) -> T:
    """Like `Store.write`, for work that may call the functions below."""
    return await patiently(partial(_write, store, work))


def is_due() -> bool:
    """Whether this write has used up its slice."""
    return isinstance(job := pace.current(), _Write) and job.is_due()


def may_commit() -> None:
    if isinstance(job := pace.current(), _Write) and job.is_due():
        job.suspend()


def viewed(store: Store, work: Callable[[], T]) -> T:
    """Commits, and runs `work` as a view."""
    return _between(work, lambda: view(store, work))


def in_thread(work: Callable[[], T]) -> T:
    """Commits, and runs `work`, which uses no table, in a thread."""
    return _between(work, lambda: asyncio.to_thread(work))


def afterwards(store: Store, work: Callable[[], object], *, must: bool = False) -> None:
    """Runs `work` as a write of its own, once this is on disk. A crash or a full disk leaves it undone.

    A `write` that calls this returns only after it, and with `must` fails if the disk refuses it.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        work()
        return
    tail = job.tail if isinstance(job := pace.current(), _Write) else []
    store.after_commit(lambda: tail.append(store.start(_follow(store, work, must=must))))


def own_changes(store: Store) -> int:
    """Like `Store.changes`, without what others wrote between this work's steps."""
    return store.changes() - (job.others_changes if isinstance(job := pace.current(), _Write) else 0)


async def _view(store: Store, work: Callable[[], T]) -> T:
    job, memo = pace.Sliced(work), dict[Hashable, Any]()
    with store.snapshot() as connection:
        try:
            while True:
                with store.reading(connection, memo):
                    if job.step():
                        return job.result
                await pace.give_way()
        finally:
            job.abandon()


async def _write(store: Store, work: Callable[[], T]) -> T:
    job, left_at = _Write(work), None

    def step() -> bool:
        nonlocal left_at
        job.others_changes += 0 if left_at is None else store.changes() - left_at
        is_done, left_at = job.step(), store.changes()
        return is_done

    try:
        while not await store.write_once(step):
            await store.move_log()
            interlude, job.interlude = job.interlude, None
            await (interlude or pace.give_way)()
    finally:
        job.abandon()
    for task in job.tail:
        if refusal := await asyncio.shield(task):
            raise refusal
    await store.log_emptied()
    return job.result


async def _follow(store: Store, work: Callable[[], object], *, must: bool) -> Unavailable | None:
    try:
        await pace.give_way()
        await write(store, work)
    except Unavailable as refusal:  # The store has logged it.
        return refusal if must else None
    except Exception:
        log.exception("Work that followed a commit failed")
    return None


def _between(work: Callable[[], T], run: Callable[[], Awaitable[T]]) -> T:
    if not isinstance(job := pace.current(), _Write):
        return work()
    results: list[T] = []

    async def interlude() -> None:
        results.append(await run())

    job.interlude = interlude
    job.suspend()
    return results[0]
