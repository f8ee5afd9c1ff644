"""A running session takes a name: it moves to the named seat, with its rooms, focus and unread mail."""

from dataclasses import dataclass

from tieline.errors import Conflict, Invalid
from tieline.rules import names
from tieline.services.attendance import Attendance
from tieline.services.context import Context
from tieline.services.mail.delivery import Delivering
from tieline.services.seats.local import Seats, new_token
from tieline.services.seats.sessions import Session
from tieline.store.seats import Seat


@dataclass
class Naming:
    ctx: Context
    seats: Seats
    attendance: Attendance
    delivering: Delivering

    def rename(self, old: Seat, typed: str) -> Seat:
        wanted, table = names.checked(typed.rpartition("#")[2], "seat"), self.ctx.tables.seats
        if old.name == f"{old.project}#{wanted}":
            return old
        self._check(old, wanted)
        keys, rooms = table.aliases(old), self.seats.rooms.of(old)
        session = Session(
            key=old.holder,
            cwd=old.folder,
            harness=old.harness,
            project=old.project,
            seat=wanted,
            rooms=tuple(rooms),
            pid=old.pid,
            pid_is_session=bool(old.pid_is_session),
            headless=bool(old.headless),
        )
        table.drop_aliases(old)
        new = self.attendance.take(session)
        for key in keys:
            table.alias(new, key)
        for room in rooms:
            self.seats.rooms.join(new, room)
        table.take_over(new, old)
        self.delivering.move(old, new)
        table.set_token(old, new_token())
        self.attendance.end(old)
        return self.seats.get(new.name) or new

    def _check(self, old: Seat, wanted: str) -> None:
        """Other machines know an open ask and a call by the seat's name."""
        tables = self.ctx.tables
        if not old.holder:
            raise Invalid(f"A shell has no session to name. Put TIELINE_SEAT={wanted} before each command.")
        if old.named or names.is_run(old.name):
            raise Conflict(f"This session is {old.name} already, and keeps that name. Start another.")
        if wanted in names.SHELLS or names.is_run(f"#{wanted}") or names.is_job(f"#{wanted}"):
            raise Invalid(f"The name {wanted} is tieline's own. Choose another.")
        other = self.seats.get(f"{old.project}#{wanted}")
        if other and other.holder and self.seats.observed(other).liveness == "live":
            raise Conflict(f"{other.name} is held by a live session. Choose another name.")
        owed = (
            tables.entries.get(letter.entry) for letter in tables.inbox.owed(old.name, -1, newest_first=True)
        )
        is_asked = any(tables.entries.is_addressed_to(ask, names.HERE) for ask in owed if ask)
        has_asked = tables.entries.open_asks(old.name, 1) or tables.parked.of(old.name, 1)
        if is_asked or has_asked or tables.tasks.all_of(old.place) or tables.calls.live(old.place):
            raise Conflict("An open ask or a call, yours or to you, has your present name. End it first.")
