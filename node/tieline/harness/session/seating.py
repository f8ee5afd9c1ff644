"""The seat of a harness's session, which stays the same while its session id changes."""

from dataclasses import dataclass, replace

from tieline.errors import Conflict, Invalid
from tieline.harness.session.callers import Caller
from tieline.services.attendance import Attendance
from tieline.services.context import Context
from tieline.store.seats import Seat


@dataclass
class Seating:
    ctx: Context
    attendance: Attendance

    def find(self, caller: Caller) -> Seat | None:
        """The seat that the session has had. It makes none, and brings none back."""
        known = self.ctx.tables.seats.by_session(caller.session.key) if caller.session.key else []
        wanted = f"#{caller.session.seat.casefold()}"
        return min(known, key=lambda seat: (not seat.name.endswith(wanted), seat.named), default=None)

    def take(self, caller: Caller, *, starting: bool = False) -> Seat:
        """A harness's session that finds its named seat held takes an unnamed one, and keeps it."""
        session = caller.session
        if caller.adapter is None:
            return self.attendance.take(session)
        if not session.key:
            raise Invalid(
                f"{caller.adapter.title} did not say which session this is. "
                f"Run `tieline install {caller.adapter.name}` and restart it."
            )
        if not starting and (known := self.find(caller)):
            session = replace(session, project=known.project, seat=known.name.rpartition("#")[2])
        try:
            with self.ctx.store.transaction():
                return self.attendance.take(session)
        except Conflict:
            return self.attendance.take(replace(session, seat=""))

    def current(self, caller: Caller) -> Caller:
        """An MCP server outlives the session id that it started with, so it follows its harness's process."""
        own = self.find(caller)
        if own and own.liveness != "gone" and own.pid == caller.session.pid:
            return caller
        by_process = _under_process_key(caller)
        return by_process if self.find(by_process) else caller

    def carry_over(self, caller: Caller) -> None:
        """After `/clear`, the new session id stands for the seat that the process had."""
        if not self.find(caller) and (seat := self.find(_under_process_key(caller))):
            self.ctx.tables.seats.alias(seat, caller.session.key)

    def bind(self, caller: Caller, seat: Seat) -> None:
        """Lets the process's MCP server and shell, which may know no session id, reach this seat."""
        if caller.process_key and not self._is_bound(caller, seat):
            self.ctx.tables.seats.drop_alias(caller.process_key)
            self.ctx.tables.seats.alias(seat, caller.process_key)
            self.ctx.card_is_stale()

    def _is_bound(self, caller: Caller, seat: Seat) -> bool:
        return any(known.name == seat.name for known in self.ctx.tables.seats.by_session(caller.process_key))


def _under_process_key(caller: Caller) -> Caller:
    return replace(caller, session=replace(caller.session, key=caller.process_key))
