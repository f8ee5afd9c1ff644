"""What a send will do, as far as this node knows: whom it wakes, and what its sender should hear."""

from collections import defaultdict
from dataclasses import dataclass, field

from tieline import limits
from tieline.rules import containers, entries, names, tasks, text
from tieline.rules.authority import Power
from tieline.rules.delivery import Outlook
from tieline.rules.names import HERE, Place
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.services.wake.waking import Waking
from tieline.store.remote import AnySeat, RemoteSeat
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry

_NOTICES = {
    "quiet": "Quiet, so not woken: {}. It waits in the inbox.",
    "headless": "Headless, so not woken: {}. It waits in the inbox.",
    "denied": "Not woken, as its machine denies `wake` to this one: {}. It waits in the inbox.",
    "gone": "Gone: {}. The entry is kept in case the session is resumed or its name is taken again.",
    "job": "{} is a CI job. It gets only the text of the answer that it waits for, and no file.",
    "person": "It waits for a person: {}.",
    "held": "Busy, so the wake-up is held until the seat is free: {}.",
    "interrupt": "Busy: {}. It is shown after the current tool call, or else when the turn ends.",
    "no_interrupt": "Busy, and its machine denies `interrupt` to this one, so it is held until free: {}.",
    "deaf": "Nothing is listening that can wake {}: it will be seen only at the next turn.",
    "unknown": "Not known here yet: {}. At the next contact it arrives, or you are told that it cannot.",
    "on_call": "An agent on call takes it: {}. `tieline status` says how it goes.",
    "barred": "This machine may not start an agent in {}. Its owner can allow that: `oncall add --for`.",
    "no_start": "No agent starts in {}, as its machine denies `wake` to this one.",
    "vacant": "No agent of {} is live. The entry waits there for the project's next one.",
}


@dataclass
class Forecast:
    recipients: list[AnySeat] = field(default_factory=list)
    wakes: list[str] = field(default_factory=list)
    queued: bool = False
    stopped: bool = False  # The loop limit kept it from waking someone.
    notices: list[str] = field(default_factory=list)


@dataclass
class Forecasting:
    ctx: Context
    seats: Seats
    directory: Directory
    entries: Entries
    waiters: Waiters
    waking: Waking
    trust: Trust

    def of(self, sender: Seat, entry: Entry) -> Forecast:
        result, groups = Forecast(), defaultdict[str, list[str]](list)
        places = self.entries.addressees(HERE, entry)
        asker = self.entries.asker(HERE, entry)
        addressed: dict[Place, AnySeat] = {}
        for place in [*places, *([asker] if asker else [])]:
            found: list[AnySeat] = (
                [sender] if entries.is_own_work(entry) else self._seats_at(sender, place, entry.room)
            )
            if remark := self._remark_on_call(entry, place, found):
                groups[remark].append(self.directory.name(place))
                if remark == "on_call":
                    result.wakes.append(self.directory.name(place))
                continue
            addressed |= {seat.place: seat for seat in found}
            if not found and place.device and not names.is_project(place.seat):
                groups["unknown"].append(self.directory.name(place))
            agents = [s for s in found if not tasks.is_shell(s.name) or self.waiters.is_wakeable(s)]
            if not (agents if entry.type in entries.ASKS else found) and names.is_project(place.seat):
                groups["vacant"].append(names.written(place.seat, self.directory.host(place.device).name))
        room = [] if places else self.directory.seats_in(entry.room)
        if entry.type in entries.ASKS:
            room = [seat for seat in room if not self.seats.observed(seat).away]
        everyone = {seat.place: seat for seat in room if seat.place != sender.place} | addressed
        result.recipients = list(everyone.values())
        decisions = set()
        for place, seat in everyone.items():
            reason = self.waking.decide(entry, seat, addressed=place in addressed)
            if reason is None and self.trust.is_denied(Power.WAKE, by=seat.device):
                reason = Reason.DENIED
            decisions.add(reason)
            if remark := self._remark(entry, seat, reason):
                groups[remark].append(self.directory.name(place))
            if reason is None and seat.liveness != "gone":
                result.wakes.append(self.directory.name(place))
        result.queued = bool(groups.keys() & {"held", "interrupt", "no_interrupt"})
        result.stopped = Reason.LOOP in decisions
        if not result.wakes and Reason.PERSON not in decisions:
            result.notices.append(_woke_nobody(entry, decisions))
        result.notices += [_NOTICES[remark].format(names.listed(seats)) for remark, seats in groups.items()]
        devices = {place.device for place in (*everyone, *places)} - {HERE}
        result.notices += self._distance(sender, entry, devices)
        if guests := self.directory.guests_in(entry.room):
            result.notices.append(f"A guest's machine can read this: {names.listed(guests)}.")
        if self.directory.host(HERE).joining:
            result.notices.append("This machine's join is still pending, so this entry stays here.")
        if self.directory.host(HERE).unconfirmed:
            result.notices.append(
                "This machine was restored, so this stays here until its user runs `tieline peers --confirm`."
            )
        if len(entry.text) > limits.LONG_TEXT:
            result.notices.append(
                f"This is long ({len(entry.text):,} characters), and every reader pays for it. "
                "Write the decision, not the reasoning."
            )
        if self.ctx.settings.triage != "off" and entries.is_open_to_room(entry) and len(result.wakes) > 1:
            result.notices.append("Triage may wake these seats in waves, which `tieline status` shows.")
        return result

    def _remark_on_call(self, entry: Entry, place: Place, found: list[AnySeat]) -> str | None:
        """Whether an agent starts, or None if the entry is not for an agent on call."""
        project = place.project
        if entry.type not in entries.ASKS or entry.hush or not (place == project or names.is_run(place.seat)):
            return None
        live = (seat for seat in found if seat.liveness == "live" and not seat.headless)
        has_agent = place == project and any(seat.harness or self.waiters.is_wakeable(seat) for seat in live)
        if entry.type == "QUESTION" and has_agent and not entry.new:
            return None
        if not (one := self.ctx.tables.on_call.at(project)):
            return None
        if not one.may_start:
            return "barred"
        return "no_start" if self.trust.is_denied(Power.WAKE, by=place.device) else "on_call"

    def _seats_at(self, sender: Seat, place: Place, room: str) -> list[AnySeat]:
        if place.seat == names.OPERATOR:
            return [] if place == sender.place else [RemoteSeat(place.seat, "", device=place.device)]
        found = [
            self.seats.observed(s) for s in self.directory.seats_at(place, room) if s.place != sender.place
        ]
        return [seat for seat in found if not seat.away or not names.is_project(place.seat)]

    def _remark(self, entry: Entry, seat: AnySeat, reason: Reason | None) -> str | None:
        if seat.liveness == "gone":
            return "gone"
        if names.is_job(seat.name):
            return "job"
        if entry.type == "ANSWER" and entry.re in self.waiters.awaits.get(seat.place, ()):
            return None
        match self.waiters.outlook(seat, reason):
            case Outlook.SPARED:
                return reason if reason in _NOTICES else None
            case Outlook.HELD if self.directory.in_contact(seat.device):
                if entry.interrupt and self.trust.is_denied(Power.INTERRUPT, by=seat.device):
                    return "no_interrupt"
                return "held" if self.waiters.is_held(seat, interrupt=entry.interrupt) else "interrupt"
            case Outlook.DEAF if self.directory.in_contact(seat.device):
                return "deaf"
        return None

    def _distance(self, sender: Seat, entry: Entry, devices: set[str]) -> list[str]:
        contacts = filter(None, map(self.directory.contact, sorted(devices)))
        notices = [
            f"{contact.heard}, and is out of contact. The entry is kept, and goes when it is back."
            for contact in contacts
            if not contact.in_contact
        ]
        if devices and (path := text.local_path(entry.text, containers.inside(sender.folder))):
            notices.append(
                f"The text points at {path}, a path on this machine, and a remote seat sees none of your "
                "files. Quote what matters, or use --attach."
            )
        return notices


def _woke_nobody(entry: Entry, decisions: set[Reason | None]) -> str:
    if Reason.LOOP in decisions:
        return (
            "This woke nobody: the loop limit was reached, as seats kept waking each other with no prompt "
            "from a person. It is delivered. Stop here, and tell your user."
        )
    if Reason.ACKNOWLEDGEMENT in decisions:
        return "This woke nobody: a bare acknowledgement is only delivered. There is no need to send one."
    if not decisions and not entry.to:
        return f"This woke nobody: no other seat is known in the room {entry.room}."
    if decisions == {Reason.BROADCAST}:
        return f"This woke nobody: a broadcast {entry.type} is read at each seat's next turn."
    return "This woke nobody."
