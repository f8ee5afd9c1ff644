"""What a run's seat sends. An answer to a task waits for the turn's end, to go with the commits and check."""

from dataclasses import dataclass

from tieline.errors import Forbidden
from tieline.rules import entries, runs
from tieline.services.context import Context
from tieline.services.runs.book import Book
from tieline.store.runs import RunAsk
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event

_HELD = "It goes out with your commits when your turn ends. End your turn now, unless work remains."


@dataclass
class Holding:
    ctx: Context
    book: Book

    def hold(self, seat: Seat, entry: Entry, request: api.SendRequest) -> api.Sent | None:
        """Also marks the entry with how many runs stand behind it."""
        if not (run := self.book.of_seat(seat)):
            return None
        entry.depth = run.depth
        ask = self._answered(run.key, entry)
        if not ask or ask.released or run.type != "REQUEST" or entry.outcome in runs.INTERIM:
            return None
        draft = api.SendRequest(
            text=entry.text, tldr=entry.tldr, outcome=entry.outcome, attach=request.attach
        )
        self.ctx.tables.run_asks.set_draft(ask, draft)
        now = entries.stamp(self.ctx.now())
        return api.Sent(ts=now, sender=seat.name, type=entry.type, parked=True, notices=[_HELD])

    def sent(self, seat: Seat, event: Event) -> None:
        run = self.book.of_seat(seat)
        if not (run and (ask := self._answered(run.key, event.entry))):
            return
        if event.entry.outcome == "blocked":
            self.ctx.tables.run_asks.set_blocked(ask)
        elif event.entry.outcome not in runs.INTERIM:
            self.ctx.tables.run_asks.close(ask, event.entry.outcome or "answered", event.id)
        self.book.stir(run)

    def check_may_fetch(self, seat: Seat) -> None:
        run = self.book.of_seat(seat)
        if run and (run.type == "QUESTION" or self.book.terms(run).read_only):
            raise Forbidden("This run may only read, and a fetch would write to the project's repository.")

    def _answered(self, key: str, entry: Entry) -> RunAsk | None:
        ask = self.ctx.tables.run_asks.get(entry.re, key) if entry.type == "ANSWER" else None
        return ask if ask and ask.outcome is None else None
