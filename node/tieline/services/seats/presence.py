"""What each seat is doing, as it says or its harness reports, and the list of seats."""

from dataclasses import dataclass

from tieline import durations, limits
from tieline.rules import entries, names, text
from tieline.rules.names import Place
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.rooms import Rooms
from tieline.services.wake.waking import Waking
from tieline.store.tables import Seat
from tieline_proto import node_pb2 as api

FOREVER = 1e18


@dataclass
class Presence:
    ctx: Context
    seats: Seats
    rooms: Rooms
    directory: Directory
    waking: Waking

    def set_activity(self, seat: Seat, activity: str) -> None:
        """`idle`, `busy` or `needs_user`. Saying `busy` again puts off its lapse."""
        now = self.ctx.now()
        if activity != seat.activity or now - seat.activity_at > min(
            limits.SEEN_STEP, self.ctx.settings.busy_lapse / 2
        ):
            self._change(seat, activity=activity, activity_at=now)

    def prompted(self, seat: Seat, prompt: str) -> None:
        """A person typed a prompt, which ends any row of wake-ups. A doorbell is not one."""
        first = next((row for row in prompt[: limits.ANSWER].splitlines() if row.strip()), "")
        self._change(
            seat, chain="", doing=text.opening(first, 120) if self.ctx.settings.share_prompts else ""
        )

    def forget_instructions(self, seat: Seat) -> None:
        """The session lost its context, so its next arrival explains everything again."""
        self.ctx.tables.seats.update(seat, instructed=False, knows_remote=False)

    def quiet(self, seat: Seat, request: api.QuietRequest) -> api.Seat:
        until = self.ctx.now() + durations.checked(request.duration) if request.duration else FOREVER
        self._change(seat, quiet_until=0 if request.off else until)
        return self.view(seat, seat)

    def busy(self, seat: Seat, request: api.BusyRequest) -> api.Seat:
        reason = text.line(request.reason, "reason") or "do not disturb"
        self._change(seat, busy_reason="" if request.off else reason)
        return self.view(seat, seat)

    def whoami(self, seat: Seat) -> api.Identity:
        host = self.ctx.peers.me().name
        return api.Identity(
            seat=seat.name,
            address=names.written(seat.name, host),
            project=seat.project,
            host=host,
            rooms=self.rooms.of(seat),
            unread=seat.unread,
        )

    def liveness(self, seat: Seat) -> str:
        return (
            seat.liveness if seat.liveness == "gone" or self.directory.in_contact(seat.device) else "unknown"
        )

    def activity(self, seat: Seat, in_calls: set[Place] | None = None) -> str:
        if seat.activity == "needs_user" or not seat.is_local:
            return seat.activity
        if seat.place in (self.in_calls() if in_calls is None else in_calls):
            return "in_call"
        return "busy" if seat.busy_reason else seat.activity

    def in_calls(self) -> set[Place]:
        return {end for call in self.ctx.tables.calls.select("WHERE state != 'ended'") for end in call.ends}

    def is_free(self, seat: Seat) -> bool:
        """Whether the seat could take up a brief now, as far as is known."""
        return (
            seat.away_from is None
            and self.directory.in_contact(seat.device)
            and not seat.headless
            and seat.quiet_until <= self.ctx.now()
            and self.activity(seat) == "idle"
        )

    def as_of(self, seat: Seat) -> float:
        if seat.is_local:
            return self.ctx.now() if seat.liveness == "live" else seat.seen_at
        return self.directory.host(seat.device).heard_at or seat.seen_at

    def agents(self, reader: Seat, request: api.AgentsRequest) -> api.Seats:
        """Leaves out the seats of the past, but for named ones, unless all are asked for."""
        self.seats.sweep()
        table = self.ctx.tables.seats
        known = table.select("INDEXED BY seats_present WHERE away_from IS NULL")
        known += table.select("WHERE named IN (1, ?) AND away_from IS NOT NULL", not request.all)
        listed = [seat for seat in known if seat.name != names.OPERATOR]
        shown = [seat for seat in listed if request.all or self.directory.is_member(seat.device)]
        shown.sort(key=lambda seat: (not seat.is_local, seat.project, seat.device, seat.name))
        hidden = self.ctx.store.value("SELECT count(*) FROM seats") - (len(known) - len(listed)) - len(shown)
        if request.idle:
            shown, hidden = [seat for seat in shown if seat.place != reader.place and self.is_free(seat)], 0
        in_calls = self.in_calls()
        return api.Seats(seats=[self.view(reader, seat, in_calls) for seat in shown], hidden=hidden)

    def view(self, reader: Seat, seat: Seat, in_calls: set[Place] | None = None) -> api.Seat:
        as_of = self.as_of(seat)
        return api.Seat(
            seat=self.directory.name(seat.place),
            project=seat.project,
            host=self.directory.host(seat.device).name,
            harness=seat.harness or None,
            liveness=self.liveness(seat),
            activity=self.activity(seat, in_calls),
            wakeable=self.waking.is_wakeable(seat) and self.directory.in_contact(seat.device),
            quiet=seat.quiet_until > self.ctx.now(),
            headless=bool(seat.headless),
            busy_reason=seat.busy_reason or None,
            focus=seat.focus or self.doing(seat) or None,
            files=seat.files.splitlines(),
            rooms=self.rooms.of(seat),
            unread=seat.unread if seat.is_local else None,
            evidence="local" if seat.is_local else "remote",
            as_of=entries.stamp(as_of),
            age_seconds=max(0, int(self.ctx.now() - as_of)),
            you=seat.place == reader.place,
        )

    def doing(self, seat: Seat) -> str:
        return seat.doing if self.ctx.settings.share_prompts or not seat.is_local else ""

    def sweep(self) -> None:
        """A turn whose end was never reported does not hold wake-ups for ever. Quiet runs out."""
        now = self.ctx.now()
        for seat in self.ctx.tables.seats.select(
            "INDEXED BY seats_present WHERE device = '' AND away_from IS NULL"
            " AND (activity = 'busy' AND activity_at <= ? OR quiet_until BETWEEN 1 AND ?)",
            *(now - self.ctx.settings.busy_lapse, now),
        ):
            if 0 < seat.quiet_until <= now:
                self._change(seat, quiet_until=0)
            else:
                self.set_activity(seat, "idle")

    def _change(self, seat: Seat, **changes: object) -> None:
        if self.ctx.tables.seats.update(seat, **changes):
            self.ctx.card_is_stale()
            self.waking.stir(seat.name)
