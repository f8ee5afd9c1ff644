"""How much of this process's time a device, or a whole mesh, may take. Past it, its links are read later."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tieline_relay import limits


class WorkBudget:
    """Work is paid off at `share` of the time that passes. It also counts against the budget `within`."""

    def __init__(
        self,
        share: float = 1,
        within: "WorkBudget | None" = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.share = share
        self._within = within
        self._clock = clock
        self._paid_at = clock()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Nothing may be awaited inside it."""
        start = self._clock()
        try:
            yield
        finally:
            self.spend(start)

    @property
    def overdrawn(self) -> float:
        """For how many more seconds."""
        own = self._paid_at - self._clock() - limits.WORK_CREDIT
        return max(own, self._within.overdrawn if self._within else 0)

    async def rest(self) -> None:
        while seconds := self.overdrawn:
            await asyncio.sleep(seconds)

    def spend(self, since: float) -> None:
        """Counts the time from `since` until now."""
        self._paid_at = max(self._paid_at, since) + (self._clock() - since) / self.share
        if self._within:
            self._within.spend(since)
