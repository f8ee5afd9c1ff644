"""The journal as lanes, and the tables of replication."""

from collections.abc import Generator
from contextlib import closing
from typing import Any, NamedTuple

from tieline.store.database import Store

_EXPELLED = -1  # A peer's standing is 1 while it is a member, and 0 once writers were told that it is gone.
_VISIBLE = """
    FROM journal INDEXED BY journal_lanes
    WHERE lane = :lane AND lane IS NOT NULL AND seq > :after
    AND (instr(targets, :device)
        OR ((targets IS NULL OR (admins AND :admin)) AND (seq > :met OR at >= :since)))
"""


class Reach(NamedTuple):
    """Which of the journal's rows a peer may see, before any limit to rooms."""

    device: str
    admin: bool
    paired: int  # nothing at or before this position
    met: int  # everything past this position
    since: float  # and what was written from this time on


class LaneRow(NamedTuple):
    position: int
    id: str
    at: float
    kind: str
    room: str | None
    addressed: bool
    body: bytes


class LaneStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def enter(self, device: str) -> int:
        """The journal position at which this node became that device. Each pairing makes it a new one."""
        if self._store.meta("lanes_device") != device:
            with self._store.transaction():
                for table in ("lane_peers", "cursors", "set_aside"):
                    self._store.run(f"DELETE FROM {table}")
                self._store.set_meta("lanes_device", device)
                self._store.set_meta("lanes_paired", self.end())
        return int(self._store.meta("lanes_paired"))

    def meet(self, device: str, scope: bytes) -> int:
        """The journal position at which the peer was first known with this scope."""
        found = "SELECT met FROM lane_peers WHERE device = ? AND scope = ?"
        if self._store.value(found, device, scope) is None:
            with self._store.transaction():
                self._store.run(
                    "INSERT INTO lane_peers (device, scope, met) VALUES (?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET scope = excluded.scope, met = excluded.met",
                    *(device, scope, self.end()),
                )
        return int(self._store.value(found, device, scope))

    def meetings(self) -> list[tuple[int, str, bytes]]:
        """What `meet` has stored: each position, with its peer and scope."""
        return self._store.rows("SELECT met, device, scope FROM lane_peers")

    def is_standing(self, device: str) -> bool:
        return self._standing(device) == 1

    def set_standing(self, device: str, standing: bool) -> None:
        self._store.run("UPDATE lane_peers SET standing = ? WHERE device = ?", standing, device)

    def is_expelled(self, device: str) -> bool:
        """Whether nothing is left to clear of a revoked device. There never was, if it was not met."""
        return self._standing(device) in (None, _EXPELLED)

    def set_expelled(self, device: str) -> None:
        self._store.run("UPDATE lane_peers SET standing = ? WHERE device = ?", _EXPELLED, device)
        self._store.run("DELETE FROM set_aside WHERE author = ?", device)

    def _standing(self, device: str) -> int | None:
        found: int | None = self._store.value("SELECT standing FROM lane_peers WHERE device = ?", device)
        return found

    def records(self) -> list[tuple[Any, ...]]:
        return self._store.rows("SELECT device, record FROM lane_peers WHERE record IS NOT NULL")

    def save_record(self, device: str, record: bytes) -> None:
        self._store.run("UPDATE lane_peers SET record = ? WHERE device = ?", record, device)

    def head(self, lane: int) -> int:
        sql = "SELECT seq FROM journal WHERE lane = ? AND lane IS NOT NULL ORDER BY seq DESC LIMIT 1"
        return int(self._store.value(sql, lane) or 0)

    def news(self, after: int) -> list[tuple[Any, ...]]:
        """The kind of each event in a lane past that position, and its seat if it is an entry."""
        return self._store.rows(
            "SELECT journal.kind, seat FROM journal NOT INDEXED LEFT JOIN entries USING (seq)"
            " WHERE journal.seq > ? AND lane IS NOT NULL",
            after,
        )

    def rows(self, reach: Reach, lane: int, after: int) -> Generator[LaneRow]:
        """Reads no further than it is asked to. Close it before the next write."""
        sql = f"SELECT seq, id, at, kind, room, instr(targets, :device), body {_VISIBLE} ORDER BY seq"
        with closing(self._store.connection.execute(sql, _bindings(reach, lane, after))) as rows:
            yield from map(LaneRow._make, rows)

    def tally(self, reach: Reach, lane: int, after: int) -> list[tuple[Any, ...]]:
        """How many rows there are of each kind and room."""
        sql = f"SELECT kind, room, count(*) {_VISIBLE} GROUP BY kind, room"
        return self._store.connection.execute(sql, _bindings(reach, lane, after)).fetchall()

    def event_id(self, position: int) -> str | None:
        """None for an event that has left its lane, as no parcel that is cut now would pass through it."""
        found: str | None = self._store.value(
            "SELECT id FROM journal WHERE seq = ? AND author = '' AND lane IS NOT NULL", position
        )
        return found

    def cursors(self, device: str) -> list[bytes]:
        return self._store.column("SELECT cursor FROM cursors WHERE device = ?", device)

    def move(self, device: str, lane: int, cursor: bytes) -> None:
        self._store.run("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", device, lane, cursor)

    def set_aside(
        self, author: str, event: str, digest: bytes, version: str, reason: str, item: bytes
    ) -> bool:
        """Says whether the event is new here."""
        sql = "INSERT OR IGNORE INTO set_aside VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        return bool(self._store.run(sql, author, event, digest, version, reason, item))

    def discard(self, author: str, event: str) -> bool:
        """Says whether the event had been set aside."""
        return bool(self._store.run("DELETE FROM set_aside WHERE author = ? AND event = ?", author, event))

    def trim_asides(self, author: str, most: int, most_bytes: int) -> None:
        """Drops the oldest, so that no entry outlasts its withdrawal."""
        self._store.run(
            "DELETE FROM set_aside WHERE n IN (SELECT n FROM (SELECT n, count(*) OVER later AS count,"
            " sum(length(item)) OVER later AS bytes FROM set_aside WHERE author = ?"
            " WINDOW later AS (ORDER BY n DESC)) WHERE count > ? OR bytes > ?)",
            *(author, most, most_bytes),
        )

    def asides(self) -> dict[str, tuple[int, str]]:
        sql = "SELECT author, count(*), reason, max(n) FROM set_aside GROUP BY author"
        return {author: (count, reason) for author, count, reason, _ in self._store.rows(sql)}

    def untried(self, author: str, version: str, limit: int) -> list[tuple[Any, ...]]:
        """The number and item of each event that this version has not tried."""
        sql = "SELECT n, item FROM set_aside WHERE author = ? AND tried_by != ? ORDER BY n LIMIT ?"
        return self._store.rows(sql, author, version, limit)

    def tried(self, n: int, version: str, reason: str | None) -> None:
        if reason is None:
            self._store.run("DELETE FROM set_aside WHERE n = ?", n)
        else:
            self._store.run("UPDATE set_aside SET tried_by = ?, reason = ? WHERE n = ?", version, reason, n)

    def end(self) -> int:
        return int(self._store.value("SELECT seq FROM sqlite_sequence WHERE name = 'journal'") or 0)


def _bindings(reach: Reach, lane: int, after: int) -> dict[str, Any]:
    return reach._asdict() | {"lane": lane, "after": max(after, reach.paired)}
