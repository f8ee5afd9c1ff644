"""Handing an ask on: it is sent anew, in place of the old one, with what has been said of it so far."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Conflict, Invalid, TooLarge
from tieline.rules import commits, entries, names, tasks, text
from tieline.rules.names import Place
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.index import Entries
from tieline.services.mail.asks import Asks
from tieline.services.mail.parked import Parking
from tieline.services.seats.directory import Directory
from tieline.store.entries import END, Filed
from tieline.store.journal import Audience
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Attachment, Entry, Event

_QUOTED = 10  # The thread's latest entries.


@dataclass
class Handover:
    request: api.SendRequest
    thread: str
    files: list[Attachment]
    former: list[str]  # The seats that had it, which the queue must not pick again.
    taken_over: Filed | None  # A seat's own ask, which the person hands on in their own name.


@dataclass
class Reassigning:
    ctx: Context
    directory: Directory
    entries: Entries
    asks: Asks
    parking: Parking
    attachments: Attachments

    def plan(self, seat: Seat, asked: api.SendRequest) -> Handover:
        old = self.parking.find_any(seat, asked.reassign)
        if isinstance(old, Event):
            raise Conflict(f"{old.id} has not gone to anybody yet. Withdraw it, and send it anew.")
        takes_over = seat.name == names.OPERATOR != old.seat and not old.author and old.kind == "message"
        if not takes_over:
            self.asks.check_own(seat, old, "reassign")
        if old.type not in entries.ASKS:
            raise Invalid(f"{old.id} is not an ask, so there is nothing to hand on. Send it anew.")
        if old.state == "withdrawn":
            raise Conflict(f"{old.id} is withdrawn. Send it anew.")
        if old.replaced_by:
            raise Conflict(f"{old.id} is replaced already. Reassign {old.replaced_by}.")
        entry = self.entries.body(old)
        addressees = self.entries.addressees(old.author, entry)
        to = list(asked.to) or self._projects(addressees)
        if not to:
            raise Invalid(f"{old.id} went to no project. Say who gets it with --to.")
        words = "\n\n".join(filter(None, [entry.text, *self._story(old, asked.text)]))
        request = api.SendRequest(
            type=old.type,
            text=words,
            tldr=entry.tldr
            or (text.opening(entry.text, limits.LINE) if len(words) > limits.TLDR_REQUIRED else ""),
            to=to,
            any=asked.any
            or not (len(to) == 1 and ("#" in to[0] or names.parse(to[0]).project == names.OPERATOR)),
            room=old.room or "",
            direct=not old.room,
            replaces="" if takes_over else old.id,
            expires=asked.expires or entry.lifetime,
            attach=asked.attach,
            choices=entry.choices if names.parse(to[0]).project == names.OPERATOR else (),
        )
        if asked.HasField("branch"):
            request.branch, request.folder = asked.branch, asked.folder
        elif entry.HasField("commits"):
            request.branch, request.folder = entry.commits.commit, self.ctx.tables.commits.source(old.id)
        had = {*addressees, *self.ctx.tables.tasks.halts(old.id), *self._workers(old)}
        former = [self.directory.name(place) for place in had if names.is_seat(place.seat)]
        taken_over = old if takes_over else None
        return Handover(request, old.thread or old.id, commits.files_of(entry), sorted(former), taken_over)

    def carry_over(self, handover: Handover, event: Event, audience: Audience) -> None:
        entry = event.entry
        entry.thread = handover.thread
        if (
            len(entry.attachments) + len(handover.files) + handover.request.HasField("branch")
            > limits.ATTACHMENTS
        ):
            raise TooLarge(f"An entry is limited to {limits.ATTACHMENTS} attachments. Add none.")
        entry.attachments.extend(handover.files)
        self.attachments.send_again(handover.files, event.id, audience)
        if (old := handover.taken_over) and self.entries.state(old) == "open":
            self.asks.withdraw(Seat(names.OPERATOR, ""), old)
            notice = f"The person has handed your ask {old.id} on, as {event.id}. Its answer goes to them."
            self.asks.filing.tell(old.seat, notice, about=old.id, wake=True)

    def _projects(self, addressees: list[Place]) -> list[str]:
        """A guest's project is reached only by its machine's name."""
        found = (
            self.directory.name(Place(device, seat).project)
            if self.directory.host(device).party.is_guest
            else names.project_of(seat)
            for device, seat in addressees
            if seat != names.OPERATOR
        )
        return list(dict.fromkeys(found))

    def _workers(self, old: Filed) -> list[Place]:
        return [each.place for each in self.entries.deliveries(old.id) if each.working_at or each.answered_at]

    def _story(self, old: Filed, note: str) -> list[str]:
        """Others' words stay quoted. What was said in another room, or in private, stays there."""
        said = [f"Handed on from {old.id}. {note}".strip()]
        for each in self.entries.deliveries(old.id):
            if each.note and each.working_at:
                said.append(f"The last note of {self._name(each.place)}:\n{text.quoted(each.note)}")
        thread = self.ctx.tables.entries.in_thread(old.thread or old.id, END, _QUOTED)
        for filed in reversed(thread):
            if filed.room == old.room and filed.rank > old.rank and filed.state not in entries.STALE:
                said.append(self._quote(filed, self.entries.body(filed)))
        return said

    def _quote(self, filed: Filed, entry: Entry) -> str:
        if filed.outcome == tasks.Outcome.WORKING:
            return ""
        facts = "".join(
            [f", {entry.outcome}" * bool(entry.outcome), ", with commits" * entry.HasField("commits")]
        )
        words = text.quoted(text.opening(entry.tldr or entry.text, limits.TLDR))
        return f"{filed.type} {filed.id} from {self._name(filed.sender)}{facts}:\n{words}"

    def _name(self, place: Place) -> str:
        return names.written(place.seat, self.directory.host(place.device).name)
