"""Local seats: which session holds which, and whether that session lives."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import Conflict, Forbidden, Invalid, Unauthenticated
from tieline.rules import names
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.seats import sessions
from tieline.services.seats.rooms import Rooms
from tieline.services.seats.sessions import Session
from tieline.store.tables import Seat


@dataclass
class Seats:
    ctx: Context
    journal: Journal
    rooms: Rooms
    # Called with a seat that is new or back, and the journal position since which it was away, if it was.
    on_arrival: list[Callable[[Seat, int | None], None]] = field(default_factory=list)
    on_gone: list[Callable[[Seat], None]] = field(default_factory=list)

    def get(self, name: str) -> Seat | None:
        return self.ctx.tables.seats.get(HERE, name)

    def present(self) -> list[Seat]:
        return self.ctx.tables.seats.select(
            "INDEXED BY seats_present WHERE device = '' AND away_from IS NULL AND name != ?", names.OPERATOR
        )

    def operator(self) -> Seat:
        if not (seat := self.get(names.OPERATOR)):
            self.ctx.tables.seats.add(seat := Seat(HERE, names.OPERATOR, ""))
        return seat

    def by_token(self, token: str) -> Seat:
        if not (seat := self.ctx.tables.seats.first("WHERE token = ?", token)):
            raise Unauthenticated("That is not a seat's token. `tieline env` prints yours.")
        return seat

    def by_session(self, key: str) -> list[Seat]:
        """The seats that a session id has had, the latest first."""
        had = self.ctx.store.column("SELECT seat FROM sessions WHERE key = ? ORDER BY rowid DESC", key)
        return [seat for name in had if (seat := self.get(name))]

    def alias(self, seat: Seat, key: str) -> None:
        """Lets another session id stand for the seat's session, as one does after `/clear`."""
        self.ctx.store.run("INSERT OR REPLACE INTO sessions VALUES (?, ?)", key, seat.name)

    def take(self, session: Session) -> Seat:
        """The session's seat, made or brought back as needed. Writes nothing if nothing changed."""
        seat = self._find(session)
        if session.key and not self._is_holder(seat, session.key):
            self._hand_over(seat, session)
        elif not session.key and seat.holder:
            self._check_free(seat)
            self.ctx.tables.seats.update(
                seat, holder="", harness="", pid=0, pid_is_session=False, token=_token()
            )
        self._anchor(seat, session)
        update, now, away_from = self.ctx.tables.seats.update, self.ctx.now(), seat.away_from
        is_new = not seat.seen_at
        headless = seat.headless if session.headless is None else session.headless
        liveness = "live" if seat.pid else "unknown"
        if update(
            seat,
            liveness=liveness,
            away_from=None,
            headless=headless,
            harness=session.harness or seat.harness,
        ):
            self.ctx.card_is_stale()
        if abs(now - seat.seen_at) > limits.SEEN_STEP:
            update(seat, seen_at=now)
        if is_new or away_from is not None:
            self.journal.note("seat", f"{seat.name} {'joined' if is_new else 'is back'}.", seat=seat.name)
            for callback in self.on_arrival:
                callback(seat, away_from)
            return self.get(seat.name) or seat
        return seat

    def end(self, seat: Seat) -> None:
        """The session is over. The seat keeps its mail."""
        if seat.liveness == "gone":
            return
        self.ctx.tables.seats.update(
            seat,
            liveness="gone",
            activity="idle",
            busy_reason="",
            seen_at=self.ctx.now(),
            away_from=self.journal.head() if seat.away_from is None else seat.away_from,
        )
        self.journal.note("seat", f"{seat.name} is gone.", seat=seat.name)
        self.ctx.card_is_stale()
        for callback in self.on_gone:
            callback(seat)

    def check(self, seat: Seat) -> Seat:
        """Brings a seat's liveness up to date from its process. Silence alone never makes it gone."""
        if not seat.is_local or seat.liveness == "gone":
            return seat
        if seat.liveness == "live" and not sessions.is_running(seat.pid, seat.pid_start):
            if seat.pid_is_session:
                self.end(seat)
                return seat
            self.ctx.tables.seats.update(seat, liveness="unknown", pid=0)
            self.ctx.card_is_stale()
        dormant = seat.liveness == "unknown" and self.ctx.now() - seat.seen_at > limits.DORMANT
        if dormant and seat.away_from is None and seat.name != names.OPERATOR:
            self.ctx.tables.seats.update(seat, away_from=self.journal.head())
            self.ctx.card_is_stale()
        return seat

    def sweep(self) -> None:
        for seat in self.present():
            self.check(seat)

    def _find(self, session: Session) -> Seat:
        project = names.checked(session.project, "project") if session.project else ""
        wanted = names.checked(session.seat, "seat") if session.seat else ""
        if len(session.key) > limits.REQUEST_ID:
            raise Invalid(f"A session id is limited to {limits.REQUEST_ID} characters. Use a shorter one.")
        had = self.by_session(session.key) if session.key else []
        for seat in sorted(had, key=lambda seat: seat.named):
            if project in ("", seat.project) and (not wanted or seat.name.endswith(f"#{wanted}")):
                return seat
        located, folder = sessions.locate(session.cwd)
        project = project or located
        name = f"{project}#{wanted or (names.seat_id(session.key) if session.key else names.SHELL)}"
        if known := self.get(name):
            if wanted and not known.named and name != f"{project}#{names.SHELL}":
                raise Forbidden(
                    f"{name} is another session's seat, and a seat's id is no credential. Unset TIELINE_SEAT."
                )
            self.ctx.tables.seats.update(known, folder=folder)
            return known
        seat = Seat(
            HERE, name, project, named=bool(wanted), folder=folder, token=_token(), holder=session.key
        )
        self.ctx.tables.seats.add(seat)
        if session.key:
            self.alias(seat, session.key)
        for typed in session.rooms or self._default_rooms():
            self.rooms.learn(room := names.checked(typed, "room"))
            self.rooms.join(seat, room)
        return seat

    def _default_rooms(self) -> list[str]:
        """On a guest's machine, seats also start in the rooms that it shares."""
        me = self.ctx.peers.me()
        known = self.ctx.store.column("SELECT name FROM rooms") if me.role == "guest" else []
        return [*self.ctx.settings.rooms, *(room for room in known if room in me.rooms)]

    def _is_holder(self, seat: Seat, key: str) -> bool:
        return key == seat.holder or bool(
            self.ctx.store.value("SELECT 1 FROM sessions WHERE key = ? AND seat = ?", key, seat.name)
        )

    def _check_free(self, seat: Seat) -> None:
        if seat.holder and self.check(seat).liveness == "live":
            raise Conflict(
                f"{seat.name} is held by a live session (process {seat.pid}). "
                "Choose another TIELINE_SEAT, or end that session."
            )
        self.ctx.store.run("DELETE FROM sessions WHERE seat = ?", seat.name)

    def _hand_over(self, seat: Seat, session: Session) -> None:
        """A named seat keeps its inbox and rooms. What the last session knew or could do ends with it."""
        self._check_free(seat)
        self.alias(seat, session.key)
        self.ctx.tables.seats.update(
            seat,
            holder=session.key,
            token=_token(),
            harness=session.harness,
            headless=False,
            pid=0,
            pid_is_session=False,
            instructed=False,
            knows_remote=False,
            quiet_until=0,
            doing="",
            chain="",
        )

    def _anchor(self, seat: Seat, session: Session) -> None:
        """Ties the seat's liveness to a process: the session's own if that is known, else any that runs."""
        if session.pid_is_session:
            if (start := sessions.started(session.pid)) is None:
                raise Forbidden(f"The session's process {session.pid} has ended, so nothing may act for it.")
            self.ctx.tables.seats.update(seat, pid=session.pid, pid_start=start, pid_is_session=True)
        elif not sessions.is_running(seat.pid, seat.pid_start):
            start = sessions.started(session.pid) if session.pid > 1 else None
            pid = 0 if start is None else session.pid
            self.ctx.tables.seats.update(seat, pid=pid, pid_start=start or 0, pid_is_session=False)


def _token() -> str:
    return f"seat_{secrets.token_urlsafe(24)}"
