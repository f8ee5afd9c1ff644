"""After the clock steps back, stored times lie in the future. Nothing may wait for it to get there again."""

import math
from dataclasses import dataclass

from tieline import limits
from tieline.rules import entries
from tieline.services.context import Context


@dataclass
class ClockSteps:
    ctx: Context
    _last: float = math.inf  # It may have stepped while the node was down.

    def sweep(self) -> None:
        now, tables, store = self.ctx.now(), self.ctx.tables, self.ctx.store
        if now < self._last - 1:
            tables.buckets.pull_back(now)
            tables.seats.pull_back(now)
            tables.calls.pull_back(now)
            tables.inbox.pull_back(now)
            tables.holds.pull_back(now + limits.BEHIND_HOLD)
            tables.entries.pull_back(now + self.ctx.settings.silence_timeout)
        if entries.is_far_ahead(store.meta("rank") or 0, now):
            store.set_meta("rank", tables.entries.rank_anew(int(now * 1e6)))
        store.after_commit(lambda: setattr(self, "_last", now))
