"""Entries that wait for a budget, and the results of requests that may come again."""

from typing import NamedTuple

from tieline.store.table import Owner
from tieline_proto.events_pb2 import Event


class ParkedTable(Owner):
    """An entry with a pool is in the queue: it waits for a free agent, and not for its budget."""

    def add(self, event: Event, pool: str = "") -> None:
        entry = event.entry
        expires_at = event.at + entry.lifetime if entry.lifetime else None
        sql = "INSERT INTO parked (id, seat, expires_at, body, pool) VALUES (?, ?, ?, ?, ?)"
        self._store.run(sql, event.id, entry.seat, expires_at, event.SerializeToString(), pool)

    def remove(self, entry_id: str) -> None:
        self._store.run("DELETE FROM parked WHERE id = ?", entry_id)

    def count(self, seat: str) -> int:
        return int(self._store.value("SELECT count(*) FROM parked WHERE seat = ? AND pool = ''", seat))

    def count_queued(self, seat: str) -> int:
        return int(self._store.value("SELECT count(*) FROM parked WHERE seat = ? AND pool != ''", seat))

    def queued(self, now: float) -> list[tuple[str, str, str]]:
        """The id, writer and pool of each, the oldest first."""
        sql = "SELECT id, seat, pool FROM parked WHERE pool != '' AND coalesce(expires_at > ?, 1) ORDER BY n"
        return self._store.rows(sql, now)

    def pool(self, entry_id: str) -> str:
        return self._store.value("SELECT pool FROM parked WHERE id = ?", entry_id) or ""

    def holds(self, entry_id: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM parked WHERE id = ?", entry_id))

    def next_for_budget(self, seat: str) -> Event | None:
        return next(iter(self._events("WHERE seat = ? AND pool = '' ORDER BY n LIMIT 1", seat)), None)

    def seats(self) -> list[str]:
        return self._store.column("SELECT DISTINCT seat FROM parked WHERE pool = ''")

    def of(self, seat: str, most: int = -1) -> list[Event]:
        return self._events("WHERE seat = ? ORDER BY n LIMIT ?", seat, most)

    def starting_with(self, digits: str) -> list[Event]:
        return self._events("WHERE id >= ? AND id < ?", digits, digits + "g")

    def latest(self, most: int = -1) -> list[Event]:
        return self._events("ORDER BY n DESC LIMIT ?", most)

    def latest_for_budget(self, most: int) -> list[Event]:
        return self._events("WHERE pool = '' ORDER BY n DESC LIMIT ?", most)

    def expired(self, now: float) -> list[Event]:
        return self._events("WHERE expires_at <= ?", now)

    def _events(self, clauses: str, *values: object) -> list[Event]:
        return list(map(Event.FromString, self._store.column(f"SELECT body FROM parked {clauses}", *values)))


class Remembered(NamedTuple):
    digest: bytes
    entry: str  # What a send made. Other requests have none.
    result: bytes


class RequestTable(Owner):
    def get(self, seat: str, key: str) -> Remembered | None:
        sql = "SELECT digest, entry, result FROM requests WHERE seat = ? AND key = ?"
        return next(map(Remembered._make, self._store.rows(sql, seat, key)), None)

    def sends(self) -> list[tuple[str, str, Remembered]]:
        found = self._store.rows("SELECT seat, key, digest, entry, result FROM requests WHERE entry != ''")
        return [(seat, key, Remembered(*rest)) for seat, key, *rest in found]

    def add(self, seat: str, key: str, request: Remembered, now: float) -> None:
        self._store.run("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", seat, key, *request, now)

    def forget_before(self, at: float) -> None:
        """A send is remembered for as long as its entry is."""
        self._store.run("DELETE FROM requests WHERE entry = '' AND at < ?", at)

    def forget_mentions(self, entry: str) -> None:
        """A result that names an entry may quote it."""
        self._store.run("DELETE FROM requests WHERE entry = '' AND instr(result, ?)", entry.encode())

    def forget_orphans(self) -> None:
        gone = "entry NOT IN (SELECT id FROM entries) AND entry NOT IN (SELECT id FROM parked)"
        self._delete_in_steps("requests", ("seat", "key"), gone)
