"""Applies another device's events, after checking them against the table of who may emit what."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tieline import limits
from tieline.rules import calls, emitting, names, text
from tieline.services.calls.lifecycle import Switchboard, role
from tieline.services.context import Context
from tieline.services.entries.attachments import Files
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.journal import Journal, entry_id
from tieline.services.mail.asks import Asks
from tieline.services.mail.publish import Arrival, Post
from tieline.services.seats.directory import Directory
from tieline.services.seats.remote import Cards
from tieline.services.seats.rooms import Rooms
from tieline.services.wake.waking import Waking
from tieline.store.tables import Filed
from tieline_proto.events_pb2 import Event, Mark


class SetAside(Exception):
    """A peer's fault: the event breaks the table or cannot be understood. Nothing of it was applied."""


@dataclass
class Intake:
    ctx: Context
    journal: Journal
    rooms: Rooms
    directory: Directory
    ledger: Ledger
    cards: Cards
    files: Files
    marks: Marking
    waking: Waking
    post: Post
    asks: Asks
    switchboard: Switchboard

    @contextmanager
    def batch(self, device: str, *, behind: bool) -> Iterator[None]:
        """Goes around the events of one mail parcel, even none. `behind` says that more is to come."""
        self.waking.hold(device, behind=behind)
        with self.marks.batch():
            yield
            if not behind:
                self.switchboard.screen()

    def apply(self, event: Event, arrival: Arrival) -> None:
        """A known event is ignored."""
        device = arrival.device
        if self.journal.knows(device, event.id):
            return
        if fault := self._fault(event, device):
            raise SetAside(fault)
        seq = self.journal.keep(device, event)
        match event.WhichOneof("body"):
            case "entry":
                self.journal.saw(event.entry.rank)
                if event.entry.seat != names.OPERATOR and not arrival.history:
                    self.cards.meet(device, event.entry.seat)
                if event.entry.room:
                    self.rooms.learn(event.entry.room)
                self.post.file(seq, event, arrival)
            case "withdrawal" if filed := self.ledger.get(event.withdrawal.entry):
                self.asks.close(filed, "withdrawn")
            case "copies" if filed := self.ledger.get(event.copies.entry):
                self.ctx.tables.entries.update(filed, copies=max(filed.copies, event.copies.count))
            case "marks":
                for mark in event.marks.marks:
                    self.marks.heard(device, mark, event.at)
            case "chunk":
                self.files.index(seq, event.chunk)
            case "set_aside" if (filed := self.ledger.get(event.set_aside.event)) and not filed.author:
                self._fail(filed, device, f"its machine set it aside: {event.set_aside.reason}")

    def cut_off(self, device: str, after: int, reason: str, upto: int = 2**63 - 1) -> None:
        """Tells the writers of entries between two journal positions that the device will never get them."""
        for filed in self.ctx.tables.entries.select(
            "WHERE seq > ? AND seq <= ? AND author = ''", after, upto
        ):
            self._fail(filed, device, reason)

    def _fail(self, filed: Filed, device: str, reason: str) -> None:
        entry, note = self.ledger.body(filed), text.opening(reason, limits.LINE)
        seats = [to.seat for to in entry.to if to.device == device]
        if not entry.to:
            members = "SELECT seat FROM members WHERE room = ? AND device = ? AND present"
            seats = self.ctx.store.column(members, entry.room, device)
        if not seats or self.ctx.tables.deliveries.first("WHERE entry = ? AND device = ?", filed.id, device):
            return
        words = f"Not delivered to {self.directory.host(device).name}: {note}"
        self.journal.note("undeliverable", words, seat=filed.seat, entry=filed.id)
        for seat in seats:
            mark = Mark(entry=filed.id, seat=seat, state="undeliverable", note=note)
            self.marks.heard(device, mark, self.ctx.now())

    def _fault(self, event: Event, device: str) -> str | None:
        author = self.directory.host(device).party
        if fault := emitting.event_fault(event, author):
            return fault
        if event.HasField("entry"):
            return emitting.entry_fault(
                event.entry, author, self.directory.host(names.HERE).party
            ) or self._clash(event, device)
        changed = self.ledger.get(event.withdrawal.entry or event.copies.entry)
        if changed and changed.author != device:
            return "only an entry's author may change it"
        if author.role == "guest":
            marked = filter(None, (self.ledger.get(mark.entry) for mark in event.marks.marks))
            if not all(author.shares(filed.room or "") for filed in marked):
                return "it marks an entry outside the guest's rooms"
        return None

    def _clash(self, event: Event, device: str) -> str | None:
        entry = event.entry
        if event.id != entry_id(device, event.salt) or self.ledger.get(event.id):
            return "its id is not its author's"
        if (old := self.ledger.get(entry.replaces)) and old.sender != (device, entry.seat):
            return "only an entry's author may replace it"
        call = self.ctx.tables.calls.get(entry.thread) if entry.call.step else None
        if call and role(call, names.Place(device, entry.seat)) not in calls.STEPS[entry.call.step].by:
            return "its seat may not take that step in the call"
        return None
