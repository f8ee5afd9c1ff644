"""Finding entries, and who may read them."""

import re
from dataclasses import dataclass
from datetime import datetime

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import entries, names
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.services.seats.rooms import Rooms
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto.events_pb2 import Entry


@dataclass
class Ledger:
    ctx: Context
    journal: Journal
    rooms: Rooms
    directory: Directory

    def get(self, entry_id: str | None) -> Filed | None:
        return self.ctx.tables.entries.get(entry_id) if entry_id else None

    def body(self, filed: Filed) -> Entry:
        return self.journal.event(filed.seq).entry

    def state(self, filed: Filed) -> str:
        return entries.state_now(filed.state, filed.expires_at, self.ctx.now())

    def addressees(self, author: str, entry: Entry) -> list[Place]:
        return [self.directory.place(author, address) for address in entry.to]

    def delivery(self, filed: Filed, seat: Seat) -> Delivery | None:
        return self.ctx.tables.deliveries.get(filed.id, HERE, seat.name)

    def may_read(self, seat: Seat, filed: Filed) -> bool:
        if seat.name == names.OPERATOR or filed.sender == seat.place:
            return True
        if filed.room:
            return self.rooms.holds(seat, filed.room) or self.delivery(filed, seat) is not None
        party = "SELECT 1 FROM parties WHERE seat = ? AND rank = ? AND entry = ?"
        return bool(self.ctx.store.value(party, seat.name, filed.rank, filed.id))

    def is_for(self, seat: Seat, typed: str) -> bool:
        try:
            return self.delivery(self.find(seat, typed), seat) is not None
        except (NotFound, Conflict):
            return False

    def find(self, seat: Seat, typed: str) -> Filed:
        """The entry that the seat means by an id, the start of one, or a `ts`."""
        wanted = typed.strip().lower()[: limits.NAME]
        if re.fullmatch("[0-9a-f]{1,16}", wanted):
            found = self.ctx.tables.entries.select("WHERE id >= ? AND id < ? LIMIT 50", wanted, wanted + "g")
        else:
            moment = _moment(wanted)
            found = self.ctx.tables.entries.select(
                "WHERE written_at BETWEEN ? AND ?", moment - 1e-6, moment + 1e-6
            )
        readable = [filed for filed in found if self.may_read(seat, filed)]
        if len(readable) > 1:
            raise Conflict(f"{wanted} fits {names.listed([f.id for f in readable], 3)}. Give the whole id.")
        if not readable:
            raise NotFound(f"No entry that you can read is {wanted}. `tieline history` lists ids.")
        return readable[0]


def _moment(typed: str) -> float:
    try:
        return datetime.fromisoformat(typed.upper()).timestamp()
    except (ValueError, OverflowError):
        raise Invalid(f"{typed!r} is not an entry's id or time. `tieline history` lists ids.") from None
