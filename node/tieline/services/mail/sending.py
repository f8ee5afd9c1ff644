"""A send: repeatable by its request id, within its budget, and parked if it asks to wait for that."""

import hashlib
import math
from dataclasses import dataclass

from tieline import limits
from tieline.durations import spoken
from tieline.errors import Conflict, OverBudget, TooLarge
from tieline.rules import entries, names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.attachments import Files
from tieline.services.entries.index import Ledger
from tieline.services.journal import Audience, Journal
from tieline.services.mail.copies import Copies
from tieline.services.mail.drafting import Drafting
from tieline.services.mail.publish import Post
from tieline.services.seats.directory import Directory
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.forecast import Forecast, Forecasting
from tieline.store.tables import Filed, Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event


@dataclass
class Sending:
    ctx: Context
    journal: Journal
    directory: Directory
    ledger: Ledger
    drafting: Drafting
    forecasting: Forecasting
    budgets: Budgets
    copies: Copies
    files: Files
    post: Post

    def send(
        self, seat: Seat, request: api.SendRequest, *, reply: bool = False, own: bool = False
    ) -> api.Sent:
        """With `own`, the seat queues work for itself."""
        if len(request.request_id) > limits.REQUEST_ID:
            raise TooLarge(f"A request id is limited to {limits.REQUEST_ID} characters. Use a shorter one.")
        digest = _digest(request, reply)
        if request.request_id and (earlier := self._replay(seat, request.request_id, digest)):
            return earlier
        draft = self.drafting.draft(seat, request, reply=reply, own=own)
        event = self.journal.stamp(Event(entry=draft))
        entry = event.entry
        forecast = self.forecasting.of(seat, entry)
        delay = self.charge(seat, entry, forecast, may_park=request.queue_if_limited)
        if request.attach:
            entry.attachments.extend(self.files.attach(list(request.attach), _file_audience(entry, forecast)))
        if copies := self.copies.count(event, forecast.recipients):
            forecast.notices.append(copies)
        if delay:
            self._park(event)
            forecast.notices.insert(
                0, f"Over budget, so it is parked. It goes out in about {spoken(math.ceil(delay))}."
            )
        else:
            self.post.publish(event)
        sent = api.Sent(
            id=event.id,
            ts=entries.stamp(event.at),
            sender=seat.name,
            to=[self.directory.name(place) for place in self.ledger.addressees(HERE, entry)],
            type=entry.type,
            room=entry.room or None,
            wakes=forecast.wakes,
            queued=forecast.queued,
            parked=bool(delay),
            notices=forecast.notices,
        )
        if request.request_id:
            self.ctx.store.run(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?)",
                *(seat.name, request.request_id, digest, event.id, sent.SerializeToString()),
            )
        return sent

    def refused(self, seat: Seat, request: api.SendRequest, error: Exception) -> None:
        """A message that never left can be traced too."""
        whom = text.opening(", ".join(request.to) or request.room or request.re or "its room", limits.NAME)
        words = f"{seat.name} to {whom}, {text.opening(request.text, 80)!r}: {text.opening(str(error), 400)}"
        self.journal.note("refused", words, seat=seat.name)

    def charge(self, seat: Seat, entry: Entry, forecast: Forecast, *, may_park: bool = False) -> float:
        """Draws on the seat's budget if the entry wakes anyone. Gives the seconds that it must be parked."""
        if forecast.stopped:
            whom = names.listed(self.directory.name(other.place) for other in forecast.recipients)
            self.journal.note(
                "loop", f"The loop limit stopped {seat.name} from waking {whom}.", seat=seat.name
            )
        if not forecast.wakes or seat.name == names.OPERATOR:
            return 0
        ahead = self.ctx.store.value("SELECT count(*) FROM parked WHERE seat = ?", seat.name)
        delay = self.budgets.seat_wait(seat.name, ahead) or (1.0 if ahead else 0)
        if not delay:
            self.budgets.spend_seat(seat.name)
        elif not may_park or ahead >= limits.PARKED:
            seconds = math.ceil(delay)
            step = (
                f"{ahead:,} are parked already, which is the limit"
                if may_park
                else "or queue it (--queue-if-limited)"
            )
            if entry.call.step:
                step = "or hang up"
            raise OverBudget(
                f"You are over your budget of waking sends. Try again in {seconds} s, {step}.", seconds
            )
        return delay

    def parked(self, seat: Seat, typed: str = "") -> list[Event]:
        """The seat's parked entries whose ids start so. The operator sees everyone's."""
        bodies = self.ctx.store.column(
            "SELECT body FROM parked WHERE (seat = ?1 OR ?1 = ?2) AND substr(id, 1, length(?3)) = ?3"
            " ORDER BY n",
            *(seat.name, names.OPERATOR, typed.strip().lower()),
        )
        return [Event.FromString(body) for body in bodies]

    def release(self, event: Event) -> Filed:
        self.ctx.store.run("DELETE FROM parked WHERE id = ?", event.id)
        return self.post.publish(event)

    def sweep(self) -> None:
        """Lets parked entries out, in order. One that has expired wakes nobody, so it goes for free."""
        for body in self.ctx.store.column("SELECT body FROM parked WHERE expires_at <= ?", self.ctx.now()):
            self.release(Event.FromString(body))
        for seat in self.ctx.store.column("SELECT DISTINCT seat FROM parked"):
            first = "SELECT body FROM parked WHERE seat = ? ORDER BY n LIMIT 1"
            while not self.budgets.seat_wait(seat) and (body := self.ctx.store.value(first, seat)):
                self.budgets.spend_seat(seat)
                self.release(Event.FromString(body))

    def _park(self, event: Event) -> None:
        entry = event.entry
        self.ctx.store.run(
            "INSERT INTO parked (id, seat, expires_at, body) VALUES (?, ?, ?, ?)",
            *(
                event.id,
                entry.seat,
                event.at + entry.lifetime if entry.lifetime else None,
                event.SerializeToString(),
            ),
        )
        self.journal.note(
            "parked", f"{entry.seat} is over its budget, so an entry waits.", seat=entry.seat, entry=event.id
        )

    def _replay(self, seat: Seat, key: str, digest: bytes) -> api.Sent | None:
        for known, entry_id, result in self.ctx.store.rows(
            "SELECT digest, entry, result FROM requests WHERE seat = ? AND key = ?", seat.name, key
        ):
            if known != digest:
                raise Conflict(
                    f"That request id was used for another message, {entry_id}. Give each message its own."
                )
            return api.Sent.FromString(result)
        return None


def _digest(request: api.SendRequest, reply: bool) -> bytes:
    """A request id is bound to the target and the content, and not to the flags."""
    target = (
        sorted(to.strip().casefold() for to in request.to),
        names.slug(request.room[: limits.LINE]),
        request.direct,
    )
    content = (
        request.type.strip().upper(),
        request.text,
        request.tldr,
        request.re,
        request.replaces,
        *request.attach,
    )
    bound = api.Done(notices=[*target[0], f"{target[1]} {target[2]} {reply}", *content])
    return hashlib.sha256(bound.SerializeToString()).digest()[:16]


def _file_audience(entry: Entry, forecast: Forecast) -> Audience:
    """Files go only to the machines of the seats that the entry is for."""
    devices = [*(to.device for to in entry.to), *(seat.device for seat in forecast.recipients)]
    return Audience.only(devices, entry.room or None, admins=False)
