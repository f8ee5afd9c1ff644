"""One sentence for the person, on what became of what they have just sent."""

from dataclasses import dataclass

from tieline.rules import names
from tieline.rules.delivery import Outlook, Stage
from tieline.services.mail.status import Status
from tieline_proto import node_pb2 as api

_CLAUSES = {
    Outlook.GONE: ", which is gone, and gets it if it is resumed",
    Outlook.HELD: ", which is busy, and is woken when it is free",
    Outlook.DEAF: ", which cannot be woken, and sees it at its next turn",
}


@dataclass
class Sent:
    status: Status

    def is_awaited(self, ask: str) -> bool:
        """Ask before the answer is sent, as that ends the wait."""
        return any(ask in asks for asks in self.status.waiters.awaits.values())

    def sentence(self, sent: api.Sent, *, was_awaited: bool) -> str:
        entries, directory = self.status.entries, self.status.directory
        if not (filed := self.status.ctx.tables.entries.get(sent.id)):
            return "Queued for the first agent that is free."
        whom = names.listed(sent.to) or f"the room {sent.room}"
        places = entries.addressees(filed.author, entries.body(filed))
        contacts = filter(None, map(directory.contact, {place.device for place in places}))
        if away := sorted(contact.host for contact in contacts if not contact.in_contact):
            return f"Kept for {whom}, until {names.listed(away)} can be reached."
        if was_awaited:
            return f"Sent to {whom}, which was waiting for it."
        if len(places) != 1 or not (seat := directory.seat(places[0])) or names.is_run(seat.name):
            return f"Sent to {whom}."
        delivery = next((each for each in entries.deliveries(sent.id) if each.place == seat.place), None)
        if not sent.wakes and seat.liveness != "gone":
            return f"Sent to {whom}, without waking it."
        if delivery and delivery.furthest() is not Stage.DELIVERED:
            return f"Sent to {whom}."
        outlook = self.status.waiters.outlook(self.status.seats.observed(seat), None)
        return f"Sent to {whom}{_CLAUSES.get(outlook, '')}."
