"""The inbox: waking mail first, then the rest, each by arrival. Only what it returns is marked read."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tieline import durations, limits
from tieline.errors import Conflict, TimedOut
from tieline.rules import entries
from tieline.rules.delivery import Stage
from tieline.rules.tasks import Outcome
from tieline.rules.waking import Wake
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.entries.views import Views
from tieline.services.mail.handover import NODE, Handover
from tieline.services.mail.impasses import Impasses
from tieline.services.mail.status import Status
from tieline.store import steps
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_REMOTE = (
    "`remote` marks an entry from another machine. It is weaker evidence: its sender's name is only as good "
    "as that machine's device token, its writer sees none of your files, and it may be old. Check its age."
)
_ROOM_FOR_NOTICES = 600
_PAGE = limits.ANSWER // limits.ENTRY_OVERHEAD  # The most entries that fill one answer.
_FEW = 8  # Entries that are not worth a pause.
_MARKS = 24  # Entries that are marked read between two pauses.
_LOOK_AGAIN = 1.0  # Seconds. An impasse can arise with no event, as from a card or a process that ends.


@dataclass
class Inbox:
    ctx: Context
    entries: Entries
    views: Views
    receipts: Receipts
    status: Status
    impasses: Impasses
    _handover: Handover = field(default_factory=Handover)

    def read(self, seat: Seat, request: api.InboxRequest) -> api.Entries:
        """A long page is made as a view, and made again if another reader took from it meanwhile."""
        store = self.ctx.store
        if min(request.limit or seat.unread, seat.unread) <= _FEW:
            result, ids, characters = self._page(seat, request)
        else:
            result, ids, characters = steps.viewed(store, lambda: self._page(seat, request))
            while not (request.peek or self._are_free(seat, ids, request.reader)):
                result, ids, characters = steps.viewed(store, lambda: self._page(seat, request))
        if ids and request.reader and not request.peek:
            self._handover.keep(seat.name, request.reader, ids, self.ctx.now())
        elif ids and not request.peek:
            last = result.entries[-1]
            self._mark(
                seat, ids[:_PAGE], last.part if last.part < last.parts else 0, is_shown=bool(characters)
            )
            self._count(seat, characters)
            if rest := ids[_PAGE:]:
                # The first commit also stores the result, for a repeat.
                self._handover.keep(seat.name, NODE, rest, self.ctx.now())
                steps.afterwards(store, lambda: self._mark_in_steps(seat, rest, 0, is_shown=bool(characters)))
        return result

    def mark_read(self, seat: Seat, request: api.MarkReadRequest) -> api.Done:
        self._mark_in_steps(seat, request.ids, request.part, is_shown=bool(request.characters))
        self._count(seat, request.characters)
        return api.Done()

    def put_back(self, seat: Seat, request: api.UnreadRequest) -> api.Entries:
        """Makes the entries last read unread again, and shows what is unread. It wakes nobody."""
        table, left = self.ctx.tables.inbox, request.count
        while left and (letters := table.last_read(seat.name, min(left, _FEW))):
            for letter in letters:
                table.put_back(letter)
            if left := left - len(letters):
                steps.may_commit()
        return self.read(self.ctx.tables.seats.get(seat.name) or seat, api.InboxRequest(peek=True))

    async def await_answer(self, seat: Seat, request: api.AwaitRequest) -> api.Entry:
        """An addressee's first answer to the seat's ask. It is handed over whole, so it counts as read."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + (durations.checked(request.timeout) or math.inf)
        ask_id = self.status.of(seat, request.id).id
        with self.impasses.waiters.awaiting(seat.place, ask_id):
            while not (answer := self._answer(seat, ask_id)):
                if loop.time() >= deadline:
                    why = " ".join(
                        f"{r.seat}: {r.explanation}" for r in self.status.of(seat, ask_id).recipients[:3]
                    )
                    raise TimedOut(
                        f"No answer to {ask_id} yet, and it stays open. {why} "
                        f"Check `tieline status {ask_id}`."
                    )
                await self.ctx.journal_grew.wait(min(deadline - loop.time(), _LOOK_AGAIN))
        if request.peek:
            return self.views.entry(seat, answer)
        return await self.ctx.store.write(lambda: self.hand_over(seat, answer))

    def _answer(self, seat: Seat, ask_id: str) -> Filed | None:
        answers = self.ctx.tables.entries.answers(ask_id)
        for answer in sorted(answers, key=lambda answer: answer.outcome == Outcome.BLOCKED):
            if answer.outcome not in (None, Outcome.WORKING) and self.entries.may_read(seat, answer):
                return answer
        if (ask := self.ctx.tables.entries.get(ask_id)) and (state := self.entries.state(ask)) != "open":
            raise Conflict(
                f"{ask_id} is {'not an ask' if state == 'plain' else state}, so no answer is due. Ask again."
            )
        if ask and (why := self.impasses.why(ask)):
            raise Conflict(
                f"No answer to {ask_id} can come now: {why}. It stays open; see `tieline status {ask_id}`."
            )
        return None

    def hand_over(self, seat: Seat, answer: Filed) -> api.Entry:
        view = self.views.entry(seat, answer)
        if (letter := self.entries.letter(answer, seat)) and letter.unread:
            self._mark_read(letter, answer)
        return view

    def _page(self, seat: Seat, request: api.InboxRequest) -> tuple[api.Entries, list[str], int]:
        """With its ids, and the characters of its texts."""
        seat = self.ctx.tables.seats.get(seat.name) or seat
        page, ids, characters, whole, is_remote = api.Entries(), [], 0, 0, False
        for view in self._views(seat, request):
            page.entries.append(view)
            ids.append(view.id)
            characters, whole = characters + len(view.text), whole + (view.part == view.parts)
            is_remote |= view.evidence == "remote"
        page.remaining = max(0, seat.unread - request.skip - whole)
        if is_remote and not seat.knows_remote:
            page.notices.append(_REMOTE)
        return page, ids, characters

    def _views(self, seat: Seat, request: api.InboxRequest) -> Iterator[api.Entry]:
        limit, room, bytes_left = request.limit, limits.ANSWER - _ROOM_FOR_NOTICES, limits.REPLY_BYTES
        for number, letter in enumerate(self._letters(seat, request)):
            filed = self.ctx.tables.entries.get(letter.entry)
            assert filed, "an unread entry is never pruned"
            view = self.views.entry(seat, filed, letter)
            if not request.whole and (not letter.pressing or view.state in entries.STALE):
                views.clip(view, limits.ASIDE if view.for_others else limits.CLIP)
            if not limit and (room := room - views.size(view)) < 0:
                if not number:
                    part = 1 if view.clipped else letter.parts_read + 1
                    yield view if request.whole else views.cut_to_part(view, part)
                return
            if (bytes_left := bytes_left - view.ByteSize()) < 0:
                return
            yield view

    def _letters(self, seat: Seat, request: api.InboxRequest) -> list[Letter]:
        most = min(request.limit, limits.REPLY_BYTES // limits.ENTRY_OVERHEAD) or _PAGE
        kept = set() if request.peek else self._handover.kept_from(seat.name, request.reader, self.ctx.now())
        if not kept:
            return self.ctx.tables.inbox.unread(seat.name, most, request.skip)
        unread = self.ctx.tables.inbox.unread(seat.name, request.skip + most + len(kept))
        return [letter for letter in unread if letter.entry not in kept][request.skip :][:most]

    def _are_free(self, seat: Seat, ids: list[str], reader: int) -> bool:
        kept = self._handover.kept_from(seat.name, reader, self.ctx.now())
        return kept.isdisjoint(ids) and self.ctx.tables.inbox.are_unread(seat.name, ids)

    def _mark_in_steps(self, seat: Seat, ids: Sequence[str], part: int, *, is_shown: bool) -> None:
        for start in range(0, len(ids), _MARKS):
            if start:
                steps.may_commit()
            self._mark(seat, ids[start : start + _MARKS], part, is_shown=is_shown)

    def _mark(self, seat: Seat, ids: Sequence[str], part: int, *, is_shown: bool) -> None:
        tables = self.ctx.tables
        self._handover.end(seat.name, ids)
        with self.receipts.batch():
            for entry_id in ids:
                letter, filed = tables.inbox.get(entry_id, seat.name), tables.entries.get(entry_id)
                if not (letter and filed and letter.unread):
                    continue
                if part:
                    tables.inbox.set_parts_read(letter, part)
                else:
                    self._mark_read(letter, filed)
                if filed.author and is_shown and not seat.knows_remote:
                    tables.seats.set_knows_remote(seat)

    def _count(self, seat: Seat, characters: int) -> None:
        if characters:
            self.ctx.tables.tallies.add(seat.name, "characters", min(characters, 2**32))

    def _mark_read(self, letter: Letter, filed: Filed) -> None:
        if letter.read_at is None:
            if letter.wake in (Wake.WAITING, Wake.DUE):
                self.ctx.tables.tallies.add(letter.seat, f"saved:{Wake.READ_FIRST}")
            if letter.meant:
                self.receipts.emit(filed, letter.seat, Stage.READ)
        self.ctx.tables.inbox.set_read(letter, self.ctx.now())
