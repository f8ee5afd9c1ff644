"""Applies a peer's events. One that cannot be applied is set aside, reported, and blocks nothing."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from google.protobuf.message import DecodeError

from tieline import limits
from tieline.errors import Unavailable
from tieline.rules import names
from tieline.services.journal import MAIL
from tieline.services.mail.filing import Arrival
from tieline.services.mesh.replication.intake import SetAside
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.store.database import DISK_FAULTS
from tieline.store.journal import Audience
from tieline.store.lanes import LaneStore
from tieline_proto import events_pb2 as events
from tieline_proto.lanes_pb2 import Item

log = logging.getLogger(__name__)

_RETRIED_TOGETHER = 100
_NOT_THE_EVENTS_FAULT = (Unavailable, *DISK_FAULTS)


class Receiving:
    def __init__(self, mailroom: Mailroom, lanes: LaneStore) -> None:
        self._mailroom = mailroom
        self._store = mailroom.ctx.store
        self._lanes = lanes

    def take(
        self, device: str, lane: int, items: Sequence[Item], behind: bool, finish: Callable[[], None]
    ) -> None:
        """Applies the items and calls `finish` in one transaction.

        A savepoint for each event is dear, so there are none until an event fails part-way.
        """
        try:
            with self._store.transaction(), self._batch(device, lane, behind):
                self._apply_all(device, items, self._apply)
                finish()
        except _NOT_THE_EVENTS_FAULT:
            raise
        except Exception:
            with self._store.transaction():
                self._apply_all(device, items, self._apply_alone)
                with self._batch(device, lane, behind):
                    finish()

    def retry(self, device: str) -> None:
        """Tries again what another build set aside: all at once, so no order outruns its withdrawal."""
        if not self._lanes.untried(device, self._mailroom.ctx.build, 1):
            return
        with self._store.transaction():
            while untried := self._lanes.untried(device, self._mailroom.ctx.build, _RETRIED_TOGETHER):
                for n, item in untried:
                    self._lanes.tried(
                        n, self._mailroom.ctx.build, self._apply_alone(device, Item.FromString(item))
                    )

    def _batch(self, device: str, lane: int, behind: bool) -> AbstractContextManager[None]:
        return self._mailroom.intake.batch(device, behind=behind) if lane == MAIL else nullcontext()

    def _apply_all(
        self, device: str, items: Sequence[Item], apply: Callable[[str, Item], str | None]
    ) -> None:
        has_set_aside = False
        for item in items:
            if reason := apply(device, item):
                self._set_aside(device, item, reason)
                has_set_aside = True
        if has_set_aside:
            self._lanes.trim_asides(device, limits.PEER_SET_ASIDE, limits.PEER_SET_ASIDE_BYTES)

    def _apply(self, device: str, item: Item) -> str | None:
        """The reason to set the item aside, if there is one."""
        try:
            event = events.Event.FromString(item.event)
            if item.late and not self._mailroom.ctx.tables.journal.knows(device, event.id):
                return "it was sent after its machine's token had expired"
            arrival = Arrival(device, item.history, item.redelivered, frozenset(item.read_by))
            self._mailroom.intake.apply(event, arrival)
            if taken_back := event.withdrawal.entry or event.entry.replaces:
                self._bury(device, taken_back)
        except DecodeError:
            return "it is malformed"
        except SetAside as fault:
            return str(fault)
        return None

    def _apply_alone(self, device: str, item: Item) -> str | None:
        try:
            with self._store.transaction():
                return self._apply(device, item)
        except _NOT_THE_EVENTS_FAULT:
            raise
        except Exception:
            log.exception("An event from %s could not be applied", device)
            return "it met a fault in tieline; upgrade tieline on the recipient"

    def _bury(self, device: str, entry: str) -> None:
        """An entry that is taken back while it is set aside must never be filed. A note takes its id."""
        journal = self._mailroom.journal
        if self._lanes.discard(device, entry) and not self._mailroom.ctx.tables.journal.knows(device, entry):
            note = events.Note(kind="set_aside", text="An entry that was set aside has been taken back.")
            journal.keep(device, events.Event(id=entry, at=self._mailroom.ctx.now(), note=note))

    def _set_aside(self, device: str, item: Item, reason: str) -> None:
        try:
            event = events.Event.FromString(item.event)
        except DecodeError:
            event = events.Event()
        name, digest = event.id if names.is_entry_id(event.id) else "", hashlib.sha256(item.event).digest()
        if not self._lanes.set_aside(
            device, name, digest, self._mailroom.ctx.build, reason, item.SerializeToString()
        ):
            return
        journal, host = self._mailroom.journal, self._mailroom.directory.host(device).name
        journal.note("set_aside", f"An event from {host} was set aside: {reason}")
        # A report is never reported on, or two machines could trade them for ever.
        if name and not event.HasField("set_aside"):
            report = events.Event(set_aside=events.SetAside(event=name, reason=reason))
            journal.append(report, Audience.only([device], None, admins=False))
