"""The connections that sessions hold open to be woken. A seat is wakeable while it has one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tieline.rules import delivery, waking
from tieline.rules.delivery import Outlook
from tieline.rules.names import Place
from tieline.services.context import Context, Signal
from tieline.store.remote import AnySeat, RemoteSeat


@dataclass(eq=False)
class Waiter:
    kind: str  # A new waiter of a kind ends the seat's old one of that kind. Those of no kind coexist.
    mid_turn: bool
    ended: bool = False


@dataclass
class Queue:
    """A seat's waiters, the oldest first. The first that may be rung is."""

    waiters: list[Waiter] = field(default_factory=list)
    changed: Signal = field(default_factory=Signal)


@dataclass
class Waiters:
    ctx: Context
    queues: dict[str, Queue] = field(default_factory=dict)
    # The asks for whose answers each seat is blocked. For another machine's seat, as its card says.
    awaits: dict[Place, list[str]] = field(default_factory=dict)

    def is_wakeable(self, seat: AnySeat) -> bool:
        if isinstance(seat, RemoteSeat):
            return bool(seat.wakeable)
        return seat.liveness != "gone" and not seat.headless and seat.name in self.queues

    def is_held(self, seat: AnySeat, *, interrupt: bool = False) -> bool:
        queue = None if seat.device else self.queues.get(seat.name)
        mid_turn = bool(queue and any(waiter.mid_turn for waiter in queue.waiters))
        return waking.is_held(
            seat.activity, declared_busy=bool(seat.busy_reason), mid_turn=mid_turn, interrupt=interrupt
        )

    def outlook(self, seat: AnySeat, reason: str | None) -> Outlook:
        """What becomes of a wake-up for the seat, as things stand."""
        wakeable = None if seat.activity == "unknown" else self.is_wakeable(seat)
        return delivery.outlook(
            reason, gone=seat.liveness == "gone", held=self.is_held(seat), wakeable=wakeable
        )

    def stir(self, seat: str) -> None:
        """Has the seat's waiters look again, once the work under way is on disk."""
        if queue := self.queues.get(seat):
            self.ctx.store.after_commit(queue.changed.fire)

    def stir_all(self) -> None:
        for seat in self.queues:
            self.stir(seat)

    @contextmanager
    def awaiting(self, place: Place, ask: str) -> Iterator[None]:
        self.awaits.setdefault(place, []).append(ask)
        self.ctx.card_is_stale(place.seat)
        try:
            yield
        finally:
            self.awaits[place].remove(ask)
            if not self.awaits[place]:
                del self.awaits[place]
            self.ctx.card_is_stale(place.seat)

    @contextmanager
    def waiting(self, seat: str, waiter: Waiter) -> Iterator[Queue]:
        queue = self.queues.setdefault(seat, Queue())
        for other in queue.waiters:
            other.ended = other.ended or (bool(waiter.kind) and other.kind == waiter.kind)
        queue.waiters.append(waiter)
        queue.changed.fire()
        if len(queue.waiters) == 1:
            self.ctx.card_is_stale(seat)
        try:
            yield queue
        finally:
            queue.waiters.remove(waiter)
            queue.changed.fire()
            if not queue.waiters:
                del self.queues[seat]
                self.ctx.card_is_stale(seat)
