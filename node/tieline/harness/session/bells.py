"""Doorbells for the hooks and servers that wait on a session's behalf. Waiting never takes a seat."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from tieline.harness.adapters.base import HOOK_TIMEOUT
from tieline.harness.session.origins import Origin
from tieline.harness.session.seating import Seating
from tieline.services.context import Context
from tieline.services.wake.waking import Bell, Waking
from tieline.store.seats import Seat


@dataclass
class Bells:
    ctx: Context
    seating: Seating
    waking: Waking

    async def of_session(self, origin: Origin, route: str) -> AsyncGenerator[Bell]:
        """Ends when the session leaves its seat or another waiter takes over, and at once if headless."""
        seat = None if origin.session.headless else await self._seated(origin)
        if seat:
            async with aclosing(self.waking.offers(seat.name, kind=_kind(origin, route))) as bells:
                async for bell in bells:
                    if not self.seating.is_in(origin, self.ctx.tables.seats.get(seat.name)):
                        return
                    yield bell

    async def of_process(self, origin: Origin, route: str) -> AsyncGenerator[Bell]:
        """A process may go on to another session, so this outlasts a seat."""
        while not origin.session.headless:
            if not (seat := await self._seated(origin)):
                continue
            async with aclosing(self.of_session(origin, route)) as bells:
                async for bell in bells:
                    yield bell
            if self.seating.is_in(origin, self.ctx.tables.seats.get(seat.name)):
                return

    async def dismiss(self, origin: Origin, route: str) -> None:
        """Ends the session's waiter by taking its place for an instant, while a turn still holds all mail."""
        if (seat := self.seating.find(origin)) and seat.activity != "idle":
            offers = self.waking.offers(seat.name, kind=_kind(origin, route), timeout=0.001)
            async with aclosing(offers):
                await anext(offers, None)

    async def _seated(self, origin: Origin) -> Seat | None:
        """A waiter starts beside the hook that takes the seat, and may be the first to arrive."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + HOOK_TIMEOUT
        while not self.seating.is_in(origin, seat := self.seating.find(self.seating.current(origin))):
            if not await self.ctx.presence_changed.wait(deadline - loop.time()):
                return None
        return seat


def _kind(origin: Origin, route: str) -> str:
    """A session that is open in two terminals has a waiter in each."""
    return f"{route} {origin.session.pid}" if origin.session.pid_is_session else route
