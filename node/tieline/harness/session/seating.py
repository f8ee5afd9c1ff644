"""The seat of a harness's session, which stays the same while its session id changes."""

from dataclasses import dataclass, replace

from tieline.errors import Conflict, Invalid
from tieline.harness.session.origins import Origin
from tieline.services.attendance import Attendance
from tieline.services.context import Context
from tieline.services.seats import sessions
from tieline.store.seats import Seat


@dataclass
class Seating:
    ctx: Context
    attendance: Attendance

    def find(self, origin: Origin) -> Seat | None:
        """The seat that the session has had. It makes none, and brings none back."""
        known = self.ctx.tables.seats.by_session(origin.session.key) if origin.session.key else []
        wanted = f"#{origin.session.seat.casefold()}"
        return min(known, key=lambda seat: (not seat.name.endswith(wanted), seat.named), default=None)

    def take(self, origin: Origin, *, starting: bool = False) -> Seat:
        """A harness's session that finds its named seat held takes an unnamed one, and keeps it."""
        session = origin.session
        if origin.adapter is None:
            return self.attendance.take(session)
        if not session.key:
            raise Invalid(
                f"{origin.adapter.title} did not say which session this is. "
                f"Run `tieline install {origin.adapter.name}` and restart it."
            )
        if not starting and (known := self.find(origin)):
            session = replace(session, project=known.project, seat=known.name.rpartition("#")[2])
        try:
            with self.ctx.store.transaction():
                return self.attendance.take(session)
        except Conflict:
            return self.attendance.take(replace(session, seat=""))

    def current(self, origin: Origin) -> Origin:
        """An MCP server outlives the session id that it started with, so it follows its harness's process."""
        own = self.find(origin)
        if own and own.liveness != "gone" and own.pid == origin.session.pid:
            return origin
        by_process = _under_process_key(origin)
        return by_process if self.find(by_process) else origin

    def of_shell(self, origin: Origin) -> Origin:
        """Where a subagent's shell has an id that no hook reports, it acts for its harness's process."""
        is_doubtful = origin.adapter and origin.adapter.variables.has_unreported_ids and origin.process_key
        return self.current(origin) if is_doubtful else origin

    def is_in(self, origin: Origin, seat: Seat | None) -> bool:
        """Whether the seat is live, and the origin's process is one that has it."""
        if seat is None or seat.liveness == "gone":
            return False
        if not (origin.session.pid_is_session and seat.pid_is_session):
            return True
        return any(each.pid == origin.session.pid for each in self.attendance.seats.processes(seat))

    def leave(self, origin: Origin) -> None:
        """The end of a conversation that `/clear` left behind does not end the one that came after it."""
        seat, session = self.find(origin), origin.session
        if seat and (origin.process_key or self.ctx.tables.seats.latest_alias(seat) == session.key):
            self.attendance.leave(seat, session.pid if session.pid_is_session else seat.pid)

    def carry_over(self, origin: Origin) -> None:
        """After `/clear`, the new session id stands for the seat that its window had."""
        if not self.find(origin):
            seat = self.find(_under_process_key(origin)) if origin.process_key else self._left_behind(origin)
            is_at_work = seat and seat.activity != "idle"
            if seat and not (is_at_work and origin.adapter and origin.adapter.has_background_sessions):
                self.ctx.tables.seats.alias(seat, origin.session.key)

    def bind(self, origin: Origin, seat: Seat, *, is_in_front: bool) -> None:
        """Lets the process's MCP server and shell, which may know no session id, reach this seat."""
        table = self.ctx.tables.seats
        if origin.process_key and not self._is_bound(origin, seat):
            table.drop_alias(origin.process_key)
            table.alias(seat, origin.process_key)
            self.ctx.card_is_stale(seat.name)
        elif is_in_front and not origin.process_key and table.latest_alias(seat) != origin.session.key:
            table.alias(seat, origin.session.key)

    def _left_behind(self, origin: Origin) -> Seat | None:
        """A process that runs many sessions does not say which was cleared. If that is in doubt, none was."""
        session = origin.session
        if not (origin.adapter and session.pid_is_session):
            return None
        folder = self.attendance.seats.projects.survey(session.cwd).site.top
        had = self.ctx.tables.seats.last_run_by(session.pid, sessions.started(session.pid) or 0, folder)
        if not had or had[0].activity != "idle":
            return None
        windows = origin.adapter.windows(origin.command, folder) or sum(not seat.away for seat in had)
        return had[0] if windows <= 1 else None

    def _is_bound(self, origin: Origin, seat: Seat) -> bool:
        return any(known.name == seat.name for known in self.ctx.tables.seats.by_session(origin.process_key))


def _under_process_key(origin: Origin) -> Origin:
    return replace(origin, session=replace(origin.session, key=origin.process_key))
