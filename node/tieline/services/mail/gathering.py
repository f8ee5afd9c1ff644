"""Waiting for several asks at once. Their answers wake the seat together, when the last is in."""

import asyncio
from dataclasses import dataclass

from tieline import durations, limits, pace
from tieline.errors import Forbidden, Invalid, TimedOut, TooLarge
from tieline.rules import entries
from tieline.rules.tasks import Outcome
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Entries
from tieline.services.mail.answers import Answers
from tieline.services.mail.inbox import Inbox
from tieline.services.mail.outcomes import tally
from tieline.services.mail.parked import Parking
from tieline.services.mail.status import Listing, Status
from tieline.store import steps
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event

_LOOK_AGAIN = 2.0  # Seconds. An ask can expire with no event.
_UNREAD = 500  # Unread entries that are looked through for news of the asks.


@dataclass
class Gathering:
    ctx: Context
    entries: Entries
    answers: Answers
    parking: Parking
    status: Status
    inbox: Inbox

    async def gather(self, seat: Seat, request: api.GatherRequest) -> api.Gathered:
        """Ends early if an ask needs its sender: it is blocked or has stalled, or its worker asks back."""
        loop, store = asyncio.get_running_loop(), self.ctx.store
        deadline = loop.time() + (durations.checked(request.timeout) or limits.LONGEST_DURATION)
        asks = await store.write(lambda: self.begin(seat, list(request.ids)))
        while not request.later:
            head = self.ctx.tables.journal.head()
            if not await steps.view(store, lambda: self._must_wait(seat, asks)):
                break
            if (left := deadline - loop.time()) <= 0:
                summary = await steps.view(store, lambda: self._traced(seat, asks).summary)
                raise TimedOut(f"Not all are in yet: {summary}. You are woken once, when they are.")
            if self.ctx.tables.journal.head() == head:
                await self.ctx.journal_grew.wait(min(left, _LOOK_AGAIN))
            await pace.give_way()
        return await steps.write(store, lambda: self.hand_over(seat, asks, peek=request.peek))

    def begin(self, seat: Seat, typed: list[str]) -> list[str]:
        if len(typed) > limits.PARKED:
            raise TooLarge(f"A wait is limited to {limits.PARKED:,} asks. Wait for some of them first.")
        asks = list(dict.fromkeys([self._own_ask(seat, each) for each in typed] or self._outstanding(seat)))
        if still_open := self._still_open(asks):
            self.ctx.tables.gathers.add(seat.name, [*asks, *still_open])
        # An ask that nobody answers must stall, or it would hold back the other answers for ever.
        for ask in filter(None, map(self.ctx.tables.entries.get, still_open)):
            if ask.stalls_at is None:
                self.ctx.tables.entries.set_stalls_at(ask, self.ctx.now() + self.ctx.settings.silence_timeout)
        return asks

    def hand_over(self, seat: Seat, asks: list[str], *, peek: bool) -> api.Gathered:
        result, shown = steps.viewed(self.ctx.store, lambda: self._gathered(seat, asks))
        for filed in () if peek else shown:
            if (letter := self.entries.letter(filed, seat)) and letter.unread:
                self.inbox.hand_over(seat, filed)
        return result

    def _must_wait(self, seat: Seat, asks: list[str]) -> bool:
        waiting = self._still_open(asks)
        return bool(waiting) and not self._news(seat, waiting)

    def _traced(self, seat: Seat, asks: list[str]) -> api.Gathered:
        result, listing = api.Gathered(), Listing()
        found = (self.parking.find_any(seat, ask) for ask in dict.fromkeys(map(self._current, asks)))
        result.asks.extend(self.status.listing(seat, found, listing))
        result.summary = tally(result.asks) or "You have no open ask"
        result.notices.extend(listing.notices())
        return result

    def _gathered(self, seat: Seat, asks: list[str]) -> tuple[api.Gathered, list[Filed]]:
        """With the entries that it shows whole."""
        asks, shown = list(dict.fromkeys(map(self._current, asks))), []
        waiting, room = self._still_open(asks), limits.ANSWER - limits.ENTRY_OVERHEAD * len(asks)
        latest = [answer for ask in asks for answer in self.answers.latest(ask).values()]
        results = [answer for answer in latest if answer.outcome != Outcome.WORKING]
        result = self._traced(seat, asks)
        result.open = len(waiting)
        for filed in {filed.id: filed for filed in [*self._news(seat, waiting), *results]}.values():
            view = self.inbox.views.entry(seat, filed)
            if views.size(view) > room and len(view.text) > limits.ASIDE:
                views.clip(view, limits.ASIDE)  # It stays unread.
            else:
                shown.append(filed)
            room -= views.size(view)
            result.answers.append(view)
        if waiting:
            result.notices.append(
                "You are woken once, when the last is answered, or sooner if one needs you."
            )
        return result, shown

    def _own_ask(self, seat: Seat, typed: str) -> str:
        found = self.parking.find_any(seat, typed)
        author, entry = ("", found.entry) if isinstance(found, Event) else (found.author, found)
        if (author, entry.seat) != seat.place:
            raise Forbidden(
                f"{found.id} is not yours, so its answer will not come to you. Name your own asks."
            )
        if entry.type not in entries.ASKS:
            raise Invalid(f"{found.id} is not an ask, so no answer is due. Name a QUESTION or REQUEST.")
        return found.id

    def _outstanding(self, seat: Seat) -> list[str]:
        """The seat's open and queued asks, and those whose answer it has not read."""
        tables = self.ctx.tables
        answered = (tables.entries.get(filed.re) for filed in self._unread(seat) if filed.outcome is not None)
        filed = [ask for ask in answered if ask and ask.sender == seat.place]
        filed += [ask for ask in tables.entries.open_asks(seat.name, limits.PARKED) if ask.kind == "message"]
        parked = [event.id for event in tables.parked.of(seat.name) if event.entry.type in entries.ASKS]
        return [ask.id for ask in sorted(filed, key=lambda ask: ask.seq)] + parked

    def _current(self, ask_id: str) -> str:
        """An ask that was handed on is followed to its successor."""
        while (ask := self.ctx.tables.entries.get(ask_id)) and ask.replaced_by:
            ask_id = ask.replaced_by
        return ask_id

    def _still_open(self, asks: list[str]) -> list[str]:
        found = ((ask, self.ctx.tables.entries.get(ask)) for ask in map(self._current, asks))
        parked = self.ctx.tables.parked.holds
        return [
            ask for ask, filed in found if (self.entries.state(filed) == "open" if filed else parked(ask))
        ]

    def _unread(self, seat: Seat) -> list[Filed]:
        letters = self.ctx.tables.inbox.unread(seat.name, _UNREAD)
        found = (self.ctx.tables.entries.get(letter.entry) for letter in letters if letter.pressing)
        return list(filter(None, found))

    def _news(self, seat: Seat, waiting: list[str]) -> list[Filed]:
        return [
            filed
            for filed in self._unread(seat)
            if filed.re in waiting or filed.thread in waiting
            if filed.kind == "notice" or filed.outcome == Outcome.BLOCKED or filed.state == "open"
        ]
