"""An entry as one reader sees it now."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Invalid
from tieline.rules import entries, text, waking
from tieline.services.context import Context
from tieline.services.entries.attachments import Files
from tieline.services.entries.index import Ledger
from tieline.services.seats.directory import Directory
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto import node_pb2 as api


@dataclass
class Views:
    ctx: Context
    directory: Directory
    ledger: Ledger
    files: Files

    def entry(self, reader: Seat, filed: Filed, delivery: Delivery | None = None) -> api.Entry:
        body, state = self.ledger.body(filed), self.ledger.state(filed)
        delivery = delivery or self.ledger.delivery(filed, reader)
        parent = self.ledger.get(filed.re)
        same_project = filed.seat.startswith(f"{reader.project}#") and filed.seat != reader.name
        return api.Entry(
            id=filed.id,
            ts=entries.stamp(filed.written_at),
            sender=self.directory.name(filed.sender),
            to=[self.directory.name(place) for place in self.ledger.addressees(filed.author, body)],
            type=filed.type,
            kind=filed.kind,
            room=filed.room,
            re=filed.re,
            re_state=self.ledger.state(parent) if parent else None,
            thread=filed.thread or filed.id,
            text=body.text,
            length=len(body.text),
            part=1,
            parts=1,
            tldr=body.tldr or None,
            subject=body.call.subject or None,
            wakes=bool(delivery and delivery.wake in waking.WAKING and state not in entries.STALE),
            sibling=bool(same_project and filed.folder and filed.folder == reader.folder),
            copies=filed.copies,
            state=state,
            replaces=body.replaces or None,
            replaced_by=filed.replaced_by,
            expires_at=None if filed.expires_at is None else entries.stamp(filed.expires_at),
            evidence="remote" if filed.author else "local",
            received_at=entries.stamp(filed.received_at),
            age_seconds=min(max(0, int(self.ctx.now() - filed.dated)), 2**32 - 1),
            attachments=[
                api.Attachment(name=file.name, size=file.size, arrived=self.files.arrived(file))
                for file in body.attachments
            ],
            routine=bool(filed.routine),
            inherited=bool(delivery and delivery.inherited),
            redelivered=bool(filed.redelivered),
        )


def clip(view: api.Entry) -> api.Entry:
    if len(view.text) > limits.CLIP:
        view.text, view.clipped = view.text[: limits.CLIP], True
    return view


def cut_to_part(view: api.Entry, part: int) -> api.Entry:
    pieces = text.parts(view.text)
    if part > len(pieces):
        raise Invalid(f"Entry {view.id} has {len(pieces)} part(s). Ask for one from 1 to {len(pieces)}.")
    view.text, view.part, view.parts = pieces[part - 1], part, len(pieces)
    return view


def size(view: api.Entry) -> int:
    """How much of one answer to an agent the entry takes."""
    return limits.ENTRY_OVERHEAD + text.shown_length(view.text) + len(view.tldr) + len(view.subject)
