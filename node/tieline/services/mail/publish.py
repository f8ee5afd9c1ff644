"""Files an entry, whether it was written here or came from a peer."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tieline.rules import entries, names
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.index import Ledger
from tieline.services.journal import Audience, Journal
from tieline.services.mail.delivery import Delivering
from tieline.store.tables import Filed
from tieline_proto.events_pb2 import Address, Entry, Event


@dataclass(frozen=True)
class Arrival:
    """How an event came."""

    device: str = HERE
    history: bool = False  # It was written before this machine joined: it is kept, and delivered to nobody.
    redelivered: bool = False  # It refills a lane after a restore.
    read_by: frozenset[str] = frozenset()  # Seats here that its sender saw read it.


def audience(entry: Entry) -> Audience:
    if entry.room:
        return Audience(entry.room)
    return Audience.only((to.device for to in entry.to), None, admins=True)


@dataclass
class Post:
    ctx: Context
    journal: Journal
    ledger: Ledger
    delivering: Delivering
    on_filed: list[Callable[[Filed, Entry], None]] = field(default_factory=list)

    def publish(self, event: Event) -> Filed:
        """Ranks an entry of this node's, after whatever it follows, and sends it on its way."""
        entry = event.entry
        follows = (self.ledger.get(other) for other in (entry.re, entry.replaces, entry.thread))
        entry.rank = max(self.journal.tick(), 0, *(filed.rank + 1 for filed in follows if filed))
        if entry.call.step and entry.thread:
            last = self.ctx.store.value("SELECT max(rank) FROM entries WHERE thread = ?", entry.thread)
            entry.rank = max(entry.rank, (last or 0) + 1)
        entry.rank = min(entry.rank, entries.LAST_RANK)
        seq = self.journal.append(event, None if entry.seat == names.NODE else audience(entry))
        return self.file(seq, event, Arrival())

    def tell(self, seat: str, text: str, *, about: str = "", wake: bool = False) -> None:
        """A notice from the node to one of its seats. It must hold no peer's words."""
        entry = Entry(seat=names.NODE, type="FACT", text=text, re=about, to=[Address(seat=seat)])
        entry.hush = "" if wake else "note"
        self.publish(Event(entry=entry))

    def file(self, seq: int, event: Event, arrival: Arrival) -> Filed:
        entry, now = event.entry, self.ctx.now()
        writer = None if arrival.device else self.ctx.tables.seats.get(HERE, entry.seat)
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
            rank=entry.rank,
            written_at=event.at,
            received_at=now,
            state="open" if entry.type in entries.ASKS else "plain",
            expires_at=min(event.at, now) + entry.lifetime if entry.lifetime else None,
            copies=entry.copies,
            routine=entry.routine,
            redelivered=arrival.redelivered,
            is_history=arrival.history,
            folder=writer.folder if writer else "",
        )
        self.ctx.tables.entries.add(filed)
        if filed.kind != "notice":
            self.ctx.tally("", "entries")
        if not arrival.history:
            self.delivering.deliver(filed, entry, arrival.read_by)
        for callback in self.on_filed:
            callback(filed, entry)
        return filed
