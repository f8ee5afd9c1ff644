"""The journal: every event, appended in the same transaction as its effect."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tieline.rules import emitting, entries
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline_proto.events_pb2 import Event, Note

MAIL, FILES = 0, 1  # The lanes.


def entry_id(device: str, salt: str) -> str:
    return hashlib.sha256(f"{device} {salt}".encode()).hexdigest()[:16]


class Audience(NamedTuple):
    """Which peers may see an event. The journal's schema has the rule."""

    room: str | None
    targets: frozenset[str] | None = None
    admins: bool = False

    @classmethod
    def only(cls, devices: Iterable[str], room: str | None, *, admins: bool) -> "Audience":
        return cls(room, frozenset(devices) - {HERE}, admins)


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
        self.stamp(event)
        if audience is None:
            return self._insert(HERE, event, None, None, None, False)
        targets = None if audience.targets is None else " ".join(sorted(audience.targets))
        return self._insert(HERE, event, lane, audience.room, targets, audience.admins)

    def keep(self, author: str, event: Event) -> int:
        """Adds another device's event, which this node never passes on."""
        return self._insert(author, event, None, None, None, False)

    def note(self, kind: str, text: str, *, seat: str = "", entry: str = "") -> None:
        self.append(Event(note=Note(kind=kind, text=text, seat=seat, entry=entry)), None)

    def knows(self, author: str, event_id: str) -> bool:
        return bool(
            self.ctx.store.value("SELECT 1 FROM journal WHERE id = ? AND author = ?", event_id, author)
        )

    def event(self, seq: int) -> Event:
        return Event.FromString(self.ctx.store.value("SELECT body FROM journal WHERE seq = ?", seq))

    def audience(self, seq: int) -> Audience:
        room, targets, admins = self.ctx.store.rows(
            "SELECT room, targets, admins FROM journal WHERE seq = ?", seq
        )[0]
        return Audience(room, None if targets is None else frozenset(targets.split()), bool(admins))

    def head(self) -> int:
        return int(self.ctx.store.value("SELECT max(seq) FROM journal") or 0)

    def tick(self) -> int:
        rank = entries.next_rank(self.ctx.store.meta("rank") or 0, self.ctx.now())
        self.ctx.store.set_meta("rank", rank)
        return rank

    def saw(self, rank: int) -> None:
        now = self.ctx.now()
        if rank > now * 1e6:
            self.ctx.store.set_meta("rank", entries.follows(self.ctx.store.meta("rank") or 0, rank, now))

    def _insert(
        self, author: str, event: Event, lane: int | None, room: str | None, targets: str | None, admins: bool
    ) -> int:
        self.ctx.store.after_commit(self.ctx.journal_grew.fire)
        return self.ctx.store.insert(
            "INSERT INTO journal (author, id, at, kind, lane, room, targets, admins, body)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(author, event.id, self.ctx.now(), event.note.kind or event.WhichOneof("body")),
            *(lane, room, targets, admins, event.SerializeToString()),
        )
