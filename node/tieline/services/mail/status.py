"""Where an entry is, for each recipient, and what its silence means."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from tieline import pace
from tieline.rules import delivery as stages
from tieline.rules import entries, names, runs, tracing
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE
from tieline.rules.tasks import is_shell
from tieline.rules.waking import INTERRUPT_DENIED, Wake
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.erasing import Erasing
from tieline.services.entries.index import Entries
from tieline.services.entries.views import Views, clip, commits_of
from tieline.services.journal import MAIL
from tieline.services.mail.outcomes import Outcomes
from tieline.services.mail.parked import Parking
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.run_cards import RunCards
from tieline.services.seats.waiters import Waiters
from tieline.store.entries import Filed
from tieline.store.receipts import AnyDelivery, Receipt
from tieline.store.remote import RemoteSeat
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event

_BOARD_RECIPIENTS = 2_000  # That `pending` or a wait for several asks lists in full.
RECIPIENTS = 40  # That it lists of each ask past those, and that `status` puts in words.

_STEPS = {
    Stage.ANSWERED: "Answered.",
    Stage.WORKING: "It has taken this up.",
    Stage.READ: "Read.",
    Stage.WOKEN: "Woken, and has not read it yet.",
}


@dataclass
class Listing:
    """What the traces in one answer have come to so far."""

    room: int = _BOARD_RECIPIENTS
    states: list[str] = field(default_factory=list)  # Of every recipient, listed or not.
    cut: list[str] = field(default_factory=list)

    def notices(self) -> list[str]:
        step = "`tieline status ID --json` lists them all."
        listed = f"Only {RECIPIENTS} recipients are listed for {names.listed(self.cut, 3)}. {step}"
        return [listed] if self.cut else []


@dataclass
class Status:
    ctx: Context
    seats: Seats
    directory: Directory
    entries: Entries
    views: Views
    attachments: Attachments
    waiters: Waiters
    parking: Parking
    erasing: Erasing
    run_cards: RunCards
    outcomes: Outcomes

    def of(self, seat: Seat, typed: str) -> api.Trace:
        found = self.parking.find_any(seat, typed)
        return self.parked(found) if isinstance(found, Event) else self.trace(seat, found)

    def trace(self, reader: Seat, filed: Filed) -> api.Trace:
        return self._trace(reader, filed, sys.maxsize)[0]

    def listing(self, reader: Seat, asks: Iterable[Filed | Event], into: Listing) -> Iterator[api.Trace]:
        """Several traces for one answer, which is bounded."""
        for ask in asks:
            if isinstance(ask, Event):
                trace = self.parked(ask)
                states = [each.state for each in trace.recipients]
            else:
                trace, states = self._trace(reader, ask, max(into.room, RECIPIENTS))
            into.states += states
            into.room -= len(trace.recipients)
            into.cut += [trace.id] * (len(states) > len(trace.recipients))
            yield trace

    def _trace(self, reader: Seat, filed: Filed, most: int) -> tuple[api.Trace, list[str]]:
        """With every recipient's outcome or state. Of over `most` it lists a few, those at work first."""
        entry, state = self.entries.body(filed), self.entries.state(filed)
        known = self.entries.deliveries(filed.id)
        every = [*known, *self._unheard(filed, entry, known)]
        meant = _shown([delivery for delivery in every if delivery.meant])
        if len(meant) > most:
            meant.sort(key=lambda each: (not each.answered_at, not each.working_at))
            most = RECIPIENTS
        trace = api.Trace(
            erasure=self.erasing.report(filed),
            id=filed.id,
            state=state,
            entry=clip(self.views.entry(reader, filed)),
        )
        confirmed = cache(partial(self.attachments.confirmed, filed.id, entry))
        ends, states = self.outcomes.of(filed, state), []
        for number, delivery in enumerate(meant):
            pace.pause()
            furthest = delivery.furthest()
            if number < most or entry.to or not furthest:
                recipient = self._recipient(filed, entry, state, delivery)
            else:
                recipient = api.Recipient(state=stages.overtaken(furthest, state) or furthest)
            ends.add(recipient, delivery)
            states.append(recipient.outcome or recipient.state)
            if number < most:
                recipient.file_bytes = 0 if filed.author else confirmed(delivery.device)
                trace.recipients.append(recipient)
        ends.sum_up(trace)
        return trace, states

    def _unheard(self, filed: Filed, entry: Entry, known: list[AnyDelivery]) -> list[Receipt]:
        """The remote recipients that have sent no mark."""
        if filed.is_history and not filed.author:
            return []  # A restore brought it back, and what became of it was pruned.
        places = self.entries.addressees(filed.author, entry)
        if not entry.to and not filed.author:
            places = [seat.place for seat in self.ctx.tables.remote_seats.in_room(entry.room)]
            devices = {place.device for place in places}
            # A machine that has the entry and marked nothing had no seat in the room then.
            awaited = {
                device
                for device in devices
                if self.directory.shares(device, entry.room) and self._progress(filed, device) != "delivered"
            }
            places = [place for place in places if place.device in awaited]
        if not (places := [place for place in places if place.device != HERE]):
            return []
        marked = {d.place for d in known} | {d.place.project for d in known}
        unheard = []
        for place in places:
            if place not in marked:
                seats = [seat.place for seat in self.directory.seats_at(place, filed.room)] or [place]
                unheard += [Receipt(filed.id, seat.seat, device=seat.device) for seat in seats]
        return unheard

    def _progress(self, filed: Filed, device: str) -> Stage:
        """Only an entry's own machine knows how far it has come."""
        return Stage.UNSENT if filed.author else Stage(self.ctx.peers.progress(device, MAIL, filed.seq))

    def _recipient(
        self, filed: Filed, entry: Entry, entry_state: str, delivery: AnyDelivery
    ) -> api.Recipient:
        state, sentence = self._explain(filed, delivery)
        run = self.run_cards.at(delivery.place) if entry.to and entry.type in entries.ASKS else None
        told = runs.as_seen(filed.id, delivery, run, is_remote=bool(delivery.device))
        if entry_state == "open" and told:
            state, sentence = told[0], tracing.as_known(told[1], self.directory.contact(delivery.device))
        if stale := stages.overtaken(state, entry_state):
            seen = "had read it" if delivery.read_at else "had not read it, as far as is known"
            state, sentence = stale, f"It is {entry_state}, so it wakes nobody. The seat {seen}."
        elif entry_state == "open" and state is Stage.READ:
            sentence = sentence.replace("Read.", "Read, and not answered yet.")
        if delivery.wave:
            sentence = f"Wave {delivery.wave}. {sentence}"
        if isinstance(delivery, Receipt) and delivery.interrupt_denied:
            sentence += f" {INTERRUPT_DENIED}"
        hops = [("sent", filed.dated), *delivery.hops().items()]
        now = self.ctx.now()
        as_of = self.directory.host(delivery.device).heard_at if delivery.device else now
        return api.Recipient(
            entry=filed.id,
            seat=self.directory.name(delivery.place),
            state=state,
            evidence="remote" if delivery.device else "local",
            as_of=None if as_of is None else entries.stamp(as_of),
            explanation=sentence,
            run=run,
            wave=delivery.wave or None,
            note=delivery.note or None,
            note_age_seconds=None if delivery.working_at is None else max(0, int(now - delivery.working_at)),
            hops=[api.Hop(state=hop, at=entries.stamp(at)) for hop, at in hops],
        )

    def _explain(self, filed: Filed, delivery: AnyDelivery) -> tuple[Stage, str]:
        contact, furthest = self.directory.contact(delivery.device), delivery.furthest()
        if furthest is Stage.UNDELIVERABLE:
            return furthest, "No delivery was confirmed, and it is not sent again."
        if furthest is Stage.ANSWERED:
            return furthest, _STEPS[furthest]
        if furthest is None and contact:
            return self._unconfirmed(filed, delivery.device, contact)
        seat = self.directory.seat(delivery.place)
        gone = bool(seat and self.seats.observed(seat).liveness == "gone")
        if furthest in _STEPS:
            return furthest, tracing.as_known(_STEPS[furthest] + " The session is gone." * gone, contact)
        if names.is_project(delivery.seat):
            return Stage.DELIVERED, tracing.as_known("It waits for the project's next seat.", contact)
        outlook = self.waiters.outlook(
            self.seats.observed(seat or RemoteSeat("", "", activity="unknown")), delivery.reason
        )
        if delivery.wake == Wake.WAITING and not gone:
            outlook = stages.Outlook.WAITING
        return Stage.DELIVERED, tracing.as_known(tracing.unread(outlook, delivery.reason), contact)

    def _unconfirmed(self, filed: Filed, device: str, contact: tracing.Contact) -> tuple[Stage, str]:
        if filed.author:
            return Stage.UNSENT, "This machine has heard of no delivery. Only the sender's knows more."
        host, progress = self.directory.host(device), self._progress(filed, device)
        is_earlier = filed.seq <= (self.ctx.store.meta("lanes_paired") or 0)
        if progress is Stage.CARRIED and (host.still_served or is_earlier):
            return (
                progress,
                "A carrier held it when this machine went out of the mesh. No more is known here.",
            )
        if is_earlier and progress is not Stage.DELIVERED:
            return (
                Stage.UNDELIVERABLE,
                "It was written before this machine joined the mesh, so it stays here.",
            )
        state = stages.in_transit(progress, is_member=host.standing == "member")
        if state is Stage.DELIVERED:
            return state, tracing.as_known(f"On {host.name}, with no word yet of the seat.", contact)
        if state is Stage.UNDELIVERABLE:
            return state, f"{host.name} is no longer in the mesh ({host.standing}), and never confirmed it."
        return state, tracing.in_transit(state, contact)

    def parked(self, event: Event) -> api.Trace:
        entry, now = event.entry, self.ctx.now()
        to = [self.directory.name(place) for place in self.entries.addressees(HERE, entry)]
        state = "open" if entry.type in entries.ASKS else "plain"
        view = api.Entry(id=event.id, ts=entries.stamp(event.at), sender=entry.seat, to=to, type=entry.type)
        view.MergeFrom(
            api.Entry(
                text=entry.text,
                commits=commits_of(entry),
                room=entry.room or None,
                state=state,
                kind="message",
                evidence="local",
                age_seconds=max(0, int(now - event.at)),
            )
        )
        stage, why = Stage.PARKED, "Its sender is over budget. It goes out, in order, as the budget refills."
        if self.ctx.tables.parked.pool(event.id):
            stage, why = Stage.QUEUED, "No agent is free yet. It goes, in order, to the first that is."
            to = [", ".join(to)]
        recipients = [
            api.Recipient(
                entry=event.id,
                seat=name,
                state=stage,
                evidence="local",
                as_of=entries.stamp(now),
                explanation=why,
            )
            for name in to or [f"room {entry.room}"]
        ]
        return api.Trace(id=event.id, state=state, entry=clip(view), recipients=recipients)


def _shown(deliveries: list[AnyDelivery]) -> list[AnyDelivery]:
    """An ask that a project's shell has also waits for its next agent, which is no second recipient."""
    shells = {each.place.project for each in deliveries if is_shell(each.seat)}
    return [each for each in deliveries if each.place not in shells] if shells else deliveries
