"""The journal, and the index of the file chunks in it. `lanes` reads it for peers."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tieline.rules.names import HERE
from tieline.store.table import Owner
from tieline_proto.events_pb2 import Event


class Audience(NamedTuple):
    """Which peers may see an event. The journal's schema has the rule."""

    room: str | None
    targets: frozenset[str] | None = None
    admins: bool = False

    @classmethod
    def only(cls, devices: Iterable[str], room: str | None, *, admins: bool) -> "Audience":
        return cls(room, frozenset(devices) - {HERE}, admins)

    def union(self, other: "Audience") -> "Audience":
        """Of two audiences in one room."""
        targets = None if self.targets is None or other.targets is None else self.targets | other.targets
        return Audience(self.room, targets, self.admins or other.admins)


class Logged(NamedTuple):
    seq: int
    author: str
    at: float
    kind: str
    event: Event  # Empty for a chunk.


class Row(NamedTuple):
    seq: int
    author: str
    at: float
    lane: int | None
    audience: Audience
    event: Event


class OldEvent(NamedTuple):
    seq: int
    id: str
    kind: str
    travels: bool


class Piece(NamedTuple):
    digest: bytes
    seq: int
    size: int


class OldChunk(NamedTuple):
    digest: bytes
    seq: int
    author: str
    entry: str
    at: float


class Loose(NamedTuple):
    """An entry whose many chunks are being stored, held back or erased. That takes several transactions."""

    what: str
    entry: str
    author: str = HERE
    room: str | None = None


_LOGGED = "SELECT seq, author, at, kind, iif(kind = 'chunk', x'', body) FROM journal"


def _audience(room: str | None, targets: str | None, admins: int) -> Audience:
    return Audience(room, None if targets is None else frozenset(targets.split()), bool(admins))


class JournalTable(Owner):
    def add(self, author: str, event: Event, at: float, lane: int | None, audience: Audience) -> int:
        targets = None if audience.targets is None else " ".join(sorted(audience.targets))
        return self._store.insert(
            "INSERT INTO journal (author, id, at, kind, lane, room, targets, admins, body)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(author, event.id, at, event.note.kind or event.WhichOneof("body")),
            *(lane, audience.room, targets, audience.admins, event.SerializeToString()),
        )

    def put_back(self, row: Row) -> None:
        """Into its old position, and into no lane."""
        self._store.run(
            "INSERT INTO journal (seq, author, id, at, kind, room, targets, body)"
            " VALUES (?, ?, ?, ?, ?, ?, '', ?)",
            *(row.seq, row.author, row.event.id, row.at, row.event.WhichOneof("body")),
            *(row.audience.room, row.event.SerializeToString()),
        )

    def row(self, seq: int) -> Row | None:
        for author, at, lane in self._store.rows("SELECT author, at, lane FROM journal WHERE seq = ?", seq):
            return Row(seq, author, at, lane, self.audience(seq), self.event(seq))
        return None

    def knows(self, author: str, event_id: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM journal WHERE id = ? AND author = ?", event_id, author))

    def event(self, seq: int) -> Event:
        return Event.FromString(self._store.value("SELECT body FROM journal WHERE seq = ?", seq))

    def audience(self, seq: int) -> Audience:
        return _audience(*self._store.rows("SELECT room, targets, admins FROM journal WHERE seq = ?", seq)[0])

    def audiences(self, seqs: Sequence[int]) -> list[Audience]:
        sql = "SELECT DISTINCT room, targets, admins FROM json_each(?) CROSS JOIN journal ON seq = value"
        return [_audience(*row) for row in self._store.rows(sql, json.dumps(seqs))]

    def withdrawals(self, entry: str, after: int) -> list[int]:
        """The positions of this node's withdrawals of the entry."""
        sql = "SELECT seq FROM journal WHERE seq > ? AND kind = 'withdrawal' AND author = ''"
        return self._store.column(f"{sql} AND instr(body, ?)", after, entry.encode())

    def head(self) -> int:
        return int(self._store.value("SELECT max(seq) FROM journal") or 0)

    def last_but_chunks(self, upto: int = sys.maxsize) -> int:
        sql = "SELECT seq FROM journal WHERE kind != 'chunk' AND seq <= ? ORDER BY seq DESC LIMIT 1"
        return int(self._store.value(sql, upto) or 0)

    def tail(self) -> int:
        return int(self._store.value("SELECT min(seq) FROM journal") or 1)

    def before_latest(self, count: int) -> int:
        return int(
            self._store.value("SELECT seq FROM journal ORDER BY seq DESC LIMIT 1 OFFSET ?", count) or 0
        )

    def last_before(self, at: float) -> int:
        return int(
            self._store.value("SELECT seq FROM journal WHERE at < ? ORDER BY seq DESC LIMIT 1", at) or 0
        )

    def after(self, seq: int, most: int) -> Iterator[Logged]:
        """For a view. Each is read when it is asked for."""
        return self._logged("WHERE seq > ? ORDER BY seq LIMIT ?", seq, most)

    def notes(self, kind: str, most: int) -> list[Logged]:
        """This node's own, the latest first."""
        own = "WHERE author = '' AND lane IS NULL AND kind = ? ORDER BY seq DESC LIMIT ?"
        return list(self._logged(own, kind, most))

    def old(self, after: int, upto: int, cutoff: float) -> list[OldEvent]:
        """Chunks are left out."""
        sql = "SELECT seq, id, kind, lane IS NOT NULL FROM journal WHERE seq > ? AND seq <= ? AND at < ?"
        return list(map(OldEvent._make, self._store.rows(f"{sql} AND kind != 'chunk'", after, upto, cutoff)))

    def rewrite(self, seq: int, event: Event) -> None:
        self._store.run("UPDATE journal SET body = ? WHERE seq = ?", event.SerializeToString(), seq)

    def keep_here(self, after: int, upto: int) -> None:
        """A withdrawal still goes, as its order may have arrived. So do a parked entry's files."""
        self._store.run(
            "UPDATE journal SET lane = NULL WHERE seq > ? AND seq <= ? AND kind != 'withdrawal'"
            " AND seq NOT IN (SELECT seq FROM chunks WHERE entry IN (SELECT id FROM parked))",
            *(after, upto),
        )

    def remove(self, seq: int) -> tuple[str, str] | None:
        """Gives the event's author and id, if it was there."""
        gone = self._store.rows("DELETE FROM journal WHERE seq = ? RETURNING author, id", seq)
        return next(iter(gone), None)

    def _logged(self, clauses: str, *values: object) -> Iterator[Logged]:
        for seq, author, at, kind, body in self._store.each(f"{_LOGGED} {clauses}", *values):
            yield Logged(seq, author, at, kind, Event.FromString(body))


class Chunks(Owner):
    def add(self, digest: bytes, seq: int, size: int, entry: str) -> None:
        self._store.run("INSERT INTO chunks VALUES (?, ?, ?, ?)", digest, seq, size, entry)

    def of_entry(self, entry: str, author: str, digests: Iterable[bytes]) -> list[Piece]:
        """Where a chunk names no entry, the latest with that content counts as this one's."""
        sql = (
            "SELECT hash, seq, size FROM chunks CROSS JOIN journal USING (seq) WHERE author = ? AND entry = ?"
        )
        found = list(map(Piece._make, self._store.rows(sql, author, entry)))
        for digest in set(digests) - {piece.digest for piece in found}:
            found += map(
                Piece._make,
                self._store.rows(f"{sql} AND hash = ? ORDER BY seq DESC LIMIT 1", author, "", digest),
            )
        return found

    def latest(self, digest: bytes, before: int = 2**63 - 1) -> tuple[int, int] | None:
        """The journal position and size of a chunk."""
        sql = "SELECT seq, size FROM chunks WHERE hash = ? AND seq < ? ORDER BY seq DESC LIMIT 1"
        return next(iter(self._store.rows(sql, digest, before)), None)

    def size_of(self, digests: Iterable[bytes]) -> int:
        """The bytes of those that are here."""
        size = "SELECT size FROM chunks WHERE hash = unhex(value) LIMIT 1"
        listed = json.dumps([digest.hex() for digest in digests])
        return int(self._store.value(f"SELECT total(({size})) FROM json_each(?)", listed))

    def loose(self) -> list[Loose]:
        return list(map(Loose._make, json.loads(self._store.meta("loose_chunks") or "[]")))

    def set_loose(self, loose: Loose, is_so: bool) -> None:
        others = [each for each in self.loose() if each != loose]
        self._store.set_meta("loose_chunks", json.dumps(others + [loose] * is_so))

    def old(self, last: int, confirmed: int) -> list[OldChunk]:
        """Those up to `last`, or up to `confirmed` if they travel."""
        sql = "SELECT hash, seq, author, entry, at FROM chunks JOIN journal USING (seq)"
        found = self._store.rows(f"{sql} WHERE seq <= iif(lane IS NULL, ?, ?)", last, confirmed)
        return list(map(OldChunk._make, found))

    def remove(self, digest: bytes, seq: int) -> None:
        self._store.run("DELETE FROM chunks WHERE hash = ? AND seq = ?", digest, seq)
