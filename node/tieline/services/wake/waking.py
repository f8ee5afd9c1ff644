"""Wake-ups: which are due, when they may go, and the listeners that they go down.

The node never reaches into a session. A listener on the session's side asks for the next wake-up, hands it
over, and only then is it recorded.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import Unavailable
from tieline.rules import doorbell, entries, waking
from tieline.rules.names import HERE
from tieline.services.context import Context, Signal
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.entries.views import Views, clip
from tieline.services.seats.local import Seats
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto import node_pb2 as api


@dataclass(eq=False)
class Listener:
    kind: str  # A new listener of a kind ends the seat's old one of that kind. Those of no kind coexist.
    mid_turn: bool
    ended: bool = False


@dataclass
class Line:
    """A seat's listeners, the oldest first. The first that may be rung is."""

    listeners: list[Listener] = field(default_factory=list)
    changed: Signal = field(default_factory=Signal)
    ringing: bool = False


@dataclass
class Bell:
    seat: str
    due: list[tuple[Delivery, Filed]]
    wakeup: api.Wakeup


@dataclass
class Waking:
    ctx: Context
    seats: Seats
    ledger: Ledger
    views: Views
    marks: Marking
    _lines: dict[str, Line] = field(default_factory=lambda: defaultdict(Line))

    def is_wakeable(self, seat: Seat) -> bool:
        if not seat.is_local:
            return bool(seat.wakeable)
        return seat.liveness != "gone" and not seat.headless and bool(self._listeners(seat.name))

    def is_waiting(self, seat: Seat) -> bool:
        """Whether the seat waits for mail inside its own turn."""
        return seat.is_local and any(listener.mid_turn for listener in self._listeners(seat.name))

    def is_held(self, seat: Seat, *, interrupt: bool = False) -> bool:
        busy, waiting = bool(seat.busy_reason), self.is_waiting(seat)
        return waking.is_held(seat.activity, declared_busy=busy, mid_turn=waiting, interrupt=interrupt)

    def stir(self, seat: str) -> None:
        """Has the seat's listeners look again, once the work under way is on disk."""
        if line := self._lines.get(seat):
            self.ctx.store.after_commit(line.changed.fire)

    def stir_all(self) -> None:
        for seat in self._lines:
            self.stir(seat)

    def claim(self, seat: Seat, *, only_interrupts: bool = False) -> api.Wakeup | None:
        """For a hook, which hands the wake-up over by returning it: at a turn's end, or after a tool call."""
        line = self._lines.get(seat.name)
        if line and line.ringing:
            return None
        bell = self._bell(seat, "busy" if only_interrupts else "idle", mid_turn=False)
        if bell:
            self._record(bell)
        return bell.wakeup if bell else None

    async def listen(
        self, name: str, *, kind: str = "", mid_turn: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[api.Wakeup]:
        """Yields wake-ups until the time is up, the seat is gone, or a listener of its kind replaces it.

        Each is recorded when the consumer comes back for the next or closes the generator.
        """
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout if timeout else None
        with self._listening(name, Listener(kind, mid_turn)) as (line, listener):
            while not listener.ended:
                if self.ctx.store.fault:
                    raise Unavailable(self.ctx.store.fault)
                seat = self.seats.get(name)
                if seat is None or seat.liveness == "gone":
                    return
                first = min(line.listeners, key=lambda other: not other.mid_turn)
                # Inside a turn a harness would hold its listener's wake-up to the end, so a hook claims it.
                may_ring = first is listener and not line.ringing and not (kind and seat.activity == "busy")
                if may_ring and (bell := self._bell(seat, seat.activity, mid_turn)):
                    line.ringing = True
                    try:
                        yield bell.wakeup
                    finally:
                        await asyncio.shield(self._handed_over(line, listener, bell))
                elif not await line.changed.wait(None if deadline is None else deadline - loop.time()):
                    return

    def sweep(self) -> None:
        """Repeats a wake-up that was not followed by a read, and lets go of what was held for a time."""
        now = self.ctx.now()
        for name, activity in self.ctx.store.rows(
            "SELECT name, activity FROM json_each(?) CROSS JOIN seats ON device = '' AND name = value"
            " WHERE unread",
            json.dumps(list(self._lines)),
        ):
            if activity == "idle":
                self.ctx.store.run(
                    "UPDATE deliveries INDEXED BY deliveries_rung SET wake = 'due'"
                    " WHERE wake = 'rung' AND unread AND seat = ? AND woken_at <= ?",
                    *(name, now - self.ctx.settings.rewake_after),
                )
            if self.has_due(name):
                self.stir(name)

    def has_due(self, seat: str) -> bool:
        due = "deliveries INDEXED BY deliveries_due WHERE wake = 'due' AND unread AND seat = ?"
        return bool(self.ctx.store.value(f"SELECT 1 FROM {due} LIMIT 1", seat))

    def hold(self, device: str, *, behind: bool) -> None:
        """While more of a device's backlog is to come, its wake-ups wait a bounded time."""
        if behind:
            self.ctx.store.run(
                "INSERT OR IGNORE INTO holds VALUES (?, ?)", device, self.ctx.now() + limits.BEHIND_HOLD
            )
        elif self.ctx.store.run("DELETE FROM holds WHERE device = ?", device):
            self.stir_all()

    def spare(self, delivery: Delivery, filed: Filed, rule: str) -> None:
        """Calls off a wake-up that has not been made."""
        if delivery.wake == waking.DUE and delivery.woken_at is None:
            self.ctx.tally(delivery.seat, f"saved:{rule}")
            self.marks.emit(filed, delivery.seat, "spared", wake=rule)
            self.ctx.tables.deliveries.update(delivery, wake=rule, pressing=False)
        elif delivery.wake in (waking.DUE, waking.RUNG):
            self.ctx.tables.deliveries.update(delivery, wake=waking.REPEATED)

    def _listeners(self, seat: str) -> list[Listener]:
        return line.listeners if (line := self._lines.get(seat)) else []

    @contextmanager
    def _listening(self, name: str, listener: Listener) -> Iterator[tuple[Line, Listener]]:
        line = self._lines[name]
        for other in line.listeners:
            other.ended = other.ended or (bool(listener.kind) and other.kind == listener.kind)
        line.listeners.append(listener)
        line.changed.fire()
        if len(line.listeners) == 1:
            self.ctx.card_is_stale()
        try:
            yield line, listener
        finally:
            line.listeners.remove(listener)
            line.changed.fire()
            if not line.listeners:
                del self._lines[name]
                self.ctx.card_is_stale()

    def _bell(self, seat: Seat, activity: str, mid_turn: bool) -> Bell | None:
        now, busy = self.ctx.now(), bool(seat.busy_reason)
        plain, interrupts = (
            not waking.is_held(activity, declared_busy=busy, mid_turn=mid_turn, interrupt=interrupt)
            for interrupt in (False, True)
        )
        if not (seat.unread and interrupts) or seat.headless or seat.quiet_until > now:
            return None
        in_call = (
            "SELECT 1 FROM calls WHERE state != 'ended'"
            " AND ('', ?1) IN (VALUES (caller_device, caller), (callee_device, callee))"
        )
        deliveries = self.ctx.tables.deliveries.select(
            "INDEXED BY deliveries_due JOIN entries ON id = entry"
            " WHERE wake = 'due' AND unread AND deliveries.seat = ?1 AND not_before <= ?2"
            " AND (?3 OR interrupt) AND author NOT IN (SELECT device FROM holds WHERE until > ?2)"
            f" AND (kind != 'voicemail' OR NOT EXISTS ({in_call})) ORDER BY arrival",
            *(seat.name, now, plain),
        )
        due = [
            (delivery, filed)
            for delivery in deliveries
            if (filed := self.ledger.get(delivery.entry)) and self.ledger.state(filed) not in entries.STALE
        ]
        if not due:
            return None
        views = [
            clip(self.views.entry(seat, filed, delivery)) for delivery, filed in due[: limits.BELL_ENTRIES]
        ]
        words = doorbell.words(views, len(due), instruct=not seat.instructed)
        return Bell(seat.name, due, api.Wakeup(entries=views, count=len(due), doorbell=words))

    async def _handed_over(self, line: Line, listener: Listener, bell: Bell) -> None:
        try:
            await self.ctx.store.write(lambda: self._record(bell))
        finally:
            line.ringing = False
            # A route may fail without a word, so the repeat goes down another one.
            if listener in line.listeners:
                line.listeners.remove(listener)
                line.listeners.append(listener)
            line.changed.fire()

    def _record(self, bell: Bell) -> None:
        deliveries, now = self.ctx.tables.deliveries, self.ctx.now()
        with self.marks.batch():
            for _, filed in bell.due:
                if (delivery := deliveries.get(filed.id, HERE, bell.seat)) is None:
                    continue
                first = delivery.woken_at is None
                deliveries.update(delivery, wake=waking.RUNG if first else waking.REPEATED, woken_at=now)
                self.marks.emit(filed, bell.seat, "woken")
        self.ctx.tally(bell.seat, "wakeups")
        if len(bell.due) > 1:
            self.ctx.tally(bell.seat, "saved:together", len(bell.due) - 1)
        self.ctx.store.run("UPDATE seats SET instructed = 1 WHERE device = '' AND name = ?", bell.seat)
