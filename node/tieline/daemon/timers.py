"""The node's clockwork. Deadlines live in tables, so a late or missed beat loses nothing."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

from tieline.doors.node import Node
from tieline.errors import Unavailable
from tieline.services.upkeep import folder
from tieline.store import steps
from tieline_relay import clockwork

_BEAT = 1.5  # Seconds by which a deadline may be late. The beats are most of what an idle node costs.
_RUSH = 1_000  # Events between two rounds, past which the word index waits for a lull or a search.


def running(node: Node, hold: folder.Hold) -> AbstractContextManager[None]:
    core, store = node.core, node.core.ctx.store
    head = core.ctx.tables.journal.head()

    async def beat() -> None:
        if hold.is_lost() or not os.path.exists(node.home.http_socket):
            node.machine.stopping.set()  # No client can reach it, so it makes way for one that they can.
            return
        node.mesh.tick()
        await store.write(core.sweep)
        await store.move_log()

    async def round_() -> None:
        await asyncio.to_thread(folder.keep_reserve, node.home)
        if store.fault:
            await store.write(lambda: store.set_meta("probe", core.ctx.now()))
        await steps.view(store, core.seats.present)  # It notes the seats whose processes have ended.
        await store.write(core.attendance.catch_up)

    async def index() -> None:
        """A job of its own, as making the whole index anew can take minutes."""
        nonlocal head
        before, head = head, core.ctx.tables.journal.head()
        if head - before < _RUSH:
            await core.history.index()

    return clockwork.every(
        {
            partial(_unless_store_fails, job): seconds
            for job, seconds in (
                (beat, _BEAT),
                (round_, 6),
                (index, 6),
                (node.notifier.look, 3),
                (core.projects.refresh, 3),
                (core.supplying.serve, _BEAT),
            )
        }
    )


async def _unless_store_fails(job: Callable[[], Awaitable[None]]) -> None:
    with suppress(Unavailable):  # The store has logged it and told those who wait.
        await job()
