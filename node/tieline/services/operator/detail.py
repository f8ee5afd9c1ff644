"""One entry opened: its whole text, its thread or transcript, and its way to each recipient."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import NotFound
from tieline.rules import names, text, tracing, waking
from tieline.services.core import Core
from tieline.services.operator.rows import Json, Rows
from tieline.store.tables import Filed, Seat
from tieline_proto import node_pb2 as api

THREAD = 30  # Entries of a thread that come at once, the latest first.
_READER = Seat(names.HERE, names.OPERATOR, "")
_TROUBLES = ("undeliverable", "unsent", "carried")  # These recipients come first.
_DECIDED = {waking.READ_FIRST: "It read the entry before a wake-up was needed."}


@dataclass
class Detail:
    core: Core
    rows: Rows

    def of(self, entry_id: str, most: int) -> Json:
        """Runs inside a write, because a trace checks whether each seat still lives."""
        core = self.core
        if filed := core.ledger.get(entry_id):
            row, thread = self.rows.row(filed, limits.TEXT_BYTES), self._thread(filed, most)
        elif parked := [event for event in core.sending.parked(_READER, entry_id) if event.id == entry_id]:
            row, thread = self.rows.parked(entry_id, parked[0].at, parked[0].entry), []
        else:
            raise NotFound("This machine no longer has that entry. It may have been pruned.")
        wakes = {
            core.directory.name(delivery.place): delivery.wake
            for delivery in core.ctx.tables.deliveries.select("WHERE entry = ? AND meant", entry_id)
        }
        recipients = sorted(
            core.tracing.status(_READER, entry_id).recipients, key=lambda each: each.state not in _TROUBLES
        )
        return {
            "entry": row,
            "recipients": [_recipient(each, wakes.get(each.seat, "")) for each in recipients],
            "totals": tracing.totals([each.state for each in recipients]),
            "thread": [self.rows.row(each, limits.TLDR_REQUIRED) for each in thread[-most:]],
            "earlier": len(thread) > most,
        }

    def _thread(self, filed: Filed, most: int) -> list[Filed]:
        """Oldest first, and one more than is wanted if there are more."""
        root = self.core.ledger.get(filed.thread or filed.id)
        latest = self.core.ctx.tables.entries.select(
            "WHERE thread = ? ORDER BY rank DESC, id DESC LIMIT ?", filed.thread or filed.id, most + 1
        )
        return [*filter(None, [root]), *reversed(latest)]


def _recipient(recipient: api.Recipient, wake: str) -> Json:
    decision = _DECIDED.get(wake, "")
    if wake in waking.SPARED and waking.SPARED[wake] not in recipient.explanation:
        decision = f"It was not woken: {waking.SPARED[wake]}."
    return {
        "seat": recipient.seat,
        "state": recipient.state,
        "remote": recipient.evidence == "remote",
        "hops": [{"state": hop.state, "at": hop.at} for hop in recipient.hops],
        "explanation": text.safe(f"{recipient.explanation} {decision}".strip()),
        "note": text.safe(recipient.note),
    }
