"""The database as a file: its size, its soundness, a copy of it, and giving space back."""

import asyncio
from contextlib import closing

import apsw

from tieline.store.database import Store

_PAGES = 256  # Handled between two turns of the loop.


def size(store: Store) -> int:
    return int(store.value("PRAGMA page_count") * store.value("PRAGMA page_size"))


def used(store: Store) -> int:
    return size(store) - int(store.value("PRAGMA freelist_count") * store.value("PRAGMA page_size"))


def damage(path: str) -> str:
    """What is wrong with the file, if anything. It reads every page, on a connection of its own."""
    try:
        with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(2_000)
            verdict = " ".join(str(connection.execute("PRAGMA quick_check(1)").get).split())
    except apsw.Error as error:
        verdict = str(error)
    return "" if verdict == "ok" else verdict


async def copy(store: Store, path: str) -> None:
    """SQLite applies to the copy whatever the same connection commits meanwhile."""
    with closing(apsw.Connection(path)) as target, target.backup("main", store.connection, "main") as backup:
        while not backup.step(_PAGES):
            await asyncio.sleep(0)


async def shrink(store: Store) -> None:
    while store.value("PRAGMA freelist_count"):
        await store.write(lambda: store.rows(f"PRAGMA incremental_vacuum({_PAGES * 4})"))
    store.empty_log()
