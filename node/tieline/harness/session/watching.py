"""Follows a turn in the harness's own status file, for the changes that no hook reports."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tieline.harness.adapters.base import Adapter
from tieline.harness.session.origins import Origin
from tieline.harness.session.seating import Seating
from tieline.services.context import Context
from tieline.services.seats.presence import Presence

_PAUSE = 1.0


@dataclass
class Watching:
    ctx: Context
    seating: Seating
    presence: Presence

    async def until_idle(self, adapter: Adapter, origin: Origin, file: Path) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            seat = self.seating.find(origin)
            if seat is None or seat.activity == "idle":
                return
            activity, since = adapter.status(file)
            if activity not in ("", seat.activity):
                await self.ctx.store.write(partial(self._correct, origin, activity, since))

    def _correct(self, origin: Origin, activity: str, since: float) -> None:
        """The file trails the hooks, so it counts only if it is the later news."""
        seat = self.seating.find(origin)
        if seat and seat.activity != "idle" and since > seat.activity_at:
            self.presence.set_activity(seat, activity)
