"""The flow, in order of arrival, a page at a time.

A page reads a bounded stretch of history and says where it stopped. So a filter that matches nothing costs
the node no more, in one request, than one that matches everything.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tieline.errors import Invalid
from tieline.rules import entries, names
from tieline.services.core import Core
from tieline.services.entries.history import match_query
from tieline.services.operator.rows import Json, Rows
from tieline_proto.events_pb2 import Address

PAGE = 40  # Rows and folds.
STRETCH = 10_000  # Journal positions that one page may read.
_FOLD_SEATS = 4

# A reply is as routine as the exchange that it belongs to. The operator's own part never is.
_FOLDS = """
(e.routine OR e.thread IS NOT NULL AND (SELECT routine FROM entries WHERE id = e.thread) IS 1)
AND e.seat != 'operator' AND NOT (e.type IN ('QUESTION', 'REQUEST')
  AND EXISTS (SELECT 1 FROM deliveries WHERE entry = e.id AND +seat = 'operator'))
"""
# Until a remote seat's machine has sent a mark, only the entry's own bytes show that it is addressed.
_CONCERNS = """
(e.author = :device AND e.seat = :seat OR EXISTS (SELECT 1 FROM deliveries
  WHERE entry = e.id AND device = :device AND seat = :seat AND meant AND +wake != 'broadcast')
OR :device != '' AND e.author = '' AND (SELECT instr(body, :address) FROM journal WHERE seq = e.seq))
"""


@dataclass(frozen=True)
class Query:
    """Entries between two journal positions, from the newer end unless `forward`."""

    after: int = 0
    before: int = 2**62
    forward: bool = False
    room: str = ""  # "@" stands for direct entries.
    seat: str = ""
    type: str = ""  # Or CALL.
    words: str = ""
    unfolded: bool = False


@dataclass
class Flow:
    core: Core
    rows: Rows

    async def page(self, query: Query) -> Json:
        """`items` come newest first. They are all that matches from `low` to `high`."""
        if query.words.strip():
            await self.core.history.index()
        store = self.core.ctx.store
        least = max(query.after + 1, store.value("SELECT min(seq) FROM entries") or 0)
        most = min(query.before - 1, self.core.journal.head())
        low, high = (
            (least, min(most, least + STRETCH)) if query.forward else (max(least, most - STRETCH), most)
        )
        sql, values = self._select(query)
        cursor = store.connection.execute(sql, values | {"low": low, "high": high})
        items: list[Json] = []
        # Each row that does not fold is a group of its own.
        for seq, run in groupby(cursor, lambda row: 0 if row[1] else row[0]):
            if len(items) == PAGE:
                stop = next(run)[0]
                low, high = (low, stop - 1) if query.forward else (stop + 1, high)
                break
            items.append(self._row(seq) if seq else self._fold(list(run)))
        cursor.close()
        return {
            "items": items[::-1] if query.forward else items,
            "low": low,
            "high": high,
            "more": high < most if query.forward else low > least,
        }

    def again(self, ids: list[str]) -> list[Json]:
        """Rows that the page shows already, as they stand now."""
        return [self.rows.row(filed) for each in ids[:PAGE] if (filed := self.core.ledger.get(each))]

    def _select(self, query: Query) -> tuple[str, dict[str, Any]]:
        source, key = "entries e NOT INDEXED", "e.seq"
        tests, values = [], dict[str, Any]()
        if searching := bool(query.words.strip()):
            source, key = "search CROSS JOIN entries e ON e.seq = search.rowid", "search.rowid"
            tests.append("search MATCH :words")
            values["words"] = match_query(query.words) + "*"
        if query.type == "CALL":
            tests.append("e.kind NOT IN ('message', 'notice')")
        elif query.type:
            tests.append("e.type = :type AND e.kind = 'message'")
            values["type"] = entries.checked_type(query.type)
        if not searching:
            # A call is one row, which opens into its transcript.
            tests.append("e.kind IN ('message', 'notice', 'ring', 'voicemail')")
        if query.room:
            tests.append("e.room IS :room")
            values["room"] = None if query.room == "@" else self.core.rooms.known(query.room)
        if query.seat:
            device, seat = self._place(query.seat)
            tests.append(_CONCERNS)
            address = Address(device=device, seat=seat).SerializeToString()
            values |= {"device": device, "seat": seat, "address": address}
        return (
            f"SELECT e.seq, {'0' if searching or query.unfolded else _FOLDS}, e.author, e.seat, e.received_at"
            f" FROM {source} WHERE {key} BETWEEN :low AND :high AND {' AND '.join(tests)}"
            f" ORDER BY {key} {'ASC' if query.forward else 'DESC'}",
            values,
        )

    def _place(self, typed: str) -> names.Place:
        place = self.core.directory.resolve(typed)[0]
        if names.is_project(place.seat):
            raise Invalid(f"{typed.strip()} is a project. Choose one of its seats.")
        return place

    def _row(self, seq: int) -> Json:
        return self.rows.row(self.core.ctx.tables.entries.select("WHERE seq = ?", seq)[0])

    def _fold(self, run: list[Any]) -> Json:
        run.sort(reverse=True)
        writers = list(dict.fromkeys(names.Place(author, seat) for _, _, author, seat, _ in run))
        return {
            "fold": len(run),
            "seq": run[0][0],
            "low": run[-1][0],
            "at": run[0][4],
            "seats": [self.core.directory.name(place) for place in writers[:_FOLD_SEATS]],
        }
