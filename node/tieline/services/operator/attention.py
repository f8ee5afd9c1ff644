"""What is waiting on the operator: asks, permission dialogs, stopped loops and stalled deliveries."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import names, text, waking
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.operator.dismissed import Dismissed
from tieline.services.operator.rows import Json, Rows, quote
from tieline.services.seats.directory import Directory
from tieline.store.receipts import AnyDelivery

_RECENT = 500  # The latest stops, stalls, and asks to other machines' operators, that are looked at.
_DEED_FRESH = 7 * 86_400.0
_STOP_FRESH = 86_400.0  # Seconds that a stopped wake-up stays on the list.


@dataclass
class Attention:
    ctx: Context
    directory: Directory
    entries: Entries
    rows: Rows
    dismissed: Dismissed

    def items(self, seats: list[Json], unsent: list[Json]) -> list[Json]:
        """What stops work comes before the asks, which may be many."""
        outages, notices = self._outages(unsent), [*self._stops(), *self._stalls()]
        for item in (*outages, *notices):
            item["dismissible"] = True
        return self.dismissed.left_of([*self.stuck(seats), *outages, *self._asks(), *notices, *self.deeds()])

    def unlisted_asks(self) -> int:
        return max(0, len(self.entries.for_the_person()) - limits.BOARD)

    def stuck(self, seats: list[Json]) -> list[Json]:
        return [
            {"key": f"dialog {seat['seat']}", "kind": "dialog", "at": seat["since"], "seat": seat}
            for seat in seats
            if seat["activity"] == "needs_user" and seat["liveness"] != "gone"
        ]

    def deeds(self) -> list[Json]:
        """What agents have lately done to this machine or its mesh, and the person has not dismissed."""
        since = self.ctx.now() - _DEED_FRESH
        items: list[Json] = [
            {
                "key": f"agent {note.seq}",
                "kind": "agent",
                "at": note.at,
                "reason": text.safe(note.event.note.text),
                "dismissible": True,
            }
            for note in self.ctx.tables.journal.notes("agent", limits.BOARD)
            if note.at > since
        ]
        return self.dismissed.left_of(items)

    def _asks(self) -> list[Json]:
        """One from a machine that is out of the mesh can get no answer."""
        return [
            {"key": f"ask {ask.id}", "kind": "ask", "at": ask.dated}
            | {"entry": self.rows.row(ask, limits.TLDR_REQUIRED)}
            | {"dismissible": not self.directory.is_member(ask.author)}
            for ask in self.entries.for_the_person()[: limits.BOARD]
        ]

    def _stops(self) -> list[Json]:
        """One item for each pair of seats, or for each machine that is over its cap."""
        tables, since, items = self.ctx.tables, self.ctx.now() - _STOP_FRESH, dict[str, Json]()
        stopped: list[AnyDelivery] = [
            *tables.inbox.stopped(since, _RECENT),
            *tables.receipts.stopped(since, _RECENT),
        ]
        for each in sorted(stopped, key=lambda each: -(each.delivered_at or 0)):
            if not (filed := tables.entries.get(each.entry)):
                continue
            ends, rule = [filed.sender, each.place], str(each.reason)
            who = sorted(map(self.directory.name, ends))
            if rule == Reason.CAP:
                who = [self.directory.host(end.device).name for end in ends]
            elif any(self._was_prompted(end) for end in ends):
                continue
            key = f"{rule} {' '.join(who)}"[: limits.LINE]
            item = {"key": key, "kind": rule, "at": each.delivered_at, "id": filed.id, "who": who, "count": 0}
            items.setdefault(key, item | {"reason": waking.SPARED[rule]})["count"] += 1
        return list(items.values())

    def _was_prompted(self, place: names.Place) -> bool:
        """A person's prompt or entry ends the seat's row of wake-ups."""
        seat = None if place.device else self.ctx.tables.seats.get(place.seat)
        return seat is not None and not seat.chain

    def _stalls(self) -> list[Json]:
        items = []
        for logged in self.ctx.tables.journal.notes("stall", limits.BOARD):
            note, at = logged.event.note, logged.at
            if (ask := self.ctx.tables.entries.get(note.entry)) and self.entries.state(ask) == "open":
                item = {"key": f"stall {ask.id}", "kind": "stall", "at": at, "id": ask.id}
                items.append(item | {"reason": text.safe(note.text), "text": quote(self.entries.body(ask))})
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
