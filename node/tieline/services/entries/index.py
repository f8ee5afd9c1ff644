"""Finding entries, and who may read them."""

import re
from dataclasses import dataclass
from datetime import datetime

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import entries, names, roles
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.rooms import Rooms
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.receipts import AnyDelivery
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry


@dataclass
class Entries:
    ctx: Context
    rooms: Rooms
    directory: Directory

    def body(self, filed: Filed) -> Entry:
        original = self.ctx.tables.erasures.original(filed.seq) if filed.state == "withdrawn" else None
        return original or self.ctx.tables.journal.event(filed.seq).entry

    def state(self, filed: Filed) -> str:
        return entries.state_now(filed.state, filed.expires_at, self.ctx.now())

    def addressees(self, author: str, entry: Entry) -> list[Place]:
        return [self.directory.place(author, address) for address in entry.to]

    def letter(self, filed: Filed, seat: Seat) -> Letter | None:
        return self.ctx.tables.inbox.get(filed.id, seat.name)

    def delivery(self, entry_id: str, place: Place) -> AnyDelivery | None:
        tables = self.ctx.tables
        return (
            tables.receipts.get(entry_id, place) if place.device else tables.inbox.get(entry_id, place.seat)
        )

    def deliveries(self, entry_id: str) -> list[AnyDelivery]:
        """All that is known of the entry at any seat. Of the seats here, only those that it was meant for."""
        tables = self.ctx.tables
        here = [*tables.project_mail.of_entry(entry_id), *tables.inbox.of_entry(entry_id)]
        return [*here, *tables.receipts.of_entry(entry_id)]

    def asker(self, author: str, entry: Entry) -> Place | None:
        """The writer of the open ask that a room entry replies to."""
        parent = self.ctx.tables.entries.get(entry.re) if entry.room else None
        if parent is None or self.state(parent) != "open":
            return None
        may_see_it = author == HERE or roles.shared(parent.room, self.directory.host(author).party)
        return parent.sender if may_see_it else None

    def for_the_person(self) -> list[Filed]:
        """The open asks that wait on the person. Nobody sits at a box, so an admin's machine has them all."""
        found = self.ctx.tables.entries.asks_to_a_person(anywhere=self._is_admin())
        return [ask for ask in found if self.state(ask) == "open"]

    def may_read(self, seat: Seat, filed: Filed) -> bool:
        if seat.name == names.OPERATOR or filed.sender == seat.place:
            return True
        if filed.room:
            return self.rooms.holds(seat, filed.room) or self.letter(filed, seat) is not None
        return self.ctx.tables.entries.is_party(seat.name, filed)

    def is_for(self, seat: Seat, typed: str) -> bool:
        """On an admin's machine, what was sent to any operator is for this one too."""
        try:
            filed = self.find(seat, typed)
        except (NotFound, Conflict):
            return False
        is_for_a_person = any(to.seat == names.OPERATOR for to in self.body(filed).to)
        stands_in = seat.name == names.OPERATOR and self._is_admin() and is_for_a_person
        return stands_in or self.letter(filed, seat) is not None

    def _is_admin(self) -> bool:
        return self.directory.host(HERE).role == "admin"

    def find(self, seat: Seat, typed: str) -> Filed:
        """The entry that the seat means by an id, the start of one, or a `ts`."""
        wanted = typed.strip().lower()[: limits.NAME]
        if re.fullmatch("[0-9a-f]{1,16}", wanted):
            found = self.ctx.tables.entries.starting_with(wanted)
        else:
            found = self.ctx.tables.entries.written_at(moment(wanted))
        readable = [filed for filed in found if self.may_read(seat, filed)]
        if len(readable) > 1:
            raise Conflict(f"{wanted} fits {names.listed([f.id for f in readable], 3)}. Give the whole id.")
        if not readable:
            raise NotFound(f"No entry that you can read is {wanted}. `tieline history` lists ids.")
        return readable[0]


def moment(typed: str) -> float:
    try:
        return datetime.fromisoformat(typed.upper()).timestamp()
    except (ValueError, OverflowError):
        raise Invalid(f"{typed!r} is not an entry's id or time. `tieline history` lists ids.") from None
