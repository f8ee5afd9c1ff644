"""Messages that never arrived: refused, parked, unsent, expired unread, or undeliverable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from tieline.rules import entries, names, text, tracing
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.journal import MAIL
from tieline.services.operator.backlog import MOST, Backlog
from tieline.services.operator.rows import Json, quote
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline_proto.events_pb2 import Entry

_RECENT = 1_000  # The latest expired entries and failed deliveries, among which those to list are found.
_FINAL = ("refused", "expired", "undeliverable")
_ON_ITS_WAY = 10.0  # Seconds that an entry may take to a machine in contact before it is listed.


@dataclass
class Strays:
    ctx: Context
    directory: Directory
    entries: Entries
    backlog: Backlog

    def items(self, unsent: list[Json]) -> list[Json]:
        found = [*self._refused(), *self._parked(), *unsent, *self._expired(), *self._undeliverable()]
        for item in found:
            item["dismissible"] = item["state"] in _FINAL
        return sorted(found, key=lambda item: -item["at"])

    def unlisted_parked(self) -> int:
        parked = self.ctx.tables.parked
        return max(0, sum(map(parked.count, parked.seats())) - MOST)

    def unsent(self) -> list[Json]:
        hosts = self.ctx.peers.hosts()
        return [item for device in hosts if hosts[device].standing == "member" for item in self._owed(device)]

    def _owed(self, device: str) -> list[Json]:
        """Each entry that would wake a seat there, and the rooms' notes together as one item."""
        contact = self.directory.contact(device)
        assert contact
        overdue = self.ctx.now() - _ON_ITS_WAY * contact.in_contact
        listens = cache(lambda room: any(seat.device == device for seat in self.directory.seats_in(room)))

        def items(found: list[Filed]) -> Iterator[Json]:
            for filed in found:
                if filed.received_at > overdue or self.entries.state(filed) in entries.STALE:
                    continue
                entry = self.entries.body(filed)
                is_for = any(to.device == device for to in entry.to) if entry.to else listens(entry.room)
                if not (is_for and entry.text):
                    continue
                if filed.author:
                    state, reason = "unconfirmed", f"No word of its delivery: {contact.heard}."
                else:
                    state = self.ctx.peers.progress(device, MAIL, filed.seq)
                    reason = tracing.in_transit(state, contact)
                pressing = bool(entry.to or filed.state == "open") and not (entry.hush or filed.author)
                about = {"key": f"{device} {filed.id}", "host": contact.host, "pressing": pressing}
                yield self._item(state, filed, entry, reason) | about

        waking, notes = self.backlog.own(device)
        told = list(items(notes))
        together = [note | {"others": len(told) - 1} for note in told[:1]]
        return [*items(waking), *together, *items(self.backlog.foreign(device))]

    def _refused(self) -> list[Json]:
        return [
            {"key": f"refused {seq}", "state": "refused", "at": at, "from": event.note.seat}
            | {"reason": text.safe(event.note.text.removeprefix(f"{event.note.seat} "))}
            for seq, _, at, _, event in self.ctx.tables.journal.notes("refused", MOST)
        ]

    def _parked(self) -> list[Json]:
        reason = "Its sender is over budget. It goes out as the budget refills."
        return [
            self._describe("parked", event.id, event.at, names.HERE, event.entry) | {"reason": reason}
            for event in self.ctx.tables.parked.latest_for_budget(MOST)
        ]

    def _expired(self) -> list[Json]:
        # Marks go only to an entry's author and to admins, so no other machine knows that none read it.
        is_admin = self.ctx.peers.me().role == "admin"
        unread = (
            filed
            for filed in self.ctx.tables.entries.expired(_RECENT)
            if not filed.is_history and (is_admin or not filed.author)
            if not any(each.meant and each.read_at for each in self.entries.deliveries(filed.id))
        )
        found = islice(unread, MOST)
        reason = "It expired before any seat was known to have read it."
        return [self._item("expired", filed, self.entries.body(filed), reason) for filed in found]

    def _undeliverable(self) -> list[Json]:
        tables, waking, notes = self.ctx.tables, list[Json](), list[Json]()
        failures = {receipt.entry: receipt for receipt in tables.receipts.failed(_RECENT)}
        for filed in sorted(filter(None, map(tables.entries.get, failures)), key=lambda filed: -filed.seq):
            receipt, entry = failures[filed.id], self.entries.body(filed)
            is_note = filed.type not in entries.ASKS and all(to.device != receipt.device for to in entry.to)
            reason = f"Not delivered to {self.directory.name(receipt.place)}: {receipt.note}"
            (notes if is_note else waking).append(self._item("undeliverable", filed, entry, reason))
        return waking[:MOST] + [note | {"others": len(notes) - 1} for note in notes[:1]]

    def _item(self, state: str, filed: Filed, entry: Entry, reason: str) -> Json:
        return self._describe(state, filed.id, filed.dated, filed.author, entry) | {
            "reason": text.safe(reason)
        }

    def _describe(self, state: str, entry_id: str, at: float, author: str, entry: Entry) -> Json:
        name = self.directory.name
        return {
            "key": f"{state} {entry_id}",
            "state": state,
            "id": entry_id,
            "at": at,
            "from": name(names.Place(author, entry.seat)),
            "to": [name(place) for place in self.entries.addressees(author, entry)],
            "room": entry.room,
            "text": quote(entry),
        }
