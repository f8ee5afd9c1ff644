"""The node's part in calls: folding their steps, screening rings, and ending calls that time out."""

from dataclasses import dataclass

from tieline.durations import spoken
from tieline.rules import calls, entries
from tieline.rules.calls import CALLEE, OPEN, RINGING
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.mail.asks import Asks
from tieline.services.mail.publish import Publishing
from tieline.services.seats.local import Seats
from tieline.services.seats.waiters import Waiters
from tieline.store.calls import Call
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Address, CallStep, Entry, Event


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
class Lifecycle:
    ctx: Context
    seats: Seats
    entries: Entries
    waiters: Waiters
    publishing: Publishing
    asks: Asks

    def take(self, call: Call, by: Place, step: str, text: str = "", re: str = "") -> None:
        entry = step_entry(call, by, step, text)
        entry.re = re
        self.publish(Event(entry=entry))

    def publish(self, event: Event) -> None:
        self.filed(self.publishing.publish(event), event.entry)

    def filed(self, filed: Filed, entry: Entry) -> None:
        if not entry.call.step:
            return
        table = self.ctx.tables.calls
        if entry.call.step == "ring":
            callee = self.entries.addressees(filed.author, entry)[0]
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
        if (call := table.get(filed.thread or filed.id)) and call.role(filed.sender):
            # Only a first response stops the ring's clock.
            if call.state != RINGING or entry.call.step in ("ring", "answer"):
                table.set_active(call, self.ctx.now())
            if entry.call.step not in ("line", "progress"):
                self._fold(call)

    def screen(self) -> None:
        """Lets each new ring through or gives the busy signal. It runs when a whole batch is filed."""
        for call in [call for call in self.ctx.tables.calls.live() if not call.screened]:
            self.ctx.tables.calls.set_screened(call)
            caller, callee = call.ends
            others = [
                other
                for other in self.ctx.tables.calls.live(callee)
                if other.id != call.id and other.screened
            ]
            if crossed := next(
                (o for o in others if o.ends == (callee, caller) and o.state == RINGING), None
            ):
                # Both nodes keep the call with the lower id, and its callee's node answers it.
                kept, merged = sorted((call, crossed), key=lambda each: each.id)
                self.take(merged, callee, "merged", calls.MERGED.format(kept.id), re=kept.id)
                if kept is call:
                    self.take(call, callee, "answer")
            elif not others and self._was_merged_into(call):
                self.take(call, callee, "answer")
            elif reason := self._engaged(callee, in_call=bool(others)):
                self.take(call, callee, "busy", reason)

    def seat_gone(self, seat: Seat) -> None:
        for call in self.ctx.tables.calls.live(seat.place):
            missed = call.state == RINGING and call.role(seat.place) == CALLEE
            self.take(
                call, seat.place, "busy" if missed else "dropped", f"the {call.role(seat.place)} is gone"
            )

    def sweep(self) -> None:
        """Either end's node may call time, for the other may be out of reach."""
        settings, now = self.ctx.settings, self.ctx.now()
        for call in self.ctx.tables.calls.live():
            if not (end := next((end for end in call.ends if end.device == HERE), None)):
                continue
            if call.state == RINGING and now - call.active_at >= settings.ring_timeout:
                self.take(call, end, "unanswered", f"no answer in {spoken(settings.ring_timeout)}")
            elif call.state == OPEN and now - call.active_at >= settings.silence_timeout:
                self.take(call, end, "dropped", f"silent for {spoken(settings.silence_timeout)}")

    def _was_merged_into(self, call: Call) -> bool:
        """Whether the caller's node saw the two rings cross first, and has ended the callee's own."""
        latest = self.ctx.tables.calls.made_by(call.ends[1], 1)
        steps = self.ctx.tables.entries.call_steps(latest[0].id) if latest else []
        return any(step.kind == "merged" and step.re == call.id for step in steps)

    def _engaged(self, callee: Place, *, in_call: bool) -> str | None:
        seat = self.seats.get(callee.seat)
        if seat is None or self.seats.observed(seat).liveness == "gone":
            return "the callee is gone"
        if in_call:
            return "the callee is in a call"
        if seat.busy_reason:
            return f"the callee is busy: {seat.busy_reason}"
        if seat.quiet_until > self.ctx.now() or seat.headless:
            return f"the callee is {'headless' if seat.headless else 'quiet'}"
        if self.waiters.is_held(seat):
            doing = "waiting on its user" if seat.activity == "needs_user" else "mid-turn"
            return f"the callee is busy: {doing}"
        return None

    def _fold(self, call: Call) -> None:
        steps = self.ctx.tables.entries.call_steps(call.id)
        # Both ends must see one order, so the ranks are the writers' own.
        outcome = calls.fold(
            calls.Taken(body.rank, step.id, step.kind, call.role(step.sender), body.text)
            for step, body in zip(steps, map(self.entries.body, steps), strict=True)
        )
        self.ctx.tables.calls.set_outcome(call, outcome)
        if ring := self.ctx.tables.entries.get(call.id):
            self._settle_ring(call, ring, outcome)
        for seat in (call.caller, call.callee):
            self.ctx.card_is_stale(seat)
        for end in call.ends:
            if end.device == HERE:
                self.waiters.stir(end.seat)

    def _settle_ring(self, call: Call, ring: Filed, outcome: calls.Outcome) -> None:
        """The ring is an ask while it rings, and voicemail if the call does not connect."""
        tables, is_new_voicemail = self.ctx.tables, outcome.voicemail and ring.kind != "voicemail"
        tables.entries.set_kind(ring, "voicemail" if outcome.voicemail else "ring")
        if ring.state == "withdrawn" and (outcome.ring == "answered" or is_new_voicemail):
            # A step that arrives late overrules a cancel, as it did at the end that saw it first.
            tables.entries.set_state(ring, "open")
        if outcome.ring != "open":
            self.asks.close(ring, outcome.ring)
        letter = tables.inbox.get(ring.id, call.callee) if call.callee_device == HERE else None
        if letter and is_new_voicemail and ring.state not in entries.STALE:
            tables.inbox.set_voicemail(letter)
