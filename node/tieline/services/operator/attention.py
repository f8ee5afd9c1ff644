"""What is waiting on the operator: asks, permission dialogs, stopped loops and stalled deliveries."""

import json
from dataclasses import dataclass

from tieline import limits
from tieline.errors import TooLarge
from tieline.rules import names, text, waking
from tieline.services.core import Core
from tieline.services.operator.rows import Json, Rows, quote
from tieline_proto.events_pb2 import Event

_RECENT = 500  # The latest stops, stalls, and asks to other machines' operators, that are looked at.
_STOP_FRESH = 86_400.0  # Seconds that a stopped wake-up stays on the list.


@dataclass
class Attention:
    core: Core
    rows: Rows

    def items(self, seats: list[Json], unsent: list[Json]) -> list[Json]:
        """A dismissed item comes back if its cause recurs, which gives it a later `at`."""
        dismissed = self._dismissed()
        notices = [*self._stops(), *self._stalls(), *self._outages(unsent)]
        return [
            *self._asks(),
            *(
                {"key": f"dialog {seat['seat']}", "kind": "dialog", "at": seat["since"], "seat": seat}
                for seat in seats
                if seat["activity"] == "needs_user" and seat["liveness"] != "gone"
            ),
            *(item for item in notices if item["at"] > dismissed.get(item["key"], 0)),
        ]

    def dismiss(self, key: str) -> None:
        if len(key) > limits.LINE:
            raise TooLarge(f"An item's key is limited to {limits.LINE} characters. Reload the page.")
        kept = [item for item in self._dismissed().items() if item[0] != key][-_RECENT * 2 :]
        self.core.ctx.store.set_meta("dismissed", json.dumps(dict(kept) | {key: self.core.ctx.now()}))

    def _dismissed(self) -> dict[str, float]:
        return dict(json.loads(self.core.ctx.store.meta("dismissed") or "{}"))

    def _asks(self) -> list[Json]:
        """Oldest first. Only an admin hears of the asks to other machines' operators."""
        table, ledger = self.core.ctx.tables.entries, self.core.ledger
        asks = table.select(
            "JOIN deliveries INDEXED BY deliveries_owed ON entry = id WHERE owed AND deliveries.seat = ?"
            " ORDER BY arrival LIMIT ?",
            *(names.OPERATOR, limits.BOARD),
        )
        if self.core.ctx.peers.me().role == "admin":
            asks += table.select(
                "WHERE id IN (SELECT entry FROM deliveries WHERE wake = 'person' AND device != ''"
                " ORDER BY delivered_at DESC LIMIT ?) AND +state = 'open' AND seat != ? LIMIT ?",
                *(_RECENT, names.OPERATOR, limits.BOARD),
            )
        return [
            {"key": f"ask {ask.id}", "kind": "ask", "at": ask.dated, "entry": self.rows.row(ask)}
            for _, ask in sorted({ask.seq: ask for ask in asks}.items())
            if ledger.state(ask) == "open"
        ]

    def _stops(self) -> list[Json]:
        """One item for each pair of seats, or for each machine that is over its cap."""
        core, items = self.core, dict[str, Json]()
        for entry_id, device, seat, rule, at, author, writer in core.ctx.store.rows(
            "SELECT entry, device, deliveries.seat, wake, delivered_at, author, entries.seat"
            " FROM deliveries CROSS JOIN entries ON id = entry WHERE wake IN ('loop', 'cap')"
            " AND delivered_at > ? ORDER BY delivered_at DESC LIMIT ?",
            *(core.ctx.now() - _STOP_FRESH, _RECENT),
        ):
            ends = [names.Place(author, writer), names.Place(device, seat)]
            who = sorted(map(core.directory.name, ends))
            if rule == "cap":
                who = [core.directory.host(end.device).name for end in ends]
            elif any(self._was_prompted(end) for end in ends):
                continue
            key = f"{rule} {' '.join(who)}"[: limits.LINE]
            item = {"key": key, "kind": rule, "at": at, "id": entry_id, "who": who, "count": 0}
            items.setdefault(key, item | {"reason": waking.SPARED[rule]})["count"] += 1
        return list(items.values())

    def _was_prompted(self, place: names.Place) -> bool:
        """A person's prompt or entry ends the seat's row of wake-ups."""
        seat = None if place.device else self.core.seats.get(place.seat)
        return seat is not None and not seat.chain

    def _stalls(self) -> list[Json]:
        core, items = self.core, []
        for at, body in core.ctx.store.rows(
            "SELECT at, body FROM journal WHERE author = '' AND lane IS NULL AND kind = 'stall'"
            " ORDER BY seq DESC LIMIT ?",
            limits.BOARD,
        ):
            note = Event.FromString(body).note
            if (ask := core.ledger.get(note.entry)) and core.ledger.state(ask) == "open":
                item = {"key": f"stall {ask.id}", "kind": "stall", "at": at, "id": ask.id}
                items.append(item | {"reason": text.safe(note.text), "text": quote(core.ledger.body(ask))})
        return items

    def _outages(self, unsent: list[Json]) -> list[Json]:
        """One item for each machine for which an ask or an addressed entry waits."""
        items: dict[str, Json] = {}
        for stray in sorted(unsent, key=lambda stray: -stray["at"]):
            if stray["pressing"]:
                item: Json = {"key": f"outage {stray['host']}", "kind": "outage", "count": 0}
                item |= {field: stray[field] for field in ("at", "id", "host", "reason")}
                items.setdefault(item["key"], item)["count"] += 1
        return list(items.values())
