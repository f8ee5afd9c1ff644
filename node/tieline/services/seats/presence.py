"""What each seat is doing, as it says or its harness reports, and the list of seats."""

from dataclasses import dataclass

from tieline import durations, limits
from tieline.rules import entries, names, tasks, text
from tieline.rules.authority import Power
from tieline.rules.masking import masked
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.rooms import Rooms
from tieline.services.seats.run_cards import RunCards
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

FOREVER = 1e18


@dataclass
class Presence:
    ctx: Context
    seats: Seats
    rooms: Rooms
    directory: Directory
    waiters: Waiters
    run_cards: RunCards
    trust: Trust

    def set_activity(self, seat: Seat, activity: str) -> None:
        """`idle`, `busy` or `needs_user`. Saying `busy` again puts off its lapse."""
        now = self.ctx.now()
        step = min(limits.SEEN_STEP, self.ctx.settings.busy_lapse / 2)
        if activity != seat.activity or now - seat.activity_at > step:
            self.ctx.tables.seats.set_activity(seat, activity, now)
            self._changed(seat)

    def prompted(self, seat: Seat, prompt: str) -> None:
        """A person typed a prompt, which ends any row of wake-ups. A doorbell is not one."""
        first = next((row for row in prompt[: limits.ANSWER].splitlines() if row.strip()), "")
        doing = text.opening(masked(first[: limits.CLIP]), 120) if self._shows_prompt(seat) else ""
        if self.ctx.tables.seats.set_prompt(seat, doing):
            self._changed(seat)

    def forget_instructions(self, seat: Seat) -> None:
        """The session lost its context, so its next arrival explains everything again."""
        self.ctx.tables.seats.forget_instructions(seat)

    def quiet(self, seat: Seat, request: api.QuietRequest) -> api.Seat:
        until = self.ctx.now() + durations.checked(request.duration) if request.duration else FOREVER
        if self.ctx.tables.seats.set_quiet(seat, 0 if request.off else until):
            self._changed(seat)
        return self.view(seat, seat)

    def busy(self, seat: Seat, request: api.BusyRequest) -> api.Seat:
        reason = text.line(request.reason, "reason") or "do not disturb"
        if self.ctx.tables.seats.set_busy(seat, "" if request.off else reason):
            self._changed(seat)
        return self.view(seat, seat)

    def whoami(self, seat: Seat) -> api.Identity:
        host = self.ctx.peers.me().name
        return api.Identity(
            profile=self.ctx.profile,
            seat=seat.name,
            address=names.written(seat.name, host),
            project=seat.project,
            host=host,
            rooms=self.rooms.of(seat),
            unread=seat.unread,
        )

    def liveness(self, seat: AnySeat) -> str:
        return (
            seat.liveness if seat.liveness == "gone" or self.directory.in_contact(seat.device) else "unknown"
        )

    def activity(self, seat: AnySeat, in_calls: set[Place] | None = None) -> str:
        if seat.activity == "needs_user" or seat.device != HERE:
            return seat.activity
        if seat.place in (self.in_calls() if in_calls is None else in_calls):
            return "in_call"
        return "busy" if seat.busy_reason else seat.activity

    def in_calls(self) -> set[Place]:
        return {end for call in self.ctx.tables.calls.live() for end in call.ends}

    def is_free(self, seat: AnySeat) -> bool:
        """Whether the seat could take up a brief now, as far as is known."""
        return (
            not seat.away
            and self.directory.in_contact(seat.device)
            and not self.trust.is_denied(Power.WAKE, by=seat.device)
            and not (seat.headless or names.is_run(seat.name))
            and seat.quiet_until <= self.ctx.now()
            and self.activity(seat) == "idle"
            and tasks.is_agent(seat.name)
            and not self.task(seat)
            and not self.ctx.tables.tasks.has_halted(
                seat.place, self.ctx.now() - self.ctx.settings.silence_timeout
            )
        )

    def task(self, seat: AnySeat) -> str | None:
        """A card may be older than the entries, so it counts only for a task that never came here."""
        known = self.ctx.tables.tasks.of(seat.place, self.ctx.now())
        if known or isinstance(seat, Seat) or self.ctx.tables.entries.get(seat.task):
            return known
        return seat.task or None

    def as_of(self, seat: AnySeat) -> float:
        if seat.device == HERE:
            return self.ctx.now() if seat.liveness == "live" else seat.seen_at
        return self.directory.host(seat.device).heard_at or seat.seen_at

    def known(self, *, past_too: bool = False) -> list[AnySeat]:
        """The seats that are present, and the named ones that are not."""
        here, remote = self.ctx.tables.seats, self.ctx.tables.remote_seats
        seats: list[AnySeat] = [*map(self.seats.observed, here.present()), *remote.present()]
        seats += [*here.away(unnamed_too=past_too), *remote.away(unnamed_too=past_too)]
        return [seat for seat in seats if past_too or seat.named or not seat.away]

    def agents(self, reader: Seat, request: api.AgentsRequest) -> api.Seats:
        """Leaves out idle shells, and unnamed seats of the past, unless all are asked for."""
        tables = self.ctx.tables
        known = self.known(past_too=request.all)
        shown = [seat for seat in known if request.all or self.directory.is_member(seat.device)]
        shown = [
            seat
            for seat in shown
            if request.all or seat.place == reader.place or not self.is_idle_shell(seat)
        ]
        shown.sort(key=lambda seat: (seat.device != HERE, seat.project, seat.device, seat.name))
        hidden = tables.seats.count() + tables.remote_seats.count() - len(shown)
        if request.idle:
            shown, hidden = [seat for seat in shown if seat.place != reader.place and self.is_free(seat)], 0
        in_calls = self.in_calls()
        on_call = [] if request.idle else self.run_cards.projects()
        return api.Seats(seats=on_call + [self.view(reader, seat, in_calls) for seat in shown], hidden=hidden)

    def view(self, reader: Seat, seat: AnySeat, in_calls: set[Place] | None = None) -> api.Seat:
        as_of = self.as_of(seat)
        return api.Seat(
            seat=self.directory.name(seat.place),
            project=seat.project,
            host=self.directory.host(seat.device).name,
            harness=seat.harness or None,
            branch=(self.seats.projects.branch(seat) if isinstance(seat, Seat) else seat.branch) or None,
            task=self.task(seat),
            liveness=self.liveness(seat),
            activity=self.activity(seat, in_calls),
            wakeable=self.waiters.is_wakeable(seat) and self.directory.in_contact(seat.device),
            quiet=seat.quiet_until > self.ctx.now(),
            headless=bool(seat.headless),
            busy_reason=seat.busy_reason or None,
            focus=seat.focus or self.doing(seat) or None,
            files=seat.files.splitlines(),
            rooms=self.rooms.of(seat),
            unread=seat.unread if isinstance(seat, Seat) else None,
            evidence="local" if seat.device == HERE else "remote",
            as_of=entries.stamp(as_of),
            age_seconds=max(0, int(self.ctx.now() - as_of)),
            you=seat.place == reader.place,
            run=self.run_cards.at(seat.place) if seat.harness else None,
        )

    def doing(self, seat: AnySeat) -> str:
        """The first line of the user's latest prompt."""
        return seat.doing if seat.device or self._shows_prompt(seat) else ""

    def _shows_prompt(self, seat: AnySeat) -> bool:
        return self.ctx.settings.share_prompts and not seat.focus

    def sweep(self) -> None:
        """A turn whose end was never reported does not hold wake-ups for ever. Quiet runs out."""
        now = self.ctx.now()
        for seat in self.ctx.tables.seats.lapsed(now - self.ctx.settings.busy_lapse, now):
            if 0 < seat.quiet_until <= now:
                self.ctx.tables.seats.set_quiet(seat, 0)
                self._changed(seat)
            else:
                self.set_activity(seat, "idle")

    def is_idle_shell(self, seat: AnySeat) -> bool:
        is_at_work = seat.focus or seat.files or self.waiters.is_wakeable(seat)
        return tasks.is_shell(seat.name) and not (
            is_at_work or self.task(seat) or self.activity(seat) != "idle"
        )

    def _changed(self, seat: Seat) -> None:
        self.ctx.card_is_stale(seat.name)
        self.waiters.stir(seat.name)
