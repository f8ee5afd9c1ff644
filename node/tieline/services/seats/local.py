"""Local seats: which session holds which, and whether that session lives."""

import secrets
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tieline import limits
from tieline.errors import Conflict, Forbidden, Invalid, Unauthenticated
from tieline.rules import containers, names
from tieline.services.context import Context
from tieline.services.projects.registry import Projects
from tieline.services.seats import sessions
from tieline.services.seats.rooms import Rooms
from tieline.services.seats.sessions import Session
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat, SessionProcess

S = TypeVar("S", bound=AnySeat)


@dataclass
class Seats:
    ctx: Context
    rooms: Rooms
    projects: Projects
    outdated: set[str] = field(default_factory=set)  # Seats that were observed to differ from their row.

    def get(self, name: str) -> Seat | None:
        return self.ctx.tables.seats.get(name)

    def present(self) -> list[Seat]:
        return [seat for seat in map(self.observed, self.ctx.tables.seats.present()) if not seat.away]

    def operator(self) -> Seat:
        if not (seat := self.get(names.OPERATOR)):
            self.ctx.tables.seats.add(seat := Seat(names.OPERATOR, ""))
        return seat

    def of_job(self, name: str, device: str) -> Seat:
        """It is never present, so no broadcast reaches it and no list shows it. Its holder is the secret."""
        if not (seat := self.get(name := names.job_seat(name, device))):
            seat = Seat(name, names.project_of(name), headless=True, holder=device, away_from=0)
            seat.seen_at = self.ctx.now()
            self.ctx.tables.seats.add(seat)
        return seat

    def by_token(self, token: str) -> Seat:
        if not (seat := self.ctx.tables.seats.by_token(token)):
            raise Unauthenticated("That is not a seat's token. `tieline env` prints yours.")
        return seat

    def observed(self, seat: S) -> S:
        """The seat as its process shows it now. Nothing is written, and silence alone never makes it gone."""
        if not isinstance(seat, Seat) or seat.liveness == "gone" or seat.name == names.OPERATOR:
            return seat
        has_ended = seat.liveness == "live" and not sessions.is_running(seat.pid, seat.pid_start)
        is_silent = self.ctx.now() - seat.seen_at > limits.DORMANT
        is_dormant = is_silent and not seat.away and (has_ended or seat.liveness == "unknown")
        if not (has_ended or is_dormant):
            return seat
        self.outdated.add(seat.name)
        head = self.ctx.tables.journal.head()
        if has_ended and seat.pid_is_session:
            for other in self.processes(seat):
                return replace(
                    seat, pid=other.pid, pid_start=other.start, headless=other.headless, activity="idle"
                )
            return replace(seat, liveness="gone", activity="idle", busy_reason="", away_from=head)
        return replace(seat, liveness="unknown", away_from=head if is_dormant else seat.away_from)

    def processes(self, seat: Seat) -> list[SessionProcess]:
        """Those that run the seat's session now. It may be open in several terminals."""
        own = [SessionProcess(seat.pid, seat.pid_start, seat.headless)] if seat.pid_is_session else []
        known = [] if seat.liveness == "gone" else [*own, *self.ctx.tables.seats.other_processes(seat)]
        return [process for process in known if sessions.is_running(process.pid, process.start)]

    def carry_on_in(self, seat: Seat, processes: list[SessionProcess]) -> None:
        """The session has lost a process, and lives on in these."""
        table, (first, *others) = self.ctx.tables.seats, processes
        table.set_other_processes(seat, others)
        if first.pid != seat.pid:
            table.set_process(seat, first.pid, first.start, is_session=True)
            table.set_present(seat, "live", seat.harness, headless=first.headless)
            table.set_activity(seat, "idle", self.ctx.now())
            self.ctx.card_is_stale(seat.name)

    def find_or_add(self, session: Session) -> Seat:
        table = self.ctx.tables.seats
        project = names.checked(session.project, "project") if session.project else ""
        wanted = names.checked(session.seat, "seat") if session.seat else ""
        if len(session.key) > limits.REQUEST_ID:
            raise Invalid(f"A session id is limited to {limits.REQUEST_ID} characters. Use a shorter one.")
        had = table.by_session(session.key) if session.key else []
        for seat in sorted(had, key=lambda seat: seat.named):
            if project in ("", seat.project) and (not wanted or seat.name.endswith(f"#{wanted}")):
                return seat
        if project:
            found = self.projects.survey(session.cwd)
        else:
            project, found = self.projects.locate(session.cwd)
        folder = found.site.top
        shell = names.CONTAINER_SHELL if containers.of(session.cwd) else names.SHELL
        name = f"{project}#{wanted or (names.seat_id(session.key) if session.key else shell)}"
        if wanted in names.SHELLS and wanted != shell:
            raise Forbidden(f"{name} is kept for plain shells elsewhere. Choose another TIELINE_SEAT.")
        if names.is_job(name):
            raise Forbidden(f"A name like {name} is kept for CI jobs. Choose another TIELINE_SEAT.")
        if known := self.get(name):
            if wanted and not known.named and wanted != shell:
                raise Forbidden(
                    f"{name} is another session's seat, and a seat's id is no credential. Unset TIELINE_SEAT."
                )
            if containers.of(known.folder) != containers.of(session.cwd):
                if containers.of(session.cwd):
                    raise Forbidden(f"{name} is a seat outside this container. Choose another TIELINE_SEAT.")
                table.set_token(known, new_token())
                table.drop_aliases(known)
            if known.folder != folder:
                table.set_folder(known, folder)
                self.projects.note(known, found)
            return known
        table.add(
            seat := Seat(name, project, bool(wanted), folder=folder, token=new_token(), holder=session.key)
        )
        self.projects.note(seat, found)
        if session.key:
            table.alias(seat, session.key)
        for typed in session.rooms or self._default_rooms():
            self.rooms.learn(room := names.checked(typed, "room"))
            self.rooms.join(seat, room)
            table.set_default_room(seat, seat.default_room or room)
        return seat

    def is_holder(self, seat: Seat, key: str) -> bool:
        return key == seat.holder or bool(key and self.ctx.tables.seats.has_alias(seat, key))

    def hand_over(self, seat: Seat, session: Session) -> None:
        """A named seat keeps its inbox and rooms."""
        table = self.ctx.tables.seats
        if seat.holder and seat.liveness == "live":
            raise Conflict(
                f"{seat.name} is held by a live session (process {seat.pid}). "
                "Choose another TIELINE_SEAT, or end that session."
            )
        table.drop_aliases(seat)
        table.set_holder(seat, session.key, session.harness if session.key else "", new_token())
        self.ctx.card_is_stale(seat.name)
        if session.key:
            table.alias(seat, session.key)
            table.start_afresh(seat)

    def occupy(self, seat: Seat, session: Session) -> None:
        table, now = self.ctx.tables.seats, self.ctx.now()
        self._anchor(seat, session)
        headless = seat.headless if session.headless is None else session.headless
        liveness = "live" if seat.pid else "unknown"
        harness = session.harness or seat.harness
        if seat.away or (seat.liveness, seat.harness, seat.headless) != (liveness, harness, headless):
            table.set_present(seat, liveness, harness, headless=headless)
            self.ctx.card_is_stale(seat.name)
        if abs(now - seat.seen_at) > limits.SEEN_STEP:
            table.set_seen(seat, now)

    def _default_rooms(self) -> list[str]:
        """On a guest's machine, seats also start in the rooms that it shares."""
        me = self.ctx.peers.me()
        known = self.ctx.tables.rooms.names() if me.party.is_guest else []
        return [*self.ctx.settings.rooms, *(room for room in known if room in me.rooms)]

    def _anchor(self, seat: Seat, session: Session) -> None:
        """Ties the seat's liveness to a process: the session's own if that is known, else any that runs."""
        table = self.ctx.tables.seats
        if session.pid_is_session:
            if (start := sessions.started(session.pid)) is None:
                raise Forbidden(f"The session's process {session.pid} has ended, so nothing may act for it.")
            if seat.pid != session.pid or seat.liveness == "gone":
                table.set_other_processes(
                    seat, [one for one in self.processes(seat) if one.pid != session.pid]
                )
                self.ctx.card_is_stale(seat.name)
            if (seat.pid, seat.pid_start, seat.pid_is_session) != (session.pid, start, True):
                table.set_process(seat, session.pid, start, is_session=True)
        elif not sessions.is_running(seat.pid, seat.pid_start):
            start = sessions.started(session.pid) if session.pid > 1 else None
            table.set_process(seat, 0 if start is None else session.pid, start or 0, is_session=False)


def new_token() -> str:
    return f"seat_{secrets.token_urlsafe(24)}"
