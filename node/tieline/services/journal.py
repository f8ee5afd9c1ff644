"""The journal: every event, appended in the same transaction as its effect."""

import hashlib
from dataclasses import dataclass

from tieline.rules import emitting, entries
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Event, Note

MAIL, FILES = 0, 1  # The lanes.


def entry_id(device: str, salt: str) -> str:
    return hashlib.sha256(f"{device} {salt}".encode()).hexdigest()[:16]


@dataclass
class Journal:
    ctx: Context

    def stamp(self, event: Event) -> Event:
        """Gives an event of this node's its id and time, unless it has them."""
        event.version, event.at = emitting.EVENT_VERSION, event.at or self.ctx.now()
        if not event.id and event.HasField("entry"):
            event.salt = self.ctx.new_id()
            event.id = entry_id(self.ctx.peers.me().device, event.salt)
        event.id = event.id or self.ctx.new_id()
        return event

    def append(self, event: Event, audience: Audience | None, lane: int = MAIL) -> int:
        """Adds an event of this node's own. With no audience it stays on this machine."""
        return self._add(HERE, self.stamp(event), lane if audience else None, audience)

    def follow(self, seq: int, event: Event) -> None:
        """Adds an event that goes wherever the one at that position does."""
        self.append(event, self.ctx.tables.journal.audience(seq))

    def keep(self, author: str, event: Event) -> int:
        """Adds another device's event, which this node never passes on."""
        return self._add(author, event, None, None)

    def note(self, kind: str, text: str, *, seat: str = "", entry: str = "") -> None:
        self.append(Event(note=Note(kind=kind, text=text, seat=seat, entry=entry)), None)

    def knows(self, author: str, event_id: str) -> bool:
        """Whether the event is here, or was until it was pruned."""
        tables = self.ctx.tables
        return tables.journal.knows(author, event_id) or tables.pruned.has(author, event_id)

    def tick(self) -> int:
        rank = entries.next_rank(self.ctx.store.meta("rank") or 0, self.ctx.now())
        self.ctx.store.set_meta("rank", rank)
        return rank

    def saw(self, rank: int) -> None:
        now = self.ctx.now()
        if rank > now * 1e6:
            self.ctx.store.set_meta("rank", entries.follows(self.ctx.store.meta("rank") or 0, rank, now))

    def _add(self, author: str, event: Event, lane: int | None, audience: Audience | None) -> int:
        self.ctx.store.after_commit(self.ctx.journal_grew.fire)
        return self.ctx.tables.journal.add(author, event, self.ctx.now(), lane, audience or Audience(None))
