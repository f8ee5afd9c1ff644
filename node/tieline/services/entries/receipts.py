"""Marks: what became of an entry at a seat. They go to the entry's author and to admins."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tieline.rules import emitting, names, waking
from tieline.services.context import Context
from tieline.services.journal import Audience, Journal
from tieline.store.tables import Delivery, Filed
from tieline_proto.events_pb2 import Event, Mark, Marks

_TIMES = {"woken": "woken_at", "read": "read_at", "working": "working_at", "undeliverable": "failed_at"}


@dataclass
class Marking:
    ctx: Context
    journal: Journal
    on_mark: list[Callable[[Filed, str, Mark], None]] = field(default_factory=list)  # With the seat's device.
    _batch: dict[tuple[str, str | None, bool], list[Mark]] | None = None

    def emit(self, filed: Filed, seat: str, state: str, *, wake: str = "", note: str = "") -> None:
        mark = Mark(entry=filed.id, seat=seat, state=state, wake=wake, note=note)
        with self.batch() as batch:
            batch.setdefault((filed.author, filed.room, filed.kind == "notice"), []).append(mark)
        for callback in self.on_mark:
            callback(filed, names.HERE, mark)

    @contextmanager
    def batch(self) -> Iterator[dict[tuple[str, str | None, bool], list[Mark]]]:
        """Marks made inside share events. It must not outlast its transaction."""
        if self._batch is not None:
            yield self._batch
            return
        self._batch = {}
        batch = self._batch
        try:
            yield batch
        finally:
            self._batch = None
        for (author, room, is_private), marks in batch.items():
            audience = None if is_private else Audience.only([author], room, admins=True)
            for start in range(0, len(marks), emitting.MARKS):
                self.journal.append(Event(marks=Marks(marks=marks[start : start + emitting.MARKS])), audience)

    def row(self, entry_id: str, device: str, seat: str) -> Delivery:
        deliveries = self.ctx.tables.deliveries
        if not (delivery := deliveries.get(entry_id, device, seat)):
            deliveries.add(delivery := Delivery(entry_id, device, seat))
        return delivery

    def heard(self, device: str, mark: Mark, at: float) -> None:
        """A mark speaks only for seats of the device that made it."""
        deliveries, at = self.ctx.tables.deliveries, min(at, self.ctx.now())
        filed = self.ctx.tables.entries.get(mark.entry)
        delivery = self.row(mark.entry, device, mark.seat)
        if mark.state == "inherited":
            deliveries.update(delivery, meant=False)
        elif mark.state in _TIMES:
            times = {_TIMES[mark.state]: at}
            wake = waking.RUNG if mark.state == "woken" else delivery.wake
            deliveries.update(delivery, wake=wake, note=mark.note or delivery.note, **times)
        else:
            # What was given up on can still arrive: after an upgrade, or by way of a carrier.
            note, at = "" if delivery.failed_at else delivery.note, delivery.delivered_at or at
            deliveries.update(delivery, wake=mark.wake, delivered_at=at, failed_at=None, note=note)
        if filed:
            for callback in self.on_mark:
                callback(filed, device, mark)
