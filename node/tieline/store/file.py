"""The database as a file: its size, its soundness, a copy of it, and giving space back."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import apsw

from tieline.store.database import Store

_PAGES = 256  # Handled between two turns of the loop.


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
    """SQLite applies to the copy whatever the same connection commits meanwhile."""
    with closing(apsw.Connection(path)) as target, target.backup("main", store.connection, "main") as backup:
        while not backup.step(_PAGES):
            await asyncio.sleep(0)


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
    await store.write(work)
    store.checkpoint(past=_PAGES // 2)


async def shrink(store: Store) -> None:
    """Cuts every free page off the file, and with it whatever was deleted from that page."""
    while store.value("PRAGMA freelist_count"):
        await step(store, lambda: store.rows(f"PRAGMA incremental_vacuum({_PAGES})"))
    store.empty_log()
