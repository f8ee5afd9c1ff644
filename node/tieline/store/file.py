"""The database as a file: its size, its soundness, a copy of it, and giving space back."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import apsw

from tieline import pace
from tieline.store import steps
from tieline.store.database import Store

_PAGES = 128  # Given back in one step, and the longest that the log gets between steps.


def size(store: Store) -> int:
    return int(store.value("PRAGMA page_count") * store.value("PRAGMA page_size"))


def used(store: Store) -> int:
    return size(store) - int(store.value("PRAGMA freelist_count") * store.value("PRAGMA page_size"))


def version(path: str) -> int:
    with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        return int(connection.pragma("user_version"))


def damage(path: str, *, thorough: bool = False) -> str:
    """What is wrong with the file, if anything. It reads every page, on a connection of its own.

    The thorough check also compares each index with its table.
    """
    check = "PRAGMA integrity_check(1)" if thorough else "PRAGMA quick_check(1)"
    try:
        with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(2_000)
            verdict = " ".join(str(connection.execute(check).get).split())
    except apsw.Error as error:
        verdict = str(error)
    return "" if verdict == "ok" else verdict


async def copy(store: Store, path: str) -> None:
    """The database as of one moment, while the node goes on writing. The copy is not synced."""

    def whole(source: apsw.Connection) -> None:
        with closing(apsw.Connection(path)) as target:
            target.pragma("synchronous", "off")
            with target.backup("main", source, "main") as backup:
                backup.step()

    with store.snapshot() as source:
        await asyncio.to_thread(whole, source or store.connection)


@contextmanager
def deleting(store: Store) -> Iterator[None]:
    """Leaves freed pages as they are, for overwriting them needs as much room again. `shrink` must follow."""
    store.rows("PRAGMA secure_delete = FAST")
    try:
        yield
    finally:
        store.rows("PRAGMA secure_delete = ON")


async def step(store: Store, work: Callable[[], object]) -> None:
    """One of many small writes. The log is kept short, so that all of them fit on a disk that is full."""
    await steps.write(store, work)
    await store.move_log(past=_PAGES)
    await pace.give_way()


async def shrink(store: Store) -> None:
    """Cuts every free page off the file, and with it whatever was deleted from that page."""
    while store.value("PRAGMA freelist_count"):
        await step(store, lambda: store.rows(f"PRAGMA incremental_vacuum({_PAGES})"))
    store.empty_log()
    await store.log_emptied()
