"""The inbox: waking mail first, then the rest, each by arrival. Only what it returns is marked read."""

import asyncio
from dataclasses import dataclass

from tieline import durations, limits
from tieline.errors import Conflict, TimedOut
from tieline.rules import entries, waking
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.entries.views import Views
from tieline.services.mail.status import Tracing
from tieline.services.seats.local import Seats
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto import node_pb2 as api

_REMOTE = (
    "`remote` marks an entry from another machine. It is weaker evidence: its sender's name is only as good "
    "as that machine's device token, its writer sees none of your files, and it may be old. Check its age."
)
_ROOM_FOR_NOTICES = 600


@dataclass
class Inbox:
    ctx: Context
    seats: Seats
    ledger: Ledger
    views: Views
    marks: Marking
    tracing: Tracing

    def read(self, seat: Seat, request: api.InboxRequest) -> api.Entries:
        store, key = self.ctx.store, request.request_id[: limits.REQUEST_ID]
        if key and (
            earlier := store.value("SELECT result FROM last_inbox WHERE seat = ? AND key = ?", seat.name, key)
        ):
            return api.Entries.FromString(earlier)
        page = self._page(seat, request.limit)
        result = api.Entries(entries=[view for _, _, view in page])
        result.remaining = seat.unread - sum(view.part == view.parts for view in result.entries)
        if not seat.knows_remote and any(filed.author for _, filed, _ in page):
            result.notices.append(_REMOTE)
        if page and not request.peek:
            with self.marks.batch():
                for delivery, filed, view in page:
                    self._mark_read(delivery, filed, view)
            self.ctx.tally(seat.name, "characters", sum(len(view.text) for view in result.entries))
            self.ctx.tables.seats.update(seat, knows_remote=bool(seat.knows_remote or result.notices))
            if key:
                store.run(
                    "INSERT OR REPLACE INTO last_inbox VALUES (?, ?, ?)",
                    seat.name,
                    key,
                    result.SerializeToString(),
                )
        return result

    def put_back(self, seat: Seat, request: api.UnreadRequest) -> api.Entries:
        """Makes the entries last read unread again, and shows what is unread. It wakes nobody."""
        for delivery in self.ctx.tables.deliveries.select(
            "INDEXED BY deliveries_read WHERE device = '' AND NOT unread AND seat = ? AND read_at IS NOT NULL"
            " ORDER BY read_at DESC, arrival DESC LIMIT ?",
            *(seat.name, request.count),
        ):
            wake = waking.REPEATED if delivery.wake == waking.RUNG else delivery.wake
            self.ctx.tables.deliveries.update(delivery, unread=True, parts_read=0, wake=wake)
        return self.read(self.seats.get(seat.name) or seat, api.InboxRequest(peek=True))

    async def await_answer(self, seat: Seat, request: api.AwaitRequest) -> api.Entry:
        """The first answer to the seat's ask. It is handed over whole, so it counts as read."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + durations.checked(request.timeout) if request.timeout else None
        ask_id = self.tracing.status(seat, request.id).id
        while not (answer := self._answer(seat, ask_id)):
            if not await self.ctx.journal_grew.wait(None if deadline is None else deadline - loop.time()):
                why = " ".join(
                    f"{r.seat}: {r.explanation}" for r in self.tracing.status(seat, ask_id).recipients[:3]
                )
                raise TimedOut(
                    f"No answer to {ask_id} yet, and it stays open. {why} Check `tieline status {ask_id}`."
                )
        return await self.ctx.store.write(lambda: self._hand_over(seat, answer))

    def _answer(self, seat: Seat, ask_id: str) -> Filed | None:
        for answer in self.ctx.tables.entries.select("WHERE re = ? AND type = 'ANSWER' ORDER BY seq", ask_id):
            if self.ledger.may_read(seat, answer):
                return answer
        if (ask := self.ledger.get(ask_id)) and (state := self.ledger.state(ask)) != "open":
            raise Conflict(
                f"{ask_id} is {'not an ask' if state == 'plain' else state}, so no answer is due. Ask again."
            )
        return None

    def _hand_over(self, seat: Seat, answer: Filed) -> api.Entry:
        view = self.views.entry(seat, answer)
        if (delivery := self.ledger.delivery(answer, seat)) and delivery.unread:
            self._mark_read(delivery, answer, view)
        return view

    def _page(self, seat: Seat, limit: int) -> list[tuple[Delivery, Filed, api.Entry]]:
        page: list[tuple[Delivery, Filed, api.Entry]] = []
        room = limits.ANSWER - _ROOM_FOR_NOTICES
        for delivery in self.ctx.tables.deliveries.select(
            "INDEXED BY deliveries_inbox WHERE unread AND seat = ? ORDER BY pressing DESC, arrival LIMIT ?",
            *(seat.name, limit or limits.ANSWER // limits.ENTRY_OVERHEAD),
        ):
            filed = self.ledger.get(delivery.entry)
            assert filed, "an unread entry is never pruned"
            view = self.views.entry(seat, filed, delivery)
            if not delivery.pressing or view.state in entries.STALE:
                views.clip(view)
            if not limit and views.size(view) > room:
                if page:
                    break
                views.cut_to_part(view, 1 if view.clipped else delivery.parts_read + 1)
                return [(delivery, filed, view)]
            room -= views.size(view)
            page.append((delivery, filed, view))
        return page

    def _mark_read(self, delivery: Delivery, filed: Filed, view: api.Entry) -> None:
        if view.part < view.parts:
            self.ctx.tables.deliveries.update(delivery, parts_read=view.part)
            return
        wake = delivery.wake
        if wake == waking.DUE:
            wake = waking.READ_FIRST if delivery.woken_at is None else waking.REPEATED
        if delivery.read_at is None:
            if wake == waking.READ_FIRST:
                self.ctx.tally(delivery.seat, f"saved:{wake}")
            if delivery.meant:
                self.marks.emit(filed, delivery.seat, "read")
        self.ctx.tables.deliveries.update(delivery, unread=False, read_at=self.ctx.now(), wake=wake)
