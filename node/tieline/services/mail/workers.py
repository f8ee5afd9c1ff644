"""Which seat has which task, and telling its lead at once when that seat stops working on it."""

from dataclasses import dataclass

from tieline.rules import names, tasks
from tieline.rules.names import HERE, Place
from tieline.rules.tasks import Halt
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.journal import Journal
from tieline.services.mail.filing import Filing
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry, Mark

_OWED = 100  # Asks of one seat that a dead turn is reported for.


@dataclass
class Workers:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    receipts: Receipts
    filing: Filing

    def filed(self, ask: Filed, entry: Entry) -> None:
        """A REQUEST that the queue did not hand out may be a passing word, so it lapses unless taken up."""
        if ask.kind != "message" or ask.is_history or not (entry.any or ask.type == "REQUEST"):
            return
        on_call = self.ctx.tables.on_call.at
        until = None if entry.any else self.ctx.now() + self.ctx.settings.silence_timeout
        for address in self.entries.addressees(ask.author, entry):
            seats = [seat.place for seat in self.directory.seats_at(address, ask.room)]
            agents = [place for place in seats if place != ask.sender and tasks.is_agent(place.seat)]
            is_shared = names.is_project(address.seat) and (len(entry.to) > 1 or on_call(address))
            if len(agents) == 1 and not is_shared:
                self.ctx.tables.tasks.give(ask.id, agents[0], until)
        self.changed(ask)

    def took_up(self, ask: Filed, place: Place) -> None:
        self.ctx.tables.tasks.resume(place)
        if ask.type == "REQUEST" and ask.state == "open":
            self.ctx.tables.tasks.give(ask.id, place, None)
            self.changed(ask)

    def changed(self, ask: Filed) -> None:
        """Other machines know a room's tasks from its entries, and a direct one only from the card."""
        if not ask.room:
            self.ctx.card_is_stale(ask.seat)  # The worker's part is compared when the card is made.

    def turn_died(self, seat: Seat, cause: Halt) -> None:
        table = self.ctx.tables.tasks
        table.halt("", seat.place, cause, self.ctx.now())
        for letter in self.ctx.tables.inbox.owed(seat.name, _OWED, newest_first=True):
            ask = self.ctx.tables.entries.get(letter.entry)
            has_begun = letter.woken_at or letter.read_at or letter.working_at
            if ask and has_begun and self.rests_on(ask, seat.place) and self._halt(ask, seat.place, cause):
                self.receipts.emit(ask, seat.name, "halted", wake=cause)

    def heard(self, device: str, mark: Mark) -> None:
        if mark.state not in ("inherited", "working", "halted"):
            return
        if not (ask := self.ctx.tables.entries.get(mark.entry)) or ask.state != "open":
            return
        place = Place(device, mark.seat)
        if mark.state == "inherited":
            self.ctx.tables.tasks.take_from(ask.id, place)
        elif self.is_addressee(ask, place):
            if mark.state == "working":
                self.took_up(ask, place)
            elif mark.wake in (Halt.ERROR, Halt.LIMIT):
                self._halt(ask, place, Halt(mark.wake))

    def gone(self, place: Place) -> None:
        for entry_id in self.ctx.tables.tasks.all_of(place):
            if (ask := self.ctx.tables.entries.get(entry_id)) and self.entries.state(ask) == "open":
                self._halt(ask, place, Halt.GONE)

    def is_addressee(self, ask: Filed, place: Place) -> bool:
        """Any seat of an addressed project counts, as one may have inherited the ask."""
        addressees, project = (
            self.entries.addressees(ask.author, self.entries.body(ask)),
            names.project_of(place.seat),
        )
        return not addressees or (place.device, project) in {
            (device, names.project_of(seat)) for device, seat in addressees
        }

    def rests_on(self, ask: Filed, place: Place) -> bool:
        """Whether no answer can be expected without this seat."""
        if self.entries.state(ask) != "open" or ask.kind != "message":
            return False
        addressees = self.entries.addressees(ask.author, self.entries.body(ask))
        if place in addressees or ask.id in self.ctx.tables.tasks.all_of(place):
            return True
        meant = {each.place for each in self.entries.deliveries(ask.id) if tasks.is_agent(each.seat)}
        return bool(addressees) and meant == {place}

    def _halt(self, ask: Filed, place: Place, cause: Halt) -> bool:
        """Once for each cause. The notice holds nothing that another machine chose."""
        if not self.ctx.tables.tasks.halt(ask.id, place, cause, self.ctx.now()):
            return False
        if ask.author == HERE:
            if len(self.entries.body(ask).to) <= 1 and not self.ctx.tables.gathers.holds(ask.seat, ask.id):
                self.ctx.tables.entries.set_stalls_at(ask, None)
            why = f"its worker on {self.directory.host(place.device).name} {tasks.HALTS[cause]}"
            self.journal.note(
                "stall", f"An ask of {ask.seat} has stalled: {why}.", seat=ask.seat, entry=ask.id
            )
            step = f"`tieline status {ask.id}` says more, and `tieline reassign {ask.id}` hands it on."
            self.filing.tell(
                ask.seat, f"Your ask {ask.id} has stalled: {why}. {step}", about=ask.id, wake=True
            )
        return True
