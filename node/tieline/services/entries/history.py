"""Reading the past: by room, by thread and by words. None of it marks anything read."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile

from tieline import durations, limits
from tieline.errors import Invalid, NotFound, TooLarge
from tieline.rules import names, words
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Entries, moment
from tieline.services.entries.views import Views
from tieline.services.seats.rooms import Rooms
from tieline.store.entries import END, Edge, Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry

# One transaction indexes until it reaches either bound, so that it does not hold up a send.
_INDEX_ENTRIES = 200
_INDEX_BYTES = 64 * 1024


@dataclass
class History:
    ctx: Context
    rooms: Rooms
    entries: Entries
    views: Views

    def latest(self, seat: Seat, request: api.HistoryRequest) -> api.Entries:
        """The latest entries, oldest first."""
        edge = self._edge(seat, request.before) if request.before else END
        most, table = (request.limit or limits.HISTORY) + 1, self.ctx.tables.entries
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
        most = (request.limit or limits.HISTORY) + 1
        found = self.ctx.tables.words.find(query, seat.name, rooms, most, direct_too=not request.room)
        return self._answer(seat, filter(None, map(self.ctx.tables.entries.at, found)), request.limit)

    async def index(self) -> None:
        """Brings the word index up to date. It trails the entries, so that a send does not pay for it."""
        _, last = self.ctx.tables.entries.span()  # Else writers keep it going.
        while any(filed.seq <= last for filed in self._unindexed(1)):
            await self.ctx.store.write(self._index_some)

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

    def _index_some(self) -> None:
        rows, size = [], 0
        for filed in self._unindexed(_INDEX_ENTRIES):
            entry = self.entries.body(filed)
            rows.append((filed.seq, _terms(filed, entry)))
            size += entry.ByteSize()
            if size >= _INDEX_BYTES:
                break
        self.ctx.tables.words.add(rows)

    def _rooms(self, seat: Seat, typed: str) -> list[str]:
        if typed:
            self.rooms.check_member(seat, room := self.rooms.known(typed))
            return [room]
        if seat.name == names.OPERATOR:
            return self.ctx.tables.rooms.names()
        return self.ctx.tables.rooms.of(seat.place, archived_too=True)

    def _answer(self, seat: Seat, newest_first: Iterable[Filed], limit: int) -> api.Entries:
        found, room = [*islice(newest_first, (limit or limits.HISTORY) + 1)], limits.ANSWER - 400
        shown: list[api.Entry] = []
        bytes_left = limits.REPLY_BYTES
        for filed in found[: limit or limits.HISTORY]:
            view = self.views.entry(seat, filed)
            if not limit and views.size(view) > limits.ANSWER - 400:
                views.clip(view)
            room, bytes_left = room - views.size(view), bytes_left - view.ByteSize()
            if bytes_left < 0 or (not limit and room < 0 and shown):
                break
            shown.append(view)
        result = api.Entries(entries=reversed(shown), remaining=int(len(found) > len(shown)))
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
        edge, step = _order(page[-1]), step * 2


def _terms(filed: Filed, entry: Entry) -> str:
    texts = [entry.call.subject, entry.tldr, entry.text, *(file.name for file in entry.attachments)]
    return words.indexed(filed.id, "\n".join(texts))
