"""A seat's part in calls: ringing, answering, speaking and hanging up."""

import asyncio
from dataclasses import dataclass

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import names, text
from tieline.rules.calls import CALLEE, ENDED, RINGING
from tieline.rules.waking import Happening
from tieline.services.calls.lifecycle import Lifecycle, step_entry
from tieline.services.context import Context
from tieline.services.entries import views
from tieline.services.entries.index import Entries
from tieline.services.entries.views import Views
from tieline.services.mail.drafting import Drafting
from tieline.services.mail.parked import Parking
from tieline.services.seats.directory import Directory
from tieline.services.wake.forecast import Forecasting
from tieline.store.calls import Call
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Address, CallStep, Entry, Event

_LISTED = 5  # Calls that `calls` shows when no limit is named.


@dataclass
class Calling:
    ctx: Context
    directory: Directory
    entries: Entries
    views: Views
    drafting: Drafting
    forecasting: Forecasting
    parking: Parking
    lifecycle: Lifecycle

    def ring(self, seat: Seat, request: api.RingRequest) -> api.Call:
        if not (subject := text.line(request.subject, "subject")):
            raise Invalid("The subject is empty. Say in a few words what the call is about.")
        text.check(request.opening, request.tldr)
        callee = self.drafting.one_seat(seat, request.to)
        if names.OPERATOR in (seat.name, callee.seat):
            raise Invalid("Calls are between seats. Send the operator a QUESTION instead.")
        self.drafting.check_reach(seat, callee, None)
        for call in self.ctx.tables.calls.live(seat.place):
            if call.ends[0] == callee and call.state == RINGING:
                # The callee is ringing this seat, so the two end up in that call.
                return self.say(seat, api.SpeakRequest(text=request.opening, tldr=request.tldr))
            raise Conflict(
                f"You are in call {call.id}, and a seat is in one at a time. Hang up or decline it first."
            )
        entry = Entry(
            seat=seat.name,
            type="REQUEST",
            text=request.opening,
            tldr=request.tldr.strip(),
            to=[Address(device=callee.device, seat=callee.seat)],
            call=CallStep(step="ring", subject=subject),
        )
        event = Event(entry=entry)
        notices = self._publish(seat, event)
        if (contact := self.directory.contact(callee.device)) and not contact.in_contact:
            self.lifecycle.take(
                self._call(event.id), seat.place, "unreachable", f"out of contact: {contact.heard}"
            )
        self.lifecycle.screen()
        return self._result(event.id, notices)

    async def verdict(self, seat: Seat, rung: api.Call) -> api.Call:
        """A remote callee's node decides between ringing and busy. This waits a moment to hear which."""
        loop = asyncio.get_running_loop()
        deadline, callee = loop.time() + limits.RING_VERDICT, self._call(rung.id).ends[1]
        while self._call(rung.id).state == RINGING and not self.entries.deliveries(rung.id):
            if not await self.ctx.journal_grew.wait(deadline - loop.time()):
                rung.notices.append("The callee's machine has not confirmed the ring yet.")
                break
        # A ring that crossed the callee's own goes on as that call.
        current = [call.id for call in self.ctx.tables.calls.live(seat.place) if callee in call.ends]
        return self._result(current[0] if current else rung.id, list(rung.notices))

    def answer(self, seat: Seat, request: api.SpeakRequest) -> api.Call:
        return self._speak(seat, self._incoming(seat), "answer", request)

    def decline(self, seat: Seat, request: api.SpeakRequest) -> api.Call:
        text.line(request.text, "reason")
        return self._speak(seat, self._incoming(seat), "decline", request)

    def say(self, seat: Seat, request: api.SpeakRequest) -> api.Call:
        text.check(request.text, request.tldr)
        call = self._call(self.entries.find(seat, request.call).id) if request.call else self._current(seat)
        if not call.role(seat.place) or (request.progress and seat.name == names.OPERATOR):
            raise Invalid(f"You have no part in call {call.id} that allows this. Send an entry instead.")
        if call.state == RINGING and call.role(seat.place) == CALLEE:
            self._speak(seat, call, "answer", api.SpeakRequest())
        result = self._speak(seat, call, "progress" if request.progress else "line", request)
        if call.state == ENDED and not request.progress:
            result.notices.append("The call has ended, so this went as a direct entry.")
        return result

    def hangup(self, seat: Seat, request: api.SpeakRequest) -> api.Call:
        call = self._current(seat)
        if call.state == ENDED and (call.summary or not request.text):
            return self._result(call.id, ["The call had ended already."])
        return self._speak(seat, call, "hangup", request)

    def calls(self, seat: Seat, request: api.CallsRequest) -> api.CallList:
        """The latest first. Lines are whole if one call is named, and otherwise clipped."""
        if request.id:
            filed = self.entries.find(seat, request.id)
            return api.CallList(calls=[self.view(seat, self._call(filed.thread or filed.id), whole=True)])
        result, room = api.CallList(), limits.REPLY_BYTES
        for call in self._latest(seat, min(request.limit or _LISTED, room // limits.ENTRY_OVERHEAD)):
            view = self.view(seat, call)
            if (room := room - view.ByteSize()) < 0 and result.calls:
                result.calls[-1].notices.append(
                    "Earlier calls do not fit. `tieline history` has their lines."
                )
                break
            result.calls.append(view)
        return result

    def view(self, reader: Seat, call: Call, *, whole: bool = False) -> api.Call:
        table = self.ctx.tables.entries
        steps = [*filter(None, [table.get(call.id)]), *reversed(table.in_thread(call.id))]
        spoken = [s for s in steps if s.kind in ("ring", "voicemail", "answer", "line", "progress")]
        result, lines, room = self._head(call), [], limits.REPLY_BYTES
        for step in reversed(spoken):
            if call.role(step.sender) and (line := self.views.entry(reader, step)).text:
                if (room := room - (line if whole else views.clip(line)).ByteSize()) < 0:
                    result.notices.append(f"Earlier lines do not fit: `tieline history --thread {call.id}`.")
                    break
                lines.append(line)
        result.lines.extend(reversed(lines))
        return result

    def _head(self, call: Call) -> api.Call:
        caller, callee = map(self.directory.name, call.ends)
        return api.Call(
            id=call.id,
            state="voicemail" if call.voicemail else call.state,
            reason=call.reason or None,
            caller=caller,
            callee=callee,
            subject=call.subject,
            summary=call.summary or None,
        )

    def _result(self, call_id: str, notices: list[str]) -> api.Call:
        result = self._head(self._call(call_id))
        result.notices.extend(notices)
        return result

    def _speak(self, seat: Seat, call: Call, step: str, request: api.SpeakRequest) -> api.Call:
        if request.text.strip():
            text.check(request.text, request.tldr)
        entry = step_entry(call, seat.place, step, request.text if request.text.strip() else "")
        entry.tldr = request.tldr.strip() if entry.text else ""
        if step in ("answer", "decline") and (ring := self.ctx.tables.inbox.get(call.id, seat.name)):
            self.ctx.tables.inbox.happen(ring, Happening.PICKED_UP)
        return self._result(call.id, self._publish(seat, Event(entry=entry)))

    def _publish(self, seat: Seat, event: Event) -> list[str]:
        """Rings and lines count like any waking send. Ending a call is always free."""
        notices = []
        if event.entry.call.step in ("ring", "line"):
            self.drafting.chain(seat, event.entry)
            forecast = self.forecasting.of(seat, event.entry)
            self.parking.charge(seat, event.entry, forecast)
            notices = forecast.notices
        self.lifecycle.publish(event)
        return notices

    def _call(self, call_id: str) -> Call:
        if not (call := self.ctx.tables.calls.get(call_id)):
            raise NotFound(f"{call_id} is not a call. `tieline calls` lists them.")
        return call

    def _latest(self, seat: Seat, most: int) -> list[Call]:
        table = self.ctx.tables.calls
        if seat.name == names.OPERATOR:
            return table.latest(most)
        found = [*table.made_by(seat.place, most), *table.made_to(seat.place, most)]
        return sorted(found, key=lambda call: (call.state == ENDED, -call.seq))[:most]

    def _current(self, seat: Seat) -> Call:
        """The seat's call, or one that has only just ended."""
        if live := self.ctx.tables.calls.live(seat.place):
            return live[0]
        mine = [call for call in self._latest(seat, _LISTED) if seat.place in call.ends]
        recent = [call for call in mine if self.ctx.now() - call.active_at < limits.LATE_LINE]
        # A ring that met the busy signal never was this seat's call.
        spoken = [call for call in recent if not call.voicemail or call.role(seat.place) != CALLEE]
        if not spoken:
            raise Conflict("You are not in a call. Ring a seat with `tieline call`.")
        return max(spoken, key=lambda call: call.active_at)

    def _incoming(self, seat: Seat) -> Call:
        for call in self.ctx.tables.calls.live(seat.place):
            if call.state == RINGING and call.role(seat.place) == CALLEE:
                return call
        raise Conflict("No call is ringing for you. If it went to voicemail, reply to that entry.")
