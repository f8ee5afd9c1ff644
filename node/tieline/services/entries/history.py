"""Reading the past: by room, by thread and by words. None of it marks anything read."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from tieline import durations, limits, pace
from tieline.errors import Invalid, NotFound, TooLarge
from tieline.rules import names, words
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Entries, moment
from tieline.services.entries.views import Views
from tieline.services.seats.rooms import Rooms
from tieline.store import steps
from tieline.store.entries import END, Edge, Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry

# One transaction indexes until it reaches either bound, so that it does not hold up a send.
_INDEX_ENTRIES = 200
_INDEX_BYTES = 16 * 1024
_PIECE = re.compile(r".{1,2000}[^\s。]*", re.DOTALL)  # Of a text, split into terms between two pauses.
_MOST = limits.REPLY_BYTES // limits.ENTRY_OVERHEAD  # Entries in one answer.
_FIRST_STEP, _LAST_STEP = 64, 512  # Entries that are read from one room at once.


@dataclass
class History:
    ctx: Context
    rooms: Rooms
    entries: Entries
    views: Views

    def latest(self, seat: Seat, request: api.HistoryRequest) -> api.Entries:
        """The latest entries, oldest first."""
        edge = self._edge(seat, request.before) if request.before else END
        most, table = min((request.limit or limits.HISTORY) + 1, _FIRST_STEP), self.ctx.tables.entries
        if request.thread:
            start = self.entries.find(seat, request.thread)
            thread = self._thread(start.thread or start.id, edge, most)
            found: Iterable[Filed] = (filed for filed in thread if self.entries.may_read(seat, filed))
        else:
            sources = [partial(table.in_room, room) for room in self._rooms(seat, request.room)]
            if not request.room:
                is_person = seat.name == names.OPERATOR
                sources.append(
                    partial(table.in_room, None) if is_person else partial(table.direct, seat.name)
                )
            found = heapq.merge(*(_paged(source, edge, most) for source in sources), key=_order, reverse=True)
        if request.since:
            since = self._since(seat, request.since)
            found = takewhile(lambda filed: _order(filed) > since, found)
        if request.sender:
            found = self._written_by(request.sender, found)
        return self._answer(seat, found, request.limit)

    def show(self, seat: Seat, request: api.ShowRequest) -> api.Entry:
        view = self.views.entry(seat, self.entries.find(seat, request.id))
        return views.cut_to_part(view, request.part) if request.part else view

    async def search(self, seat: Seat, request: api.SearchRequest) -> api.Entries:
        """The latest entries that hold every word, oldest first."""
        query, rooms = words.query(request.words), self._rooms(seat, request.room)
        await self.index()
        most = min(request.limit or limits.HISTORY, _MOST) + 1

        def find() -> api.Entries:
            found = self.ctx.tables.words.find(query, seat.name, rooms, most, direct_too=not request.room)
            return self._answer(seat, filter(None, map(self.ctx.tables.entries.at, found)), request.limit)

        return await steps.view(self.ctx.store, find)

    async def index(self) -> None:
        """Brings the word index up to date. It trails the entries, so that a send does not pay for it."""
        store, (_, last) = self.ctx.store, self.ctx.tables.entries.span()  # Else writers keep it going.
        while any(filed.seq <= last for filed in self._unindexed(1)):
            await pace.give_way()
            add = await steps.view(store, self._next_terms)
            await pace.give_way()
            await store.write(add)
            await store.move_log()

    def index_again(self, filed: Filed) -> None:
        self.ctx.tables.words.put_back(filed.seq, _terms(filed, self.entries.body(filed)))

    def _edge(self, seat: Seat, before: str) -> Edge:
        """An entry, or else a date or a time, which is the machine's own if it names no zone."""
        try:
            filed = self.entries.find(seat, before)
        except NotFound:
            if "-" not in before:
                raise
            return int(moment(before.strip()) * 1_000_000), ""
        return filed.rank, filed.id

    def _since(self, seat: Seat, typed: str) -> Edge:
        """`1d` could start an id too, but nobody gives so little of one."""
        if not re.fullmatch("[0-9a-f]{4,16}", typed.strip().lower()):
            with suppress(Invalid):
                return int((self.ctx.now() - durations.parse(typed)) * 1_000_000), ""
        return self._edge(seat, typed)

    def _written_by(self, typed: str, found: Iterable[Filed]) -> Iterator[Filed]:
        name = names.parse(typed)
        device = self.entries.directory.device(name.host) if name.host else None
        for count, filed in enumerate(found):
            project, _, seat_id = filed.seat.partition("#")
            if project == name.project and name.id in ("", seat_id) and device in (None, filed.author):
                yield filed
            elif count >= limits.HISTORY_SCAN:
                raise TooLarge(
                    f"--from looks through at most {limits.HISTORY_SCAN:,} entries. Narrow it with --since, "
                    f"or go further back with --before {filed.id}."
                )

    def _thread(self, root: str, edge: Edge, step: int) -> Iterator[Filed]:
        """The latest first, read a step at a time."""
        table, start = self.ctx.tables.entries, edge
        while page := table.in_thread(root, edge, step):
            yield from page
            edge = page[-1].rank, page[-1].id
        if (first := table.get(root)) and (first.rank, first.id) < start:
            yield first

    def _unindexed(self, most: int) -> list[Filed]:
        return self.ctx.tables.entries.after(self.ctx.tables.words.reached(), most)

    def _next_terms(self) -> Callable[[], None]:
        """Gives the write that adds them, unless one was indexed, pruned or erased meanwhile."""
        tables, rows, ids, size = self.ctx.tables, [], [], 0
        for filed in self._unindexed(_INDEX_ENTRIES):
            entry = self.entries.body(filed)
            rows.append((filed.seq, _terms(filed, entry)))
            ids.append(filed.id)
            if (size := size + entry.ByteSize()) >= _INDEX_BYTES:
                break

        def standing() -> tuple[int, int, int]:
            reached = tables.words.reached()
            here = tables.entries.count_between(reached, rows[-1][0] if rows else 0)
            return reached, here, tables.erasures.count_among(ids)

        seen = standing()
        return lambda: tables.words.add(rows if standing() == seen else [])

    def _rooms(self, seat: Seat, typed: str) -> list[str]:
        if typed:
            self.rooms.check_member(seat, room := self.rooms.known(typed))
            return [room]
        if seat.name == names.OPERATOR:
            return self.ctx.tables.rooms.names()
        return self.ctx.tables.rooms.of(seat.place, archived_too=True)

    def _answer(self, seat: Seat, newest_first: Iterable[Filed], limit: int) -> api.Entries:
        result, room, bytes_left = api.Entries(), limits.ANSWER - 400, limits.REPLY_BYTES
        shown: list[api.Entry] = []
        for filed in newest_first:
            result.remaining = 1
            if len(shown) == min(limit or limits.HISTORY, _MOST):
                break
            view = self.views.entry(seat, filed)
            if not limit:
                if len(view.text) > limits.ANSWER or views.size(view) > limits.ANSWER - 400:
                    views.clip(view)
                room -= views.size(view)
            if (bytes_left := bytes_left - view.ByteSize()) < 0 or (room < 0 and shown):
                break
            shown.append(view)
            result.remaining = 0
        for view in reversed(shown):
            result.entries.append(view)
            pace.pause()
        if result.remaining:
            result.notices.append(
                f"There is more before {shown[-1].id}. Raise `limit`, or give history that id as `before`."
            )
        return result


def _order(filed: Filed) -> Edge:
    return filed.rank, filed.id


def _paged(source: Callable[[Edge, int], list[Filed]], edge: Edge, step: int) -> Iterator[Filed]:
    while page := source(edge, step):
        yield from page
        if len(page) < step:
            return
        edge, step = _order(page[-1]), min(step * 2, _LAST_STEP)


def _terms(filed: Filed, entry: Entry) -> str:
    texts = [entry.call.subject, entry.tldr, entry.text, *(file.name for file in entry.attachments)]
    pieces = []
    for piece in _PIECE.finditer("\n".join(texts)):
        pieces.append(words.indexed(filed.id, piece[0]))
        pace.pause()
    return " ".join(pieces)
