"""A send: drafted, forecast, charged to its budget, and then published or parked."""

import math
from dataclasses import dataclass

from tieline import limits
from tieline.durations import spoken
from tieline.errors import Forbidden
from tieline.rules import entries, roles, text
from tieline.rules.masking import masked
from tieline.rules.names import HERE, Place
from tieline.services.commits.carrying import Carrying
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.views import commits_of
from tieline.services.journal import Journal
from tieline.services.mail.answers import Answers
from tieline.services.mail.copies import Copies
from tieline.services.mail.drafting import Drafting
from tieline.services.mail.parked import Parking
from tieline.services.mail.publish import Publishing
from tieline.services.mail.queue import Queue, pool_of
from tieline.services.mail.reassigning import Reassigning
from tieline.services.runs.holding import Holding
from tieline.services.seats.directory import Directory
from tieline.services.wake.forecast import Forecast, Forecasting
from tieline.store.journal import Audience
from tieline.store.seats import Seat
from tieline.store.slow import Once
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event

_QUEUED = "No agent is free yet. It goes to the first that is, while this machine is on."


@dataclass
class Sending:
    journal: Journal
    directory: Directory
    drafting: Drafting
    forecasting: Forecasting
    copies: Copies
    attachments: Attachments
    parking: Parking
    publishing: Publishing
    holding: Holding
    carrying: Carrying
    answers: Answers
    queue: Queue
    reassigning: Reassigning

    def send(
        self,
        seat: Seat,
        request: api.SendRequest,
        *,
        reply: bool = False,
        own: bool = False,
        once: Once | None = None,
    ) -> api.Sent:
        """With `own`, the seat queues work for itself."""
        if request.replaces:
            self.parking.make_way(seat, request.replaces)
        handover = self.reassigning.plan(seat, request) if request.reassign else None
        request = handover.request if handover else request
        draft = self.drafting.draft(seat, request, reply=reply, own=own)
        remarks = self.answers.draft(seat, draft, request)
        pool = pool_of(draft, request.to, handover.former if handover else []) if request.any else ""
        is_queued = bool(pool) and not self.queue.offer(draft, pool)
        event = self.journal.stamp(Event(entry=draft))
        if once and (request.attach or request.HasField("branch")):
            # Large files are stored under the entry's id, between two attempts.
            event.id, event.salt = once.kept(
                f"id on {self.directory.host(HERE).device}", (event.id, event.salt)
            )
        entry = event.entry
        if request.no_guests and self._reaches_a_guest(entry):
            raise Forbidden(
                f"Git ignores an attached file, and the room {entry.room} is shared with a guest. "
                "Send it directly to a member's seat, or leave it out."
            )
        if held := self.holding.hold(seat, entry, request):
            return held
        forecast = self.forecasting.of(seat, entry)
        forecast.notices += remarks
        if is_queued:
            forecast.wakes, forecast.queued, forecast.notices = [], True, [_QUEUED]
        load = None
        if request.HasField("branch"):
            assert once, "commits are packed between two attempts at the send"
            load = self.carrying.pack(seat, request, entry, _readers(entry, forecast), once)
        delay = self.parking.charge(seat, entry, forecast, may_park=request.queue_if_limited)
        if request.attach:
            entry.attachments.extend(
                self.attachments.attach(list(request.attach), event.id, _file_audience(entry, forecast), once)
            )
        if handover:
            self.reassigning.carry_over(handover, event, _file_audience(entry, forecast))
        if load and once:
            self.carrying.put(event, load, _file_audience(entry, forecast), once)
            forecast.notices += load.notices()
        if not is_queued and (copies := self.copies.count(event, forecast.recipients)):
            forecast.notices.append(copies)
        if is_queued:
            self.queue.add(event, pool)
        elif delay:
            self.parking.park(event)
            forecast.notices.insert(
                0, f"Over budget, so it is parked. It goes out in about {spoken(math.ceil(delay))}."
            )
        else:
            self.publishing.publish(event)
        self.holding.sent(seat, event)
        if entry.type == "ANSWER":
            self.queue.sweep()  # Its writer may be free now.
        return api.Sent(
            id=event.id,
            ts=entries.stamp(event.at),
            sender=seat.name,
            to=[self.directory.name(Place(to.device, to.seat)) for to in entry.to],
            type=entry.type,
            room=entry.room or None,
            wakes=forecast.wakes,
            queued=forecast.queued,
            parked=bool(delay),
            waits_for_agent=is_queued,
            outcome=entry.outcome or None,
            commits=commits_of(entry),
            uncommitted=load.packed.uncommitted[: limits.FOCUS_FILES] if load else (),
            notices=forecast.notices,
        )

    def _reaches_a_guest(self, entry: Entry) -> bool:
        """On a guest's own machine, the rooms that it shares lead to strangers just as well."""
        me = self.directory.host(HERE).party
        return bool(self.directory.guests_in(entry.room)) or (me.is_guest and roles.shared(entry.room, me))

    def refused(self, seat: Seat, request: api.SendRequest, error: Exception) -> None:
        """A message that never left can be traced too."""
        whom = text.opening(", ".join(request.to) or request.room or request.re or "its room", limits.NAME)
        opening = text.opening(masked(request.text[: limits.LINE]), 80)
        words = f"{seat.name} to {whom}, {opening!r}: {text.opening(str(error), 400)}"
        self.journal.note("refused", words, seat=seat.name)


def _readers(entry: Entry, forecast: Forecast) -> list[Place]:
    """The seats that the entry is for, and the projects in which it waits for one."""
    seats = [seat.place for seat in forecast.recipients]
    reached = {place.device for place in seats}
    return seats + [Place(to.device, to.seat) for to in entry.to if to.device not in reached]


def _file_audience(entry: Entry, forecast: Forecast) -> Audience:
    """Files go only to the machines of the seats that the entry is for. Any other reader asks for them."""
    if not entry.to:
        return Audience(entry.room)
    devices = [*(to.device for to in entry.to), *(seat.device for seat in forecast.recipients)]
    return Audience.only(devices, entry.room or None, admins=False)
