"""Messages that never arrived: refused, parked, unsent, expired unread, or undeliverable."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, partial

from tieline.rules import names, text, tracing
from tieline.services.core import Core
from tieline.services.journal import MAIL
from tieline.services.overview.rows import Json, Rows, quote
from tieline.store.tables import Filed
from tieline_proto.events_pb2 import Entry, Event

MOST = 50  # The latest of each kind, and for unsent ones of each machine.
_EXPIRED = 1_000  # The latest expired entries, among which the unread ones are found.
_ON_ITS_WAY = 10.0  # Seconds that an entry may take to a machine in contact before it is listed.

# This node's entries that a device has not confirmed. The cost follows its backlog, and not the history.
_OWED = """
WHERE seq IN (SELECT seq FROM journal INDEXED BY journal_lanes CROSS JOIN entries e USING (seq)
  WHERE lane = ?1 AND seq >= ?2 AND at <= ?3 AND (targets IS NULL OR instr(targets, ?4))
  AND +state IN ('open', 'plain', 'answered') AND {} ORDER BY seq DESC LIMIT ?5)
ORDER BY seq DESC
"""
_MAY_WAKE = "(+state = 'open' OR instr(body, CAST(?4 AS BLOB)))"


@dataclass
class Strays:
    core: Core
    rows: Rows

    def items(self, unsent: list[Json]) -> list[Json]:
        found = [*self._refused(), *self._parked(), *unsent, *self._expired(), *self._undeliverable()]
        return sorted(found, key=lambda item: -item["at"])

    def unsent(self) -> list[Json]:
        hosts = self.core.ctx.peers.hosts()
        return [item for device in hosts if hosts[device].standing == "member" for item in self._owed(device)]

    def _owed(self, device: str) -> list[Json]:
        """Each entry that would wake a seat there, and the rooms' notes together as one item."""
        core, contact = self.core, self.core.directory.contact(device)
        assert contact
        progress = partial(core.ctx.peers.progress, device, MAIL)
        head = core.journal.head()
        if (first := bisect_left(range(head + 1), True, key=lambda n: progress(n) != "delivered")) > head:
            return []
        span = (MAIL, first, core.ctx.now() - _ON_ITS_WAY * contact.in_contact, device)
        listens = cache(lambda room: any(seat.device == device for seat in core.directory.seats_in(room)))

        def among(test: str) -> list[Json]:
            items = []
            for filed in core.ctx.tables.entries.select(_OWED.format(test), *span, MOST):
                entry, state = core.ledger.body(filed), progress(filed.seq)
                is_for = any(to.device == device for to in entry.to) if entry.to else listens(entry.room)
                if is_for and entry.text:
                    item = self._item(state, filed, entry, tracing.in_transit(state, contact))
                    pressing = bool(entry.to or filed.state == "open") and not entry.hush
                    items.append(
                        item | {"key": f"{device} {filed.id}", "host": contact.host, "pressing": pressing}
                    )
            return items

        notes = [note for note in among(f"NOT {_MAY_WAKE}") if not note["to"]]
        return among(_MAY_WAKE) + [note | {"others": len(notes) - 1} for note in notes[:1]]

    def _refused(self) -> list[Json]:
        found = self.core.ctx.store.rows(
            "SELECT seq, at, body FROM journal WHERE author = '' AND lane IS NULL AND kind = 'refused'"
            " ORDER BY seq DESC LIMIT ?",
            MOST,
        )
        return [
            {"key": f"refused {seq}", "state": "refused", "at": at, "from": note.seat}
            | {"reason": text.safe(note.text.removeprefix(f"{note.seat} "))}
            for seq, at, body in found
            if (note := Event.FromString(body).note)
        ]

    def _parked(self) -> list[Json]:
        bodies = self.core.ctx.store.column("SELECT body FROM parked ORDER BY n DESC LIMIT ?", MOST)
        reason = "Its sender is over budget. It goes out as the budget refills."
        return [
            self._describe("parked", event.id, event.at, names.HERE, event.entry) | {"reason": reason}
            for event in map(Event.FromString, bodies)
        ]

    def _expired(self) -> list[Json]:
        found = self.core.ctx.tables.entries.select(
            "WHERE seq IN (SELECT seq FROM entries WHERE state = 'expired' ORDER BY seq DESC LIMIT ?)"
            " AND NOT is_history"
            " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE entry = id AND meant AND read_at)"
            # Marks go only to an entry's author and to admins, so no other machine knows that none read it.
            " AND (author = '' OR ?) ORDER BY seq DESC LIMIT ?",
            *(_EXPIRED, self.core.ctx.peers.me().role == "admin", MOST),
        )
        reason = "It expired before any seat was known to have read it."
        return [self._item("expired", filed, self.core.ledger.body(filed), reason) for filed in found]

    def _undeliverable(self) -> list[Json]:
        core, items = self.core, {}
        for delivery in core.ctx.tables.deliveries.select(
            "WHERE failed_at IS NOT NULL ORDER BY failed_at DESC LIMIT ?", MOST
        ):
            if delivery.entry not in items and (filed := core.ledger.get(delivery.entry)):
                reason = f"Not delivered to {core.directory.name(delivery.place)}: {delivery.note}"
                items[filed.id] = self._item("undeliverable", filed, core.ledger.body(filed), reason)
        return list(items.values())

    def _item(self, state: str, filed: Filed, entry: Entry, reason: str) -> Json:
        return self._describe(state, filed.id, filed.dated, filed.author, entry) | {
            "reason": text.safe(reason)
        }

    def _describe(self, state: str, entry_id: str, at: float, author: str, entry: Entry) -> Json:
        name = self.core.directory.name
        return {
            "key": f"{state} {entry_id}",
            "state": state,
            "id": entry_id,
            "at": at,
            "from": name(names.Place(author, entry.seat)),
            "to": [name(place) for place in self.core.ledger.addressees(author, entry)],
            "room": entry.room,
            "text": quote(entry),
        }
