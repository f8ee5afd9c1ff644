"""Where an entry is, for each recipient, and what its silence means."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import NotFound
from tieline.rules import entries, names, tracing
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.entries.attachments import Files
from tieline.services.entries.index import Ledger
from tieline.services.entries.views import Views, clip
from tieline.services.journal import MAIL
from tieline.services.mail.asks import Asks
from tieline.services.mail.sending import Sending
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.wake.waking import Waking
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event

_STEPS = {
    "answered": "Answered.",
    "working": "It has taken this up.",
    "read": "Read.",
    "woken": "Woken, and has not read it yet.",
}


@dataclass
class Tracing:
    ctx: Context
    seats: Seats
    directory: Directory
    ledger: Ledger
    views: Views
    files: Files
    waking: Waking
    asks: Asks
    sending: Sending

    def status(self, seat: Seat, typed: str) -> api.Trace:
        found = self._find(seat, typed)
        return self._parked(found) if isinstance(found, Event) else self.trace(seat, found)

    def withdraw(self, seat: Seat, typed: str) -> api.Trace:
        """A parked entry goes out together with its withdrawal, and so wakes nobody."""
        found = self._find(seat, typed)
        filed = self.sending.release(found) if isinstance(found, Event) else found
        self.asks.withdraw(seat, filed)
        return self.trace(seat, filed)

    def pending(self, seat: Seat) -> api.Board:
        table, most = self.ctx.tables.entries, limits.BOARD + 1
        mine = table.select(
            "WHERE state = 'open' AND author = '' AND seat = ? ORDER BY seq DESC LIMIT ?", seat.name, most
        )
        owed = table.select(
            "JOIN deliveries INDEXED BY deliveries_owed ON entry = id WHERE owed AND deliveries.seat = ?"
            " ORDER BY arrival DESC LIMIT ?",
            *(seat.name, most),
        )
        board = api.Board(more=most in (len(mine), len(owed)))
        board.asks.extend(self.trace(seat, filed) for filed in self._still_open(mine))
        board.asks.extend(
            self._parked(e)
            for e in self.sending.parked(seat)
            if e.entry.type in entries.ASKS and e.entry.seat == seat.name
        )
        board.owed.extend(clip(self.views.entry(seat, filed)) for filed in self._still_open(owed))
        board.recipients.extend(recipient for ask in board.asks for recipient in ask.recipients)
        board.summary = tracing.totals([recipient.state for recipient in board.recipients])
        if seat.name == names.OPERATOR:
            board.summary = f"{len(board.owed)} waiting on you" if board.owed else "Nothing is waiting on you"
        return board

    def trace(self, reader: Seat, filed: Filed) -> api.Trace:
        entry, state = self.ledger.body(filed), self.ledger.state(filed)
        known = self.ctx.tables.deliveries.select("WHERE entry = ? AND (meant OR device != '')", filed.id)
        every = known + self._unheard(filed, entry, known)
        recipients = [self._recipient(filed, entry, state, delivery) for delivery in every if delivery.meant]
        return api.Trace(
            id=filed.id, state=state, entry=clip(self.views.entry(reader, filed)), recipients=recipients
        )

    def _still_open(self, newest_first: list[Filed]) -> list[Filed]:
        return [
            filed for filed in reversed(newest_first[: limits.BOARD]) if self.ledger.state(filed) == "open"
        ]

    def _find(self, seat: Seat, typed: str) -> Filed | Event:
        try:
            return self.ledger.find(seat, typed)
        except NotFound:
            if len(parked := self.sending.parked(seat, typed)) == 1:
                return parked[0]
            raise

    def _unheard(self, filed: Filed, entry: Entry, known: list[Delivery]) -> list[Delivery]:
        """The remote recipients that have sent no mark."""
        places = self.ledger.addressees(filed.author, entry)
        if not entry.to and not filed.author:
            places = [seat.place for seat in self.directory.seats_in(entry.room)]
            # A machine that has the entry and marked nothing had no seat in the room then.
            places = [
                place
                for place in places
                if place.device and self._progress(filed, place.device) != "delivered"
            ]
        marked = {d.place for d in known} | {Place(d.device, f"{names.project_of(d.seat)}#") for d in known}
        unheard = []
        for place in places:
            if place.device != HERE and place not in marked:
                seats = [seat.place for seat in self.directory.seats_at(place, filed.room)] or [place]
                unheard += [Delivery(filed.id, *seat) for seat in seats]
        return unheard

    def _progress(self, filed: Filed, device: str) -> str:
        return "carried" if filed.author else self.ctx.peers.progress(device, MAIL, filed.seq)

    def _recipient(self, filed: Filed, entry: Entry, entry_state: str, delivery: Delivery) -> api.Recipient:
        times = {
            "delivered": delivery.delivered_at,
            "undeliverable": delivery.failed_at,
            "woken": delivery.woken_at,
            "read": delivery.read_at,
            "working": delivery.working_at,
            "answered": delivery.answered_at,
        }
        hops = {state: at for state, at in times.items() if at is not None}
        state, sentence = self._explain(filed, delivery, [*hops][-1] if hops else None)
        if entry_state in entries.STALE and state != "answered":
            seen = "had read it" if delivery.read_at else "had not read it, as far as is known"
            state = "expired" if entry_state == "expired" else "withdrawn"
            sentence = f"It is {entry_state}, so it wakes nobody. The seat {seen}."
        elif entry_state == "open" and state == "read":
            sentence = sentence.replace("Read.", "Read, and not answered yet.")
        now = self.ctx.now()
        as_of = self.directory.host(delivery.device).heard_at if delivery.device else now
        return api.Recipient(
            entry=filed.id,
            seat=self.directory.name(delivery.place),
            state=state,
            evidence="remote" if delivery.device else "local",
            as_of=None if as_of is None else entries.stamp(as_of),
            explanation=sentence,
            note=delivery.note or None,
            note_age_seconds=None if delivery.working_at is None else max(0, int(now - delivery.working_at)),
            hops=[
                api.Hop(state=hop, at=entries.stamp(at)) for hop, at in ({"sent": filed.dated} | hops).items()
            ],
            file_bytes=0 if filed.author else self.files.confirmed(entry, filed.seq, delivery.device),
        )

    def _explain(self, filed: Filed, delivery: Delivery, furthest: str | None) -> tuple[str, str]:
        contact = self.directory.contact(delivery.device)
        if furthest == "undeliverable":
            return furthest, "No delivery was confirmed, and it is not sent again."
        if furthest == "answered":
            return furthest, _STEPS[furthest]
        if furthest is None and contact:
            progress, host = self._progress(filed, delivery.device), self.directory.host(delivery.device)
            if filed.author:
                return "unsent", "This machine has heard of no delivery. Only the sender's knows more."
            if progress == "delivered":
                return progress, tracing.as_known(
                    f"On {contact.host}, with no word yet of the seat.", contact
                )
            if host.standing != "member":
                return (
                    "undeliverable",
                    f"{host.name} is no longer in the mesh ({host.standing}), and never confirmed it.",
                )
            return progress, tracing.in_transit(progress, contact)
        seat = self.ctx.tables.seats.get(*delivery.place)
        gone = bool(seat and self.seats.check(seat).liveness == "gone")
        if furthest in _STEPS:
            return furthest, tracing.as_known(_STEPS[furthest] + " The session is gone." * gone, contact)
        if names.is_project(delivery.seat):
            return "delivered", tracing.as_known("It waits for the project's next seat.", contact)
        busy, wakeable = (
            (self.waking.is_held(seat), self.waking.is_wakeable(seat)) if seat else (False, False)
        )
        sentence = tracing.unread(delivery.wake, gone=gone, busy=busy, wakeable=wakeable)
        return "delivered", tracing.as_known(sentence, contact)

    def _parked(self, event: Event) -> api.Trace:
        entry, now = event.entry, self.ctx.now()
        to = [self.directory.name(place) for place in self.ledger.addressees(HERE, entry)]
        state = "open" if entry.type in entries.ASKS else "plain"
        view = api.Entry(id=event.id, ts=entries.stamp(event.at), sender=entry.seat, to=to, type=entry.type)
        view.MergeFrom(
            api.Entry(
                text=entry.text,
                room=entry.room or None,
                state=state,
                kind="message",
                evidence="local",
                age_seconds=max(0, int(now - event.at)),
            )
        )
        recipients = [
            api.Recipient(
                entry=event.id,
                seat=name,
                state="parked",
                evidence="local",
                as_of=entries.stamp(now),
                explanation="Its sender is over budget. It goes out, in order, as the budget refills.",
            )
            for name in to or [f"room {entry.room}"]
        ]
        return api.Trace(id=event.id, state=state, entry=clip(view), recipients=recipients)
