"""Files an entry, whether it was written here or came from a peer, and gives it to the seats here."""

from dataclasses import dataclass

from tieline.rules import entries, names
from tieline.rules.names import HERE
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.journal import Journal
from tieline.services.mail.delivery import Delivering
from tieline.store.entries import END, Filed
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Address, Entry, Event


@dataclass(frozen=True)
class Arrival:
    """How an event came."""

    device: str = HERE
    history: bool = False  # It was written before this machine joined: it is kept, and delivered to nobody.
    redelivered: bool = False  # It refills a lane after a restore.
    read_by: frozenset[str] = frozenset()  # Seats here that its sender saw read it.


@dataclass
class Filing:
    ctx: Context
    journal: Journal
    entries: Entries
    delivering: Delivering

    def append(self, event: Event) -> int:
        """Ranks an entry of this node's, after whatever it follows, and sends it on its way."""
        entry, table = event.entry, self.ctx.tables.entries
        follows = [table.get(other) for other in (entry.re, entry.replaces, entry.thread)]
        if entry.call.step and entry.thread:
            follows += table.in_thread(entry.thread, END, 1)
        rank = max([self.journal.tick(), *(filed.rank + 1 for filed in follows if filed)])
        entry.rank = min(rank, entries.LAST_RANK)
        return self.journal.append(event, _audience(entry, self._also_listing(entry)))

    def _also_listing(self, entry: Entry) -> list[str]:
        """The machines whose operator was asked what the person answers here. It must leave their lists."""
        ask = self.ctx.tables.entries.get(entry.re) if entry.seat == names.OPERATOR else None
        if not ask or ask.state != "open" or ask.room or entry.type != "ANSWER":
            return []
        asked = self.entries.addressees(ask.author, self.entries.body(ask))
        return [device for device, seat in asked if seat == names.OPERATOR]

    def tell(self, seat: str, text: str, *, about: str = "", wake: bool = False) -> str:
        """A notice from the node to one of its seats. It must hold no peer's words."""
        entry = Entry(seat=names.NODE, type="FACT", text=text, re=about, to=[Address(seat=seat)])
        entry.hush = "" if wake else Reason.NOTE
        event = Event(entry=entry)
        return self.file(self.append(event), event, Arrival()).id

    def file(self, seq: int, event: Event, arrival: Arrival) -> Filed:
        entry, now, tables = event.entry, self.ctx.now(), self.ctx.tables
        writer = None if arrival.device else tables.seats.get(entry.seat)
        filed = Filed(
            seq=seq,
            id=event.id,
            author=arrival.device,
            seat=entry.seat,
            type=entry.type,
            kind="notice" if entry.seat == names.NODE else entry.call.step or "message",
            room=entry.room or None,
            re=entry.re or None,
            thread=entry.thread or None,
            rank=self._rank(entry, arrival),
            written_at=event.at,
            received_at=now,
            state=entries.first_state(entry),
            expires_at=min(event.at, now) + entry.lifetime if entry.lifetime else None,
            copies=entry.copies,
            routine=entry.routine,
            redelivered=arrival.redelivered,
            is_history=arrival.history,
            folder=writer.folder if writer else "",
        )
        tables.entries.add(filed)
        tables.entries.address(filed, self.entries.addressees(filed.author, entry))
        if filed.kind != "notice":
            tables.tallies.add("", "entries")
        if not arrival.history:
            self.delivering.deliver(filed, entry, arrival.read_by)
        return filed

    def _rank(self, entry: Entry, arrival: Arrival) -> int:
        """A peer's rank from far in the future would end every history, so it counts as of its arrival."""
        if not arrival.device:
            return entry.rank
        rank = self.journal.tick() if entries.is_far_ahead(entry.rank, self.ctx.now()) else entry.rank
        parent = self.ctx.tables.entries.get(entry.re)
        return max(rank, parent.rank + 1) if parent else rank


def _audience(entry: Entry, also: list[str]) -> Audience | None:
    if entry.seat == names.NODE:
        return None
    if entry.room:
        return Audience(entry.room)
    return Audience.only([*(to.device for to in entry.to), *also], None, admins=True)
