"""Seats coming and going, and all that follows from it. Only here is a seat's liveness written."""

from dataclasses import dataclass

from tieline.services.calls.lifecycle import Lifecycle
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.mail.asks import Asks
from tieline.services.mail.delivery import Delivering
from tieline.services.seats.local import Seats
from tieline.services.seats.sessions import Session
from tieline.services.seats.waiters import Waiters
from tieline.store.seats import Seat


@dataclass
class Attendance:
    ctx: Context
    journal: Journal
    seats: Seats
    waiters: Waiters
    delivering: Delivering
    asks: Asks
    calls: Lifecycle

    def take(self, session: Session) -> Seat:
        """The session's seat, made or brought back as needed. Writes nothing if nothing changed."""
        seat = self.seats.find_or_add(session)
        if not self.seats.is_holder(seat, session.key):
            self._refresh(seat)
            self.seats.hand_over(seat, session)
        is_new, away_from = not seat.seen_at, seat.away_from
        self.seats.occupy(seat, session)
        if not is_new and away_from is None:
            return seat
        self.journal.note("seat", f"{seat.name} {'joined' if is_new else 'is back'}.", seat=seat.name)
        self.delivering.welcome(seat, away_from)
        return self.seats.get(seat.name) or seat

    def leave(self, seat: Seat, pid: int) -> None:
        """One process is done with the session. It ends only if no other still runs it."""
        if staying := [process for process in self.seats.processes(seat) if process.pid != pid]:
            self.seats.carry_on_in(seat, staying)
            self.waiters.stir(seat.name)
        else:
            self.end(seat)

    def end(self, seat: Seat) -> None:
        """The session is over. The seat keeps its mail."""
        if seat.liveness == "gone":
            return
        away_from = self.ctx.tables.journal.head() if seat.away_from is None else seat.away_from
        self.ctx.tables.seats.set_gone(seat, self.ctx.now(), away_from)
        self.journal.note("seat", f"{seat.name} is gone.", seat=seat.name)
        self.ctx.card_is_stale(seat.name)
        self.asks.seat_gone(seat)
        self.calls.seat_gone(seat)
        self.waiters.stir(seat.name)

    def catch_up(self) -> None:
        """Stores what has been observed of any seat meanwhile."""
        while self.seats.outdated:
            if seat := self.seats.get(self.seats.outdated.pop()):
                self._refresh(seat)

    def _refresh(self, seat: Seat) -> None:
        observed = self.seats.observed(seat)
        self.seats.outdated.discard(seat.name)
        if observed.liveness == "gone":
            self.end(seat)
        elif observed.pid != seat.pid:
            self.leave(seat, seat.pid)
        elif observed is not seat:
            self.ctx.tables.seats.set_unknown(seat, observed.away_from)
            self.ctx.card_is_stale(seat.name)
