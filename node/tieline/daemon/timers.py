"""The node's clockwork. Deadlines live in tables, so a late or missed beat loses nothing."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from tieline.doors.node import Node
from tieline.errors import Unavailable


@contextmanager
def running(node: Node) -> Iterator[None]:
    core, store = node.core, node.core.ctx.store

    async def beat() -> None:
        node.mesh.tick()
        await store.write(core.sweep)

    async def round_() -> None:
        if not os.path.exists(node.home.http_socket):
            node.machine.stopping.set()  # No client can reach it, so it makes way for one that they can.
        if store.fault:
            await store.write(lambda: store.set_meta("probe", core.ctx.now()))
        await store.write(core.seats.sweep)
        await core.history.index()

    # After a laptop sleeps every job is late, and APScheduler would skip it.
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    for seconds, job in ((1, beat), (5, round_)):
        scheduler.add_job(_unless_store_fails, "interval", [job], seconds=seconds)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


async def _unless_store_fails(job: Callable[[], Awaitable[None]]) -> None:
    with suppress(Unavailable):  # The store has logged it and told those who wait.
        await job()
