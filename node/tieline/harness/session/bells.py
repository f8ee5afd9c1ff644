"""Doorbells for the hooks and servers that wait on a session's behalf. Waiting never takes a seat."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from tieline.harness.adapters.base import HOOK_TIMEOUT
from tieline.harness.session.callers import Caller
from tieline.harness.session.seating import Seating
from tieline.services.context import Context
from tieline.services.wake.waking import Waking
from tieline.store.seats import Seat


@dataclass
class Bells:
    ctx: Context
    seating: Seating
    waking: Waking

    async def rung(self, caller: Caller, kind: str) -> AsyncGenerator[str]:
        """Ends when the seat is gone or another listener of the kind takes over, and at once if headless."""
        seat = None if caller.session.headless else await self._seated(caller)
        if seat and not seat.headless:
            async with aclosing(self.waking.listen(seat.name, kind=kind)) as wakeups:
                async for wakeup in wakeups:
                    yield wakeup.doorbell

    async def dismiss(self, caller: Caller, kind: str) -> None:
        """Ends the seat's listener by taking its place for an instant, while a turn still holds all mail."""
        if (seat := self.seating.find(caller)) and seat.activity != "idle":
            async with aclosing(self.waking.listen(seat.name, kind=kind, timeout=0.001)) as wakeups:
                await anext(wakeups, None)

    async def _seated(self, caller: Caller) -> Seat | None:
        """A listener starts beside the hook that takes the seat, and may be the first to arrive."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + HOOK_TIMEOUT
        while (seat := self.seating.find(self.seating.current(caller))) is None or seat.liveness == "gone":
            if not await self.ctx.presence_changed.wait(deadline - loop.time()):
                return None
        return seat
