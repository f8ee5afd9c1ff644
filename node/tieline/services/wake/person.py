"""The operator's wake-ups: one for each ask that comes to wait on the person, from whichever machine."""

import asyncio
from collections.abc import AsyncGenerator

from tieline import limits
from tieline.rules import doorbell
from tieline.services.entries.views import Views, clip
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_RUNG = "person_rung"  # The journal position of the last ask that a wake-up named.


async def listen(views: Views, operator: Seat, timeout: float) -> AsyncGenerator[api.Wakeup]:
    ctx, loop = views.ctx, asyncio.get_running_loop()
    deadline = loop.time() + timeout

    def claim() -> api.Wakeup | None:
        if not (due := _due(views)[: limits.BELL_ENTRIES]):
            return None
        ctx.store.set_meta(_RUNG, due[-1].seq)
        shown = [clip(views.entry(operator, ask)) for ask in due]
        return api.Wakeup(entries=shown, count=len(due), doorbell=doorbell.for_the_person(shown))

    while True:
        if not _due(views):
            if not await ctx.journal_grew.wait(deadline - loop.time() if timeout else None):
                return
        elif wakeup := await ctx.store.write(claim):
            yield wakeup


def _due(views: Views) -> list[Filed]:
    rung = int(views.ctx.store.meta(_RUNG) or 0)
    return [ask for ask in views.entries.for_the_person() if ask.seq > rung]
