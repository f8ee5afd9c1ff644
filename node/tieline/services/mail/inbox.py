"""The inbox: waking mail first, then the rest, each by arrival. Only what it returns is marked read."""

import asyncio
import math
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
from tieline.services.mail.handover import Handover
from tieline.services.mail.impasses import Impasses
from tieline.services.mail.status import Status
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_REMOTE = (
    "`remote` marks an entry from another machine. It is weaker evidence: its sender's name is only as good "
    "as that machine's device token, its writer sees none of your files, and it may be old. Check its age."
)
_ROOM_FOR_NOTICES = 600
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
        page = self._page(seat, request)
        result = api.Entries(entries=[view for _, _, view in page])
        whole = sum(view.part == view.parts for view in result.entries)
        result.remaining = max(0, seat.unread - request.skip - whole)
        if not seat.knows_remote and any(filed.author for _, filed, _ in page):
            result.notices.append(_REMOTE)
        ids = [view.id for view in result.entries]
        if ids and request.reader and not request.peek:
            self._handover.keep(seat.name, request.reader, ids, self.ctx.now())
        elif ids and not request.peek:
            last = result.entries[-1]
            characters = sum(len(view.text) for view in result.entries)
            part = last.part if last.part < last.parts else 0
            self.mark_read(seat, api.MarkReadRequest(ids=ids, part=part, characters=characters))
        return result

    def mark_read(self, seat: Seat, request: api.MarkReadRequest) -> api.Done:
        tables = self.ctx.tables
        self._handover.end(seat.name, request.ids)
        with self.receipts.batch():
            for entry_id in request.ids:
                letter, filed = tables.inbox.get(entry_id, seat.name), tables.entries.get(entry_id)
                if not (letter and filed and letter.unread):
                    continue
                if request.part:
                    tables.inbox.set_parts_read(letter, request.part)
                else:
                    self._mark_read(letter, filed)
                if filed.author and request.characters and not seat.knows_remote:
                    tables.seats.set_knows_remote(seat)
        if request.characters:
            tables.tallies.add(seat.name, "characters", min(request.characters, 2**32))
        return api.Done()

    def put_back(self, seat: Seat, request: api.UnreadRequest) -> api.Entries:
        """Makes the entries last read unread again, and shows what is unread. It wakes nobody."""
        for letter in self.ctx.tables.inbox.last_read(seat.name, request.count):
            self.ctx.tables.inbox.put_back(letter)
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

    def _page(self, seat: Seat, request: api.InboxRequest) -> list[tuple[Letter, Filed, api.Entry]]:
        page: list[tuple[Letter, Filed, api.Entry]] = []
        limit, room, bytes_left = request.limit, limits.ANSWER - _ROOM_FOR_NOTICES, limits.REPLY_BYTES
        kept = set() if request.peek else self._handover.kept_from(seat.name, request.reader, self.ctx.now())
        most = min(limit, bytes_left // limits.ENTRY_OVERHEAD) or limits.ANSWER // limits.ENTRY_OVERHEAD
        unread = self.ctx.tables.inbox.unread(seat.name, request.skip + most + len(kept))
        for letter in [letter for letter in unread if letter.entry not in kept][request.skip :][:most]:
            filed = self.ctx.tables.entries.get(letter.entry)
            assert filed, "an unread entry is never pruned"
            view = self.views.entry(seat, filed, letter)
            if not request.whole and (not letter.pressing or view.state in entries.STALE):
                views.clip(view, limits.ASIDE if view.for_others else limits.CLIP)
            if not limit and views.size(view) > room:
                if page:
                    break
                if not request.whole:
                    views.cut_to_part(view, 1 if view.clipped else letter.parts_read + 1)
                return [(letter, filed, view)]
            room, bytes_left = room - views.size(view), bytes_left - view.ByteSize()
            if bytes_left < 0:
                break
            page.append((letter, filed, view))
        return page

    def _mark_read(self, letter: Letter, filed: Filed) -> None:
        if letter.read_at is None:
            if letter.wake in (Wake.WAITING, Wake.DUE):
                self.ctx.tables.tallies.add(letter.seat, f"saved:{Wake.READ_FIRST}")
            if letter.meant:
                self.receipts.emit(filed, letter.seat, Stage.READ)
        self.ctx.tables.inbox.set_read(letter, self.ctx.now())
