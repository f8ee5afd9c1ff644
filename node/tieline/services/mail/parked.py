"""A seat's budget of waking sends, and the entries that wait for it to refill."""

import math
from dataclasses import dataclass

from tieline import limits
from tieline.errors import NotFound, OverBudget
from tieline.rules import names
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.journal import Journal
from tieline.services.mail.publish import Publishing
from tieline.services.seats.directory import Directory
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.forecast import Forecast
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry, Event


@dataclass
class Parking:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    budgets: Budgets
    publishing: Publishing

    def charge(self, seat: Seat, entry: Entry, forecast: Forecast, *, may_park: bool = False) -> float:
        """Draws on the seat's budget if the entry wakes anyone. Gives the seconds that it must be parked."""
        if forecast.stopped:
            whom = names.listed(self.directory.name(other.place) for other in forecast.recipients)
            self.journal.note(
                "loop", f"The loop limit stopped {seat.name} from waking {whom}.", seat=seat.name
            )
        if not forecast.wakes or seat.name == names.OPERATOR:
            return 0
        ahead = self.ctx.tables.parked.count(seat.name)
        delay = self.budgets.seat_wait(seat.name, ahead) or (1.0 if ahead else 0)
        if not delay:
            self.budgets.spend_seat(seat.name)
        elif not may_park or ahead >= limits.PARKED:
            seconds, step = math.ceil(delay), "or queue it (--queue-if-limited)"
            if entry.call.step:
                step = "or hang up"
            elif may_park:
                step = f"{ahead:,} are parked already, which is the limit"
            raise OverBudget(
                f"You are over your budget of waking sends. Try again in {seconds} s, {step}.", seconds
            )
        return delay

    def park(self, event: Event) -> None:
        self.ctx.tables.parked.add(event)
        seat = event.entry.seat
        self.journal.note(
            "parked", f"{seat} is over its budget, so an entry waits.", seat=seat, entry=event.id
        )

    def find_any(self, seat: Seat, typed: str) -> Filed | Event:
        """The entry that the seat means, filed or still parked. The operator sees everyone's."""
        try:
            return self.entries.find(seat, typed)
        except NotFound:
            found = self.ctx.tables.parked.starting_with(typed.strip().lower())
            if len(own := [event for event in found if seat.name in (event.entry.seat, names.OPERATOR)]) == 1:
                return own[0]
            raise

    def released(self, seat: Seat, typed: str) -> Filed:
        """For an entry that is taken back: if parked it goes out with its withdrawal, and so wakes nobody."""
        found = self.find_any(seat, typed)
        return self.release(found) if isinstance(found, Event) else found

    def make_way(self, seat: Seat, typed: str) -> None:
        """A parked entry that is replaced goes out at once, as a tombstone, so that nobody acts on it."""
        if isinstance(found := self.find_any(seat, typed), Event):
            self.publishing.asks.withdraw(seat, self.release(found))

    def release(self, event: Event) -> Filed:
        self.ctx.tables.parked.remove(event.id)
        return self.publishing.publish(event)

    def sweep(self) -> None:
        """Lets parked entries out, in order. One that has expired wakes nobody, so it goes for free."""
        parked = self.ctx.tables.parked
        for event in parked.expired(self.ctx.now()):
            self.release(event)
        if seats := parked.seats():
            # A clock that steps ahead and back between two sweeps is not seen to have stepped.
            self.ctx.tables.buckets.pull_back(self.ctx.now())
        for seat in seats:
            while not self.budgets.seat_wait(seat) and (first := parked.next_for_budget(seat)):
                self.budgets.spend_seat(seat)
                self.release(first)
