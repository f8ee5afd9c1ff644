"""Applies another device's events, after checking them against the table of who may emit what."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tieline.rules import names
from tieline.services.calls.lifecycle import Lifecycle
from tieline.services.commits.supplying import Supplying
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.wants import Wants
from tieline.services.journal import Journal
from tieline.services.mail.collisions import Collisions
from tieline.services.mail.filing import Arrival
from tieline.services.mail.publish import Publishing
from tieline.services.mesh.replication.screening import Screening
from tieline.services.oncall.errands import Errands
from tieline.services.seats.remote import SeatCards
from tieline.services.wake.waking import Waking
from tieline_proto.events_pb2 import Event, Presence


class SetAside(Exception):
    """A peer's fault: the event breaks the table or cannot be understood. Nothing of it was applied."""


@dataclass
class Intake:
    ctx: Context
    journal: Journal
    screening: Screening
    cards: SeatCards
    attachments: Attachments
    wants: Wants
    waking: Waking
    publishing: Publishing
    calls: Lifecycle
    errands: Errands
    supplying: Supplying
    collisions: Collisions

    @contextmanager
    def batch(self, device: str, *, behind: bool) -> Iterator[None]:
        """Goes around the events of one mail parcel, even none. `behind` says that more is to come."""
        self.waking.hold(device, behind=behind)
        with self.waking.receipts.batch():
            yield
            if not behind:
                self.calls.screen()

    def apply(self, event: Event, arrival: Arrival) -> None:
        """A known event is ignored."""
        device = arrival.device
        if self.journal.knows(device, event.id):
            return
        if fault := self.screening.fault(event, device):
            raise SetAside(fault)
        if event.chunk.entry and self.ctx.tables.erasures.has(event.chunk.entry, device):
            return  # Files travel apart from mail, so one can come after its erasure.
        seq = self.journal.keep(device, event)
        match event.WhichOneof("body"):
            case "entry":
                self.journal.saw(event.entry.rank)
                if event.entry.seat != names.OPERATOR and not arrival.history:
                    self.cards.meet(device, event.entry.seat)
                if event.entry.room:
                    self.cards.rooms.hear(device, event.entry.room)
                self.calls.filed(self.publishing.receive(seq, event, arrival), event.entry)
            case "withdrawal":
                self.publishing.asks.taken_back(device, event.withdrawal)
            case "told" if self.ctx.tables.notify.targets():
                self.ctx.tables.notify.set_told(event.told.keys, device, self.ctx.now())
            case "want":
                self.wants.heard(device, event.want)
            case "copies" if filed := self.ctx.tables.entries.get(event.copies.entry):
                self.ctx.tables.entries.set_copies(filed, max(filed.copies, event.copies.count))
            case "dialog" | "errand":
                self.errands.heard(device, event)
            case "marks":
                for mark in event.marks.marks:
                    self.publishing.bounces.heard(device, mark, event.at)
                    self.publishing.asks.workers.heard(device, mark)
            case "lack":
                self.supplying.asked(device, event)
            case "rest":
                self.supplying.answered(device, event.rest)
            case "chunk":
                self.attachments.index(seq, event.chunk)
            case "set_aside" if (
                filed := self.ctx.tables.entries.get(event.set_aside.event)
            ) and not filed.author:
                self.publishing.bounces.fail(
                    filed, device, f"its machine set it aside: {event.set_aside.reason}"
                )

    def hear(self, device: str, card: Presence) -> None:
        for seat in self.cards.hear(device, card):
            self.publishing.asks.seat_gone(seat)
        self.collisions.heard(device, card)
