"""Wake-ups: which are due, and when they may go.

The node never reaches into a session. A waiter on the session's side asks for the next wake-up, hands it
over, and only then is it recorded.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import Unavailable
from tieline.rules import doorbell, entries, waking
from tieline.rules.delivery import Stage
from tieline.rules.waking import Happening, Reason, Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.entries.views import Views, clip
from tieline.services.seats.waiters import Queue, Waiter, Waiters
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry


@dataclass
class Bell:
    seat: str
    due: list[tuple[Letter, Filed]]
    wakeup: api.Wakeup
    is_handed_over: bool = False


@dataclass
class Waking:
    ctx: Context
    waiters: Waiters
    entries: Entries
    views: Views
    receipts: Receipts
    _offered: dict[str, Bell] = field(default_factory=dict)  # A seat has one at a time on its way.

    def decide(self, entry: Entry, seat: AnySeat, *, addressed: bool, stale: bool = False) -> Reason | None:
        quiet = seat.quiet_until > self.ctx.now()
        return waking.decide(
            entry, seat.name, addressed=addressed, stale=stale, quiet=quiet, headless=seat.headless
        )

    def offer(self, seat: Seat, *, only_interrupts: bool = False) -> Bell | None:
        """For a hook, at a turn's end or after a tool call. `record` it if it arrives, and `release` it."""
        return self._offer(seat, "busy" if only_interrupts else "idle", mid_turn=False)

    def release(self, bell: Bell) -> None:
        del self._offered[bell.seat]
        if queue := self.waiters.queues.get(bell.seat):
            queue.changed.fire()

    def claim(self, seat: Seat, *, only_interrupts: bool = False) -> api.Wakeup | None:
        """An offer that cannot go astray, as its taker is in this process."""
        if bell := self.offer(seat, only_interrupts=only_interrupts):
            self.release(bell)
            self.record(bell)
        return bell.wakeup if bell else None

    async def listen(
        self, name: str, *, mid_turn: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[api.Wakeup]:
        """For a client that waits for itself, so that to be sent a wake-up is to have it."""
        async with aclosing(self.offers(name, mid_turn=mid_turn, timeout=timeout)) as bells:
            async for bell in bells:
                bell.is_handed_over = True
                yield bell.wakeup

    async def offers(
        self, name: str, *, kind: str = "", mid_turn: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[Bell]:
        """Yields wake-ups until the time is up, the seat is gone, or a waiter of its kind replaces it.

        One marked as handed over is recorded when the consumer comes back or closes the generator.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout if timeout else None
        with self.waiters.waiting(name, waiter := Waiter(kind, mid_turn)) as queue:
            while not waiter.ended:
                if self.ctx.store.fault:
                    raise Unavailable(self.ctx.store.fault)
                seat = self.ctx.tables.seats.get(name)
                if seat is None or seat.liveness == "gone":
                    return
                first = min(queue.waiters, key=lambda other: not other.mid_turn)
                # Inside a turn a harness would hold its waiter's wake-up to the end, so a hook claims it.
                may_ring = first is waiter and not (kind and seat.activity == "busy")
                if may_ring and (bell := self._offer(seat, seat.activity, mid_turn)):
                    try:
                        yield bell
                    finally:
                        await asyncio.shield(self._settle(queue, waiter, bell))
                elif not await queue.changed.wait(None if deadline is None else deadline - loop.time()):
                    return

    def sweep(self) -> None:
        """Repeats a wake-up that was not followed by a read, and lets go of what was held for a time."""
        inbox, overdue = self.ctx.tables.inbox, self.ctx.now() - self.ctx.settings.rewake_after
        for seat in self.ctx.tables.seats.with_unread(self.waiters.queues):
            for letter in inbox.rung_before(seat.name, overdue) if seat.activity == "idle" else ():
                inbox.happen(letter, Happening.OVERDUE)
            if inbox.has_due(seat.name):
                self.waiters.stir(seat.name)

    def hold(self, device: str, *, behind: bool) -> None:
        """While more of a device's backlog is to come, its wake-ups wait a bounded time."""
        if behind:
            self.ctx.tables.holds.begin(device, self.ctx.now() + limits.BEHIND_HOLD)
        elif self.ctx.tables.holds.end(device):
            self.waiters.stir_all()

    def spare(self, letter: Letter, filed: Filed, reason: Reason) -> None:
        """Calls off a wake-up, or its repeat."""
        if letter.wake in (Wake.WAITING, Wake.DUE):
            self.ctx.tables.tallies.add(letter.seat, f"saved:{reason}")
            self.receipts.emit(filed, letter.seat, "spared", wake=reason)
            self.ctx.tables.inbox.set_spared(letter, reason)
        else:
            self.ctx.tables.inbox.happen(letter, Happening.CALLED_OFF)

    def _offer(self, seat: Seat, activity: str, mid_turn: bool) -> Bell | None:
        if seat.name in self._offered or not (bell := self._bell(seat, activity, mid_turn)):
            return None
        self._offered[seat.name] = bell
        return bell

    def _bell(self, seat: Seat, activity: str, mid_turn: bool) -> Bell | None:
        now, busy = self.ctx.now(), bool(seat.busy_reason)
        plain, interrupts = (
            not waking.is_held(activity, declared_busy=busy, mid_turn=mid_turn, interrupt=interrupt)
            for interrupt in (False, True)
        )
        if not (seat.unread and interrupts) or seat.headless or seat.quiet_until > now:
            return None
        tables = self.ctx.tables
        due = [
            (letter, filed)
            for letter in tables.inbox.due(seat.name, now, only_interrupts=not plain)
            if (filed := tables.entries.get(letter.entry)) and self.entries.state(filed) not in entries.STALE
            if filed.kind != "voicemail" or not tables.calls.live(seat.place)
        ]
        if not due:
            return None
        views = [clip(self.views.entry(seat, filed, letter)) for letter, filed in due[: limits.BELL_ENTRIES]]
        words = doorbell.words(views, len(due), instruct=not seat.instructed)
        return Bell(seat.name, due, api.Wakeup(entries=views, count=len(due), doorbell=words))

    async def _settle(self, queue: Queue, waiter: Waiter, bell: Bell) -> None:
        try:
            if bell.is_handed_over:
                await self.ctx.store.write(lambda: self.record(bell))
        finally:
            # A route may fail without a word, so the repeat goes down another one.
            if waiter in queue.waiters:
                queue.waiters.remove(waiter)
                queue.waiters.append(waiter)
            self.release(bell)

    def record(self, bell: Bell) -> None:
        inbox = self.ctx.tables.inbox
        with self.receipts.batch():
            for _, filed in bell.due:
                if letter := inbox.get(filed.id, bell.seat):
                    inbox.set_woken(letter, self.ctx.now())
                    self.receipts.emit(filed, bell.seat, Stage.WOKEN)
        self.ctx.tables.tallies.add(bell.seat, "wakeups")
        if len(bell.due) > 1:
            self.ctx.tables.tallies.add(bell.seat, "saved:together", len(bell.due) - 1)
        self.ctx.tables.seats.set_instructed(bell.seat)
