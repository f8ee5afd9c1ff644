"""Messages that never arrived: refused, parked, unsent, expired unread, or undeliverable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tieline.rules import entries, names, text, tracing
from tieline.services.core import Core
from tieline.services.journal import MAIL
from tieline.services.operator.backlog import MOST, NOTE, Backlog
from tieline.services.operator.rows import Json, quote
from tieline.store.tables import Filed
from tieline_proto.events_pb2 import Entry, Event

_RECENT = 1_000  # The latest expired entries and failed deliveries, among which those to list are found.
_ON_ITS_WAY = 10.0  # Seconds that an entry may take to a machine in contact before it is listed.


@dataclass
class Strays:
    core: Core
    backlog: Backlog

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
        overdue = core.ctx.now() - _ON_ITS_WAY * contact.in_contact
        listens = cache(lambda room: any(seat.device == device for seat in core.directory.seats_in(room)))

        def items(found: list[Filed]) -> Iterator[Json]:
            for filed in found:
                if filed.received_at > overdue or core.ledger.state(filed) in entries.STALE:
                    continue
                entry = core.ledger.body(filed)
                is_for = any(to.device == device for to in entry.to) if entry.to else listens(entry.room)
                if not (is_for and entry.text):
                    continue
                if filed.author:
                    state, reason = "unconfirmed", f"No word of its delivery: {contact.heard}."
                else:
                    state = core.ctx.peers.progress(device, MAIL, filed.seq)
                    reason = tracing.in_transit(state, contact)
                pressing = bool(entry.to or filed.state == "open") and not (entry.hush or filed.author)
                about = {"key": f"{device} {filed.id}", "host": contact.host, "pressing": pressing}
                yield self._item(state, filed, entry, reason) | about

        waking, notes = self.backlog.own(device)
        told = list(items(notes))
        together = [note | {"others": len(told) - 1} for note in told[:1]]
        return [*items(waking), *together, *items(self.backlog.foreign(device))]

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
            *(_RECENT, self.core.ctx.peers.me().role == "admin", MOST),
        )
        reason = "It expired before any seat was known to have read it."
        return [self._item("expired", filed, self.core.ledger.body(filed), reason) for filed in found]

    def _undeliverable(self) -> list[Json]:
        core = self.core
        failures = core.ctx.store.rows(
            f"SELECT entry, f.device, f.seat, note, {NOTE.format('f.device')} FROM"
            " (SELECT * FROM deliveries WHERE failed_at IS NOT NULL ORDER BY failed_at DESC LIMIT ?) f"
            " CROSS JOIN entries ON entries.id = entry CROSS JOIN journal USING (seq)"
            " GROUP BY seq ORDER BY seq DESC",
            _RECENT,
        )

        def item(entry_id: str, device: str, seat: str, note: str, _: bool) -> Json:
            filed = core.ledger.get(entry_id)
            assert filed
            reason = f"Not delivered to {core.directory.name(names.Place(device, seat))}: {note}"
            return self._item("undeliverable", filed, core.ledger.body(filed), reason)

        notes = [failure for failure in failures if failure[-1]]
        together = [item(*note) | {"others": len(notes) - 1} for note in notes[:1]]
        return [item(*failure) for failure in [each for each in failures if not each[-1]][:MOST]] + together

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
