"""Receipts: what became of an entry at a seat. They travel as marks, to the entry's author and to admins."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tieline.rules import emitting, waking
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE, Place
from tieline.rules.waking import Reason, Wake
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.store.entries import Filed
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Event, Mark, Marks


@dataclass
class Receipts:
    ctx: Context
    journal: Journal
    _batch: dict[tuple[str, str | None, bool], list[Mark]] | None = None

    def emit(
        self, filed: Filed, seat: str, state: str, *, wake: str = "", note: str = "", wave: int = 0
    ) -> None:
        mark = Mark(entry=filed.id, seat=seat, state=state, wake=wake, note=note, wave=wave)
        with self.batch() as batch:
            batch.setdefault((filed.author, filed.room, filed.kind == "notice"), []).append(mark)
        self._sign_of_life(filed)

    def tell(self, devices: Collection[str], filed: Filed, seat: str, state: str) -> None:
        """A mark for just these machines, whose waves depend on it."""
        if devices:
            marks = Marks(marks=[Mark(entry=filed.id, seat=seat, state=state)])
            self.journal.append(Event(marks=marks), Audience.only(devices, filed.room, admins=False))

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

    def heard(self, device: str, mark: Mark, at: float) -> Filed | None:
        """A mark speaks only for seats of the device that made it. Gives its entry, if that is here."""
        table, place, at = self.ctx.tables.receipts, Place(device, mark.seat), min(at, self.ctx.now())
        if mark.state == "erased":
            if self.ctx.tables.erasures.has(mark.entry, HERE):
                self.ctx.tables.erasures.add(mark.entry, HERE, device)
        elif mark.state == "inherited":
            table.set_passed_on(mark.entry, place)
        elif mark.state == "passed":
            self.ctx.tables.waves.set_passed(mark.entry, place)
        elif mark.state == "wave":
            table.set_wave(mark.entry, place, mark.wave, Wake.DUE if mark.wake == Wake.DUE else Wake.WAITING)
        elif mark.state == "halted":
            pass  # It is no step on the way to an answer, and `Workers` keeps it.
        elif mark.state not in (Stage.DELIVERED, "spared"):
            table.set_reached(mark.entry, place, Stage(mark.state), at, mark.note)
        elif mark.wake == waking.NO_INTERRUPT:
            table.set_delivered(mark.entry, place, at, Wake.DUE, None)
            table.set_interrupt_denied(mark.entry, place)
        elif mark.wake in waking.SPARED:
            table.set_delivered(mark.entry, place, at, Wake.SPARED, Reason(mark.wake))
        else:
            table.set_delivered(mark.entry, place, at, Wake.DUE if mark.wake == Wake.DUE else None, None)
        if filed := self.ctx.tables.entries.get(mark.entry):
            self._sign_of_life(filed)
        return filed

    def _sign_of_life(self, filed: Filed) -> None:
        if filed.stalls_at is not None:
            self.ctx.tables.entries.set_stalls_at(filed, self.ctx.now() + self.ctx.settings.silence_timeout)
