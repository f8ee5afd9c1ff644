"""Reading the past: by room, by thread and by words. None of it marks anything read."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from tieline import limits
from tieline.errors import Invalid, TooLarge
from tieline.rules import names
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Ledger
from tieline.services.entries.views import Views
from tieline.services.seats.rooms import Rooms
from tieline.store.tables import Filed, Seat
from tieline_proto import node_pb2 as api

_INDEX_STEP = 200  # Entries indexed in one transaction: few enough not to hold up a send.


@dataclass
class History:
    ctx: Context
    rooms: Rooms
    ledger: Ledger
    views: Views

    def latest(self, seat: Seat, request: api.HistoryRequest) -> api.Entries:
        """The latest entries, oldest first."""
        before = self.ledger.find(seat, request.before) if request.before else None
        edge = (before.rank, before.id) if before else (2**63 - 1, "")
        most, table = (request.limit or limits.HISTORY) + 1, self.ctx.tables.entries
        latest = "(rank, id) < (?, ?) ORDER BY rank DESC, id DESC LIMIT ?"
        if request.thread:
            start = self.ledger.find(seat, request.thread)
            root = start.thread or start.id
            found = table.select(f"WHERE (thread = ? OR id = ?) AND {latest}", root, root, *edge, -1)
            return self._answer(seat, (f for f in found if self.ledger.may_read(seat, f)), request.limit)
        streams = [
            table.select(f"WHERE room = ? AND {latest}", room, *edge, most)
            for room in self._rooms(seat, request.room)
        ]
        if not request.room and seat.name == names.OPERATOR:
            streams.append(table.select(f"WHERE room IS NULL AND {latest}", *edge, most))
        elif not request.room:
            streams.append(
                table.select(
                    "JOIN parties ON entry = id WHERE parties.seat = ? AND (parties.rank, entry) < (?, ?)"
                    " ORDER BY parties.rank DESC, entry DESC LIMIT ?",
                    *(seat.name, *edge, most),
                )
            )
        return self._answer(
            seat, heapq.merge(*streams, key=lambda f: (f.rank, f.id), reverse=True), request.limit
        )

    def show(self, seat: Seat, request: api.ShowRequest) -> api.Entry:
        view = self.views.entry(seat, self.ledger.find(seat, request.id))
        return views.cut_to_part(view, request.part) if request.part else view

    async def search(self, seat: Seat, request: api.SearchRequest) -> api.Entries:
        """The latest entries that hold every word, oldest first."""
        query, rooms = match_query(request.words), self._rooms(seat, request.room)
        await self.index()
        found = self.ctx.tables.entries.select(
            "JOIN search ON search.rowid = seq WHERE search MATCH ?1 AND (instr(?2, ' ' || room || ' ')"
            " OR ?3 AND room IS NULL AND (?4 = ?5 OR (?4, entries.rank, id) IN parties))"
            " ORDER BY search.rowid DESC LIMIT ?6",
            *(query, f" {' '.join(rooms)} ", not request.room, seat.name, names.OPERATOR),
            (request.limit or limits.HISTORY) + 1,
        )
        return self._answer(seat, found, request.limit)

    async def index(self) -> None:
        """Brings the word index up to date. It trails the entries, so that a send does not pay for it."""
        last = self.ctx.store.value("SELECT max(seq) FROM entries") or 0  # Else writers keep it going.
        while any(filed.seq <= last for filed in self._unindexed(1)):
            await self.ctx.store.write(self._index_some)

    def _unindexed(self, most: int) -> list[Filed]:
        return self.ctx.tables.entries.select(
            "WHERE seq > ? ORDER BY seq LIMIT ?", self.ctx.store.meta("indexed") or 0, most
        )

    def _index_some(self) -> None:
        bodies = [(filed.seq, self.ledger.body(filed)) for filed in self._unindexed(_INDEX_STEP)]
        self.ctx.store.run_many(
            "INSERT INTO search (rowid, text) VALUES (?, ?)",
            [
                (seq, "\n".join([e.call.subject, e.tldr, e.text, *(f.name for f in e.attachments)]))
                for seq, e in bodies
            ],
        )
        if bodies:
            self.ctx.store.set_meta("indexed", bodies[-1][0])

    def _rooms(self, seat: Seat, typed: str) -> list[str]:
        if typed:
            self.rooms.check_member(seat, room := self.rooms.known(typed))
            return [room]
        if seat.name == names.OPERATOR:
            return self.ctx.store.column("SELECT name FROM rooms")
        return self.ctx.store.column("SELECT room FROM members WHERE device = ? AND seat = ?", *seat.place)

    def _answer(self, seat: Seat, newest_first: Iterable[Filed], limit: int) -> api.Entries:
        found, room = [*islice(newest_first, (limit or limits.HISTORY) + 1)], limits.ANSWER - 400
        shown: list[api.Entry] = []
        for filed in found[: limit or limits.HISTORY]:
            view = self.views.entry(seat, filed)
            if not limit and views.size(view) > limits.ANSWER - 400:
                views.clip(view)
            room -= views.size(view)
            if not limit and room < 0 and shown:
                break
            shown.append(view)
        result = api.Entries(entries=reversed(shown), remaining=int(len(found) > len(shown)))
        if result.remaining:
            result.notices.append(
                f"There is more before {shown[-1].id}. Raise `limit`, or give history that id as `before`."
            )
        return result


def match_query(words: str) -> str:
    """Every word as a quoted phrase, so that none is read as query syntax."""
    typed = words.replace("\0", " ").split()
    if not typed:
        raise Invalid("There is nothing to search for. Give one or more words.")
    if len(typed) > limits.SEARCH_WORDS or len(words) > limits.LONG_TEXT:
        raise TooLarge(
            f"A search is limited to {limits.SEARCH_WORDS} words and {limits.LONG_TEXT:,} characters. "
            "Use fewer."
        )
    return " ".join('"{}"'.format(word.replace('"', '""')) for word in typed)
