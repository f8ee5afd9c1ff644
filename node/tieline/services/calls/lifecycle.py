"""The node's part in calls: folding their steps, screening rings, and ending calls that time out."""

from dataclasses import dataclass

from tieline.durations import spoken
from tieline.rules import calls, entries, names, waking
from tieline.rules.calls import CALLEE, CALLER, OPEN, RINGING
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.entries.index import Ledger
from tieline.services.mail.asks import Asks
from tieline.services.mail.publish import Post
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.wake.waking import Waking
from tieline.store.tables import Call, Filed, Seat
from tieline_proto.events_pb2 import Address, CallStep, Entry, Event

_GOES_ON = "both rang at once, and it goes on as call "


def role(call: Call, place: Place) -> str:
    caller, callee = call.ends
    if place in (caller, callee):
        return CALLER if place == caller else CALLEE
    return calls.OPERATOR if place.seat == names.OPERATOR else ""


def step_entry(call: Call, by: Place, step: str, text: str = "") -> Entry:
    return Entry(
        seat=by.seat,
        type="FACT",
        text=text,
        thread=call.id,
        to=[Address(device=end.device, seat=end.seat) for end in call.ends if end != by],
        call=CallStep(step=step, subject=call.subject),
    )


@dataclass
class Switchboard:
    ctx: Context
    seats: Seats
    directory: Directory
    ledger: Ledger
    waking: Waking
    post: Post
    asks: Asks

    def live(self, place: Place) -> list[Call]:
        found = self.ctx.tables.calls.select("INDEXED BY calls_live WHERE state != 'ended' ORDER BY seq")
        return [call for call in found if place in call.ends]

    def take(self, call: Call, by: Place, step: str, text: str = "") -> None:
        self.post.publish(Event(entry=step_entry(call, by, step, text)))

    def filed(self, filed: Filed, entry: Entry) -> None:
        if not entry.call.step:
            return
        table = self.ctx.tables.calls
        if entry.call.step == "ring":
            callee = self.ledger.addressees(filed.author, entry)[0]
            unscreened = callee.device == HERE and not filed.is_history
            table.add(
                Call(
                    filed.id,
                    filed.seq,
                    *filed.sender,
                    *callee,
                    entry.call.subject,
                    RINGING,
                    screened=not unscreened,
                )
            )
        if (call := table.get(filed.thread or filed.id)) and role(call, filed.sender):
            # Only a first response stops the ring's clock.
            if call.state != RINGING or entry.call.step in ("ring", "answer"):
                table.update(call, active_at=self.ctx.now())
            if entry.call.step not in ("line", "progress"):
                self._fold(call)

    def screen(self) -> None:
        """Lets each new ring through or gives the busy signal. It runs when a whole batch is filed."""
        for call in self.ctx.tables.calls.select(
            "INDEXED BY calls_live WHERE state != 'ended' AND NOT screened"
        ):
            self.ctx.tables.calls.update(call, screened=True)
            caller, callee = call.ends
            others = [other for other in self.live(callee) if other.id != call.id and other.screened]
            if crossed := next(
                (o for o in others if o.ends == (callee, caller) and o.state == RINGING), None
            ):
                # Both nodes keep the call with the lower id, and its callee's node answers it.
                kept, merged = sorted((call, crossed), key=lambda each: each.id)
                self.take(merged, callee, "merged", _GOES_ON + kept.id)
                if kept is call:
                    self.take(call, callee, "answer")
            elif not others and self._was_merged_into(call):
                self.take(call, callee, "answer")
            elif reason := self._engaged(callee, in_call=bool(others)):
                self.take(call, callee, "busy", reason)

    def seat_gone(self, seat: Seat) -> None:
        for call in self.live(seat.place):
            missed = call.state == RINGING and role(call, seat.place) == CALLEE
            self.take(
                call, seat.place, "busy" if missed else "dropped", f"the {role(call, seat.place)} is gone"
            )

    def sweep(self) -> None:
        """Either end's node may call time, for the other may be out of reach."""
        settings, now = self.ctx.settings, self.ctx.now()
        for call in self.ctx.tables.calls.select("INDEXED BY calls_live WHERE state != 'ended'"):
            if not (end := next((end for end in call.ends if end.device == HERE), None)):
                continue
            if call.state == RINGING and now - call.active_at >= settings.ring_timeout:
                self.take(call, end, "unanswered", f"no answer in {spoken(settings.ring_timeout)}")
            elif call.state == OPEN and now - call.active_at >= settings.silence_timeout:
                self.take(call, end, "dropped", f"silent for {spoken(settings.silence_timeout)}")

    def _was_merged_into(self, call: Call) -> bool:
        """Whether the caller's node saw the two rings cross first, and has ended the callee's own."""
        latest = self.ctx.tables.calls.first(
            "WHERE caller_device = ? AND caller = ? ORDER BY seq DESC", *call.ends[1]
        )
        return latest is not None and latest.reason == _GOES_ON + call.id

    def _engaged(self, callee: Place, *, in_call: bool) -> str | None:
        seat = self.seats.get(callee.seat)
        if seat is None or self.seats.check(seat).liveness == "gone":
            return "the callee is gone"
        if in_call:
            return "the callee is in a call"
        if seat.busy_reason:
            return f"the callee is busy: {seat.busy_reason}"
        if seat.quiet_until > self.ctx.now() or seat.headless:
            return f"the callee is {'headless' if seat.headless else 'quiet'}"
        if self.waking.is_held(seat):
            doing = "waiting on its user" if seat.activity == "needs_user" else "mid-turn"
            return f"the callee is busy: {doing}"
        return None

    def _fold(self, call: Call) -> None:
        steps = self.ctx.tables.entries.select(
            "WHERE thread = ? AND kind NOT IN ('line', 'progress', 'message', 'notice')", call.id
        )
        outcome = calls.fold(
            calls.Taken(step.rank, step.id, step.kind, role(call, step.sender), self.ledger.body(step).text)
            for step in steps
        )
        self.ctx.tables.calls.update(
            call,
            state=outcome.state,
            voicemail=outcome.voicemail,
            reason=outcome.reason,
            summary=outcome.summary,
        )
        if ring := self.ledger.get(call.id):
            self._settle_ring(call, ring, outcome)
        self.ctx.card_is_stale()
        for end in call.ends:
            if end.device == HERE:
                self.waking.stir(end.seat)

    def _settle_ring(self, call: Call, ring: Filed, outcome: calls.Outcome) -> None:
        """The ring is an ask while it rings, and voicemail if the call does not connect."""
        deliveries, was_voicemail = self.ctx.tables.deliveries, ring.kind == "voicemail"
        self.ctx.tables.entries.update(ring, kind="voicemail" if outcome.voicemail else "ring")
        if (outcome.ring == "answered" and ring.state == "withdrawn") or (
            outcome.voicemail and not was_voicemail
        ):
            # A step that arrives late overrules a cancel, as it did at the end that saw it first.
            self.ctx.tables.entries.update(ring, state="open" if ring.state == "withdrawn" else ring.state)
        if outcome.ring != "open":
            self.asks.close(ring, outcome.ring)
        delivery = deliveries.get(ring.id, HERE, call.callee) if call.callee_device == HERE else None
        if delivery and outcome.voicemail and not was_voicemail and ring.state not in entries.STALE:
            wake = waking.DUE if delivery.wake in waking.WAKING | {"stale"} else delivery.wake
            deliveries.update(
                delivery, unread=True, parts_read=0, pressing=True, owed=True, wake=wake, woken_at=None
            )
