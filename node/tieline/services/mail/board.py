"""What is pending for a seat: its open asks, those that it owes, and what finished lately."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import entries, names, tracing
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.views import Views, clip
from tieline.services.mail.status import Listing, Status
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event


@dataclass
class Boards:
    ctx: Context
    entries: Entries
    views: Views
    status: Status

    def pending(self, seat: Seat, page: int = 1) -> api.Board:
        """Each side is counted whole, and listed a page at a time from its oldest."""
        tables, start = self.ctx.tables, (max(page, 1) - 1) * limits.BOARD
        parked = [event for event in tables.parked.of(seat.name) if event.entry.type in entries.ASKS]
        mine: list[Filed | Event] = [*reversed(self._open(tables.entries.open_asks(seat.name, -1))), *parked]
        owed = self._owed(seat)
        board = api.Board(asks_total=len(mine), owed_total=len(owed))
        board.more = max(len(mine), len(owed)) > start + limits.BOARD
        listing = Listing()
        for trace in self.status.listing(seat, mine[start : start + limits.BOARD], listing):
            board.asks.append(trace)
            board.recipients.extend(trace.recipients)
        board.summary = tracing.totals(listing.states)
        board.owed.extend(clip(self.views.entry(seat, ask)) for ask in owed[start : start + limits.BOARD])
        board.finished.extend(self.status.listing(seat, self.status.outcomes.finished(seat), listing))
        board.notices.extend(listing.notices())
        if len(mine) > len(board.asks):
            board.summary = f"{len(mine):,} open asks. Of those listed: {board.summary or 'none'}"
        if seat.name == names.OPERATOR:
            board.summary = f"{len(owed):,} waiting on you" if owed else "Nothing is waiting on you"
        return board

    def _owed(self, seat: Seat) -> list[Filed]:
        if seat.name == names.OPERATOR:
            return self.entries.for_the_person()
        letters = self.ctx.tables.inbox.owed(seat.name, -1, newest_first=False)
        return self._open([ask for letter in letters if (ask := self.ctx.tables.entries.get(letter.entry))])

    def _open(self, asks: list[Filed]) -> list[Filed]:
        return [ask for ask in asks if self.entries.state(ask) == "open"]
