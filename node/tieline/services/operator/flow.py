"""The flow, in order of arrival, a page at a time.

A page reads a bounded stretch of history and says where it stopped. So a filter that matches nothing costs
the node no more, in one request, than one that matches everything.
"""

from dataclasses import dataclass
from itertools import groupby

from tieline.errors import Invalid
from tieline.rules import entries, names, words
from tieline.services.context import Context
from tieline.services.entries.history import History
from tieline.services.operator.rows import Json, Rows
from tieline.services.seats.directory import Directory
from tieline.services.seats.rooms import Rooms
from tieline.store import steps
from tieline.store.flow import Filter, Passed, Walks

PAGE = 40  # Rows and folds.
STRETCH = 10_000  # Journal positions that one page may read.
_FOLD_SEATS = 4


@dataclass(frozen=True)
class Query:
    """Entries between two journal positions, from the newer end unless `forward`."""

    after: int = 0
    before: int = 2**62
    forward: bool = False
    room: str = ""  # "@" stands for direct entries.
    seat: str = ""  # Or a project.
    type: str = ""  # Or CALL.
    words: str = ""
    unfolded: bool = False


@dataclass
class Flow:
    ctx: Context
    directory: Directory
    rooms: Rooms
    history: History
    walks: Walks
    rows: Rows

    async def page(self, query: Query) -> Json:
        """`items` come newest first. They are all that matches from `low` to `high`."""
        if query.words.strip():
            await self.history.index()
        return await steps.view(self.ctx.store, lambda: self._page(query))

    def _page(self, query: Query) -> Json:
        least = max(query.after + 1, self.ctx.tables.entries.span()[0])
        most = min(query.before - 1, self.ctx.tables.journal.head())
        low, high = (
            (least, min(most, least + STRETCH)) if query.forward else (max(least, most - STRETCH), most)
        )
        cursor = self.walks.matching(self._filter(query), low, high, forward=query.forward)
        items: list[Json] = []
        # Each row that does not fold is a group of its own.
        for seq, run in groupby(cursor, lambda row: 0 if row.folds else row.seq):
            if len(items) == PAGE:
                stop = next(run).seq
                low, high = (low, stop - 1) if query.forward else (stop + 1, high)
                break
            items.append(self._row(seq, query.words.strip()) if seq else self._fold(list(run)))
        cursor.close()
        return {
            "items": items[::-1] if query.forward else items,
            "low": low,
            "high": high,
            "more": high < most if query.forward else low > least,
        }

    def again(self, ids: list[str]) -> list[Json]:
        """Rows that the page shows already, as they stand now."""
        return [self.rows.row(filed) for each in ids[:PAGE] if (filed := self.ctx.tables.entries.get(each))]

    def _filter(self, query: Query) -> Filter:
        is_project = query.seat != names.OPERATOR and names.is_name(query.seat)
        return Filter(
            match=words.query(query.words, unfinished=True) if query.words.strip() else "",
            type=query.type if query.type in ("", "CALL") else entries.checked_type(query.type),
            room=None if query.room == "@" else query.room and self.rooms.known(query.room),
            place=self._place(query.seat) if query.seat and not is_project else None,
            project=query.seat if is_project else "",
            unfolded=query.unfolded,
        )

    def _place(self, typed: str) -> names.Place:
        place = self.directory.resolve(typed)[0]
        if names.is_project(place.seat):
            raise Invalid(
                f"{typed.strip()} is a project on one machine. Choose the whole project, or a seat."
            )
        return place

    def _row(self, seq: int, searched: str) -> Json:
        filed = self.ctx.tables.entries.at(seq)
        assert filed
        return self.rows.row(filed, searched=searched)

    def _fold(self, run: list[Passed]) -> Json:
        run.sort(reverse=True)
        writers = list(dict.fromkeys(names.Place(row.author, row.seat) for row in run))
        return {
            "fold": len(run),
            "seq": run[0].seq,
            "low": run[-1].seq,
            "at": run[0].received_at,
            "seats": [self.directory.name(place) for place in writers[:_FOLD_SEATS]],
        }
