"""One entry opened: its whole text, its thread or transcript, and its way to each recipient."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import text, tracing, waking
from tieline.rules.waking import Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.mail.status import Status
from tieline.services.operator.rows import READER, Json, Rows, pruned
from tieline.services.operator.task_board import TaskBoard
from tieline.services.seats.directory import Directory
from tieline.store.entries import END, Filed
from tieline.store.receipts import AnyDelivery
from tieline_proto import node_pb2 as api

THREAD = 30  # Entries of a thread that come at once, the latest first.
_TROUBLES = ("undeliverable", "unsent", "carried")  # These recipients come first.


@dataclass
class Detail:
    ctx: Context
    directory: Directory
    entries: Entries
    status: Status
    rows: Rows
    board: TaskBoard

    def of(self, entry_id: str, most: int) -> Json:
        if filed := self.ctx.tables.entries.get(entry_id):
            row, thread = self.rows.row(filed, limits.TEXT_BYTES), self._thread(filed, most)
            task = self._task(filed, thread)
        elif parked := [
            event for event in self.ctx.tables.parked.starting_with(entry_id) if event.id == entry_id
        ]:
            row, thread = self.rows.parked(entry_id, parked[0].at, parked[0].entry), []
            task = self.board.card(parked[0])
        else:
            raise pruned()
        known = {self.directory.name(each.place): each for each in self.entries.deliveries(entry_id)}
        recipients = sorted(
            self.status.of(READER, entry_id).recipients, key=lambda each: each.state not in _TROUBLES
        )
        return {
            "entry": row,
            "recipients": [_recipient(each, known.get(each.seat)) for each in recipients],
            "task": task,
            "totals": tracing.totals([each.state for each in recipients]),
            "thread": [self.rows.row(each, limits.TLDR_REQUIRED) for each in thread[-most:]],
            "earlier": len(thread) > most,
        }

    def _task(self, filed: Filed, thread: list[Filed]) -> Json | None:
        """The entry's own card, or else that of the latest task of its conversation."""
        return next(filter(None, map(self.board.card, [filed, *reversed(thread)])), None)

    def _thread(self, filed: Filed, most: int) -> list[Filed]:
        """Oldest first, and one more than is wanted if there are more."""
        root = self.ctx.tables.entries.get(filed.thread or filed.id)
        latest = self.ctx.tables.entries.in_thread(filed.thread or filed.id, END, most + 1)
        return [*filter(None, [root]), *reversed(latest)]


def _recipient(recipient: api.Recipient, delivery: AnyDelivery | None) -> Json:
    decision = ""
    if delivery and delivery.wake == Wake.READ_FIRST:
        decision = "It read the entry before a wake-up was needed."
    elif delivery and delivery.reason and waking.SPARED[delivery.reason] not in recipient.explanation:
        decision = f"It was not woken: {waking.SPARED[delivery.reason]}."
    return {
        "seat": recipient.seat,
        "state": recipient.state,
        "remote": recipient.evidence == "remote",
        "hops": [{"state": hop.state, "at": hop.at} for hop in recipient.hops],
        "explanation": text.safe(f"{recipient.explanation} {decision}".strip()),
        "note": text.safe(recipient.note),
    }
