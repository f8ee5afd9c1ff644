"""Has triage weigh an entry after its send has returned. Wake-ups wait for that, but only so long."""

import asyncio
from dataclasses import dataclass, field

from tieline import limits
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.seats.waiters import Waiters
from tieline.services.wake.triage import Triage
from tieline.services.wake.waking import Waking
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry


@dataclass
class Weighing:
    ctx: Context
    waiters: Waiters
    waking: Waking
    triage: Triage
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def doubted(self, filed: Filed, entry: Entry, due: list[tuple[Seat, Letter]]) -> None:
        """A seat with no focus, or a stale one, is woken without being weighed."""
        now = self.ctx.now()
        weighed = [(seat, d) for seat, d in due if seat.focus and now - seat.focus_at < limits.FOCUS_FRESH]
        if not self.triage.enabled or entry.interrupt or len(weighed) < 2:
            return
        for _, delivery in weighed:
            self.ctx.tables.inbox.set_not_before(delivery, now + self.ctx.settings.triage_timeout + 1)
        words, focuses = f"{entry.tldr}\n{entry.text}".strip(), {seat.name: seat.focus for seat, _ in weighed}

        def start() -> None:
            self._tasks.add(task := asyncio.create_task(self._weigh(filed, words, focuses)))
            task.add_done_callback(self._tasks.discard)

        self.ctx.store.after_commit(start)

    async def _weigh(self, filed: Filed, words: str, focuses: dict[str, str]) -> None:
        ruled_out = await self.triage.rule_out(words, focuses)

        def settle() -> None:
            for name in focuses:
                if delivery := self.ctx.tables.inbox.get(filed.id, name):
                    self.ctx.tables.inbox.set_not_before(delivery, 0)
                    if name in ruled_out:
                        self.waking.spare(delivery, filed, Reason.TRIAGE)
                    self.waiters.stir(name)

        await self.ctx.store.write(settle)
