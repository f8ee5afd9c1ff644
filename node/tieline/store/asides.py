"""Room entries that are addressed to others, while they are unread.

A row for each seat would make a send cost as much as its room is large. So each room numbers its asides, and
a seat holds spans of those numbers. Only `inbox.py` uses this, and shows each as a letter.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tieline.store.entries import Filed
from tieline.store.table import Owner


class Aside(NamedTuple):
    room: str
    number: int
    entry: str
    arrival: int
    delivered_at: float
    holders: int


# How many asides a row of `seats` holds beyond its own count.
IN_OPEN_SPANS = (
    "(SELECT coalesce(sum(last - after), 0) FROM aside_spans span INDEXED BY aside_spans_open"
    " CROSS JOIN aside_rooms USING (room) WHERE span.seat = seats.name AND upto IS NULL)"
)
_LISTENERS_WITH_IT = (
    "FROM aside_spans INDEXED BY aside_spans_open WHERE upto IS NULL AND room = ?1"
    " AND seat IN (SELECT seat FROM inbox WHERE entry = ?2 UNION ALL SELECT ?3)"
)
_NEAREST_SPAN = "FROM aside_spans WHERE seat = ?1 AND room = {} AND after < {} ORDER BY after DESC LIMIT 1"
_IS_HELD = f"(SELECT coalesce(upto >= number, 1) {_NEAREST_SPAN.format('asides.room', 'number')})"
# It steps from room to room, as a seat may have many spans in each.
_ROOMS_OF_SEAT = """
WITH RECURSIVE held(room) AS (
  SELECT min(room) FROM aside_spans WHERE seat = ?1
  UNION ALL
  SELECT (SELECT min(room) FROM aside_spans WHERE seat = ?1 AND room > held.room) FROM held WHERE room NOTNULL
)
SELECT room FROM held WHERE EXISTS (SELECT 1 FROM asides WHERE asides.room = held.room)"""


class Asides(Owner):
    """Owns `asides`, `aside_rooms` and `aside_spans`."""

    def add(self, filed: Filed, now: float) -> int:
        """Gives the entry to the seats in its room that neither have it nor wrote it. Says to how many."""
        store, entry = self._store, (filed.room, filed.id, "" if filed.author else filed.seat)
        others = f"listeners - (SELECT count(*) {_LISTENERS_WITH_IT})"
        found = store.rows(f"SELECT last + 1, {others} FROM aside_rooms WHERE room = ?1", *entry)
        number, holders = found[0] if found else (0, 0)
        if not holders:
            return 0
        aside = Aside(filed.room or "", number, filed.id, filed.seq, now, holders)
        store.run("INSERT INTO asides VALUES (?, ?, ?, ?, ?, ?)", *aside)
        store.run("UPDATE aside_rooms SET last = ? WHERE room = ?", number, aside.room)
        for seat in store.column(f"SELECT seat {_LISTENERS_WITH_IT}", *entry):
            self._cut_out(aside, seat)
        return aside.holders

    def get(self, entry: str) -> Aside | None:
        return next(iter(self._asides("asides WHERE entry = ?", entry)), None)

    def held(self, entry: str, seat: str) -> Aside | None:
        return next(iter(self._asides(f"asides WHERE entry = ?2 AND {_IS_HELD}", seat, entry)), None)

    def count_held(self, seat: str, entries: Sequence[str]) -> int:
        sql = f"SELECT count(*) FROM json_each(?2) CROSS JOIN asides ON entry = value WHERE {_IS_HELD}"
        return int(self._store.value(sql, seat, json.dumps(entries)))

    def of_seat(self, seat: str, most: int) -> list[list[Aside]]:
        """The oldest of each room."""
        spans = (
            "aside_spans span CROSS JOIN asides USING (room) WHERE seat = ?1 AND span.room = ?2"
            " AND number > after AND number <= min(coalesce(upto, after + ?3), after + ?3)"
            " ORDER BY after, number LIMIT ?3"
        )
        return [self._asides(spans, seat, room, most) for room in self._store.column(_ROOMS_OF_SEAT, seat)]

    def holders(self, aside: Aside) -> list[str]:
        return self._store.column(
            "SELECT seat FROM aside_spans WHERE room = ?1 AND after < ?2 AND coalesce(upto >= ?2, 1)"
            " ORDER BY after DESC LIMIT ?3",
            *(aside.room, aside.number, aside.holders),
        )

    def take(self, entry: str, seat: str) -> bool:
        """The seat holds it no more. Says whether it did."""
        if not (aside := self.held(entry, seat)):
            return False
        self._cut_out(aside, seat)
        if aside.holders > 1:
            self._store.run("UPDATE asides SET holders = holders - 1 WHERE entry = ?", entry)
        else:
            self._store.run("DELETE FROM asides WHERE entry = ?", entry)
        return True

    def forget(self, entry: str) -> None:
        if aside := self.get(entry):
            for seat in self.holders(aside):
                self._cut_out(aside, seat)
            self._store.run("DELETE FROM asides WHERE entry = ?", entry)

    def _cut_out(self, aside: Aside, seat: str) -> None:
        store, where, number = self._store, (seat, aside.room), aside.number
        ((after, upto),) = store.rows(
            f"SELECT after, upto {_NEAREST_SPAN.format('?2', '?3')}", *where, number
        )
        store.run("DELETE FROM aside_spans WHERE seat = ? AND room = ? AND after = ?", *where, after)
        for rest in ((after, number - 1), (number, upto)):
            if rest[0] != rest[1]:
                store.run("INSERT INTO aside_spans VALUES (?, ?, ?, ?)", *where, *rest)

    def _asides(self, source: str, *values: object) -> list[Aside]:
        return list(map(Aside._make, self._store.each(f"SELECT asides.* FROM {source}", *values)))
