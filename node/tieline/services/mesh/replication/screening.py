"""Checks another device's event against the table of who may emit what, and against what is filed here."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import calls, emitting, names, roles
from tieline.services.context import Context
from tieline.services.journal import entry_id
from tieline.services.seats.directory import Directory
from tieline_proto.events_pb2 import Event, Mark


@dataclass
class Screening:
    ctx: Context
    directory: Directory

    def fault(self, event: Event, device: str) -> str | None:
        """The reason to set the event aside, if there is one."""
        author, get = self.directory.host(device).party, self.ctx.tables.entries.get
        if fault := emitting.event_fault(event, author):
            return fault
        if event.HasField("entry"):
            reader = self.directory.host(names.HERE).party
            return emitting.entry_fault(event.entry, author, reader) or self._clash(event, device)
        changed = get(event.withdrawal.entry or event.copies.entry)
        if changed and changed.author != device:
            return "only an entry's author may change it"
        for marked in {mark.entry for mark in event.marks.marks if not self._confirms_erasure(mark, device)}:
            if fault := self._mark_fault(marked, device, author):
                return fault
        return None

    def _confirms_erasure(self, mark: Mark, device: str) -> bool:
        """A machine that got only an entry's files is told to erase them too."""
        journal = self.ctx.tables.journal
        if mark.state != "erased" or not (filed := self.ctx.tables.entries.get(mark.entry)):
            return False
        told = map(journal.audience, journal.withdrawals(filed.id, filed.seq))
        return any(self.directory.may_have(device, audience) for audience in told)

    def _mark_fault(self, entry: str, device: str, author: roles.Party) -> str | None:
        tables = self.ctx.tables
        if tables.receipts.has_more_than(limits.PEER_SEATS, entry, device):
            return "it marks an entry at more seats than a machine has"
        if not (filed := tables.entries.get(entry)):
            return None
        if not roles.shared(filed.room, author):
            return "it marks an entry outside the guest's rooms"
        is_reader = filed.room or filed.author == device or author.role == "admin"
        if not (is_reader or tables.entries.is_addressed_to(filed, device)):
            return "it marks a direct entry that was not sent to its machine"
        return None

    def _clash(self, event: Event, device: str) -> str | None:
        entry, tables = event.entry, self.ctx.tables
        if event.id != entry_id(device, event.salt) or tables.entries.get(event.id):
            return "its id is not its author's"
        if (old := tables.entries.get(entry.replaces)) and old.sender != (device, entry.seat):
            return "only an entry's author may replace it"
        parent = tables.entries.get(entry.re) if entry.type == "ANSWER" else None
        if parent and not roles.shared(parent.room, self.directory.host(device).party):
            return "it answers an entry outside the guest's rooms"
        call = tables.calls.get(entry.thread) if entry.call.step else None
        if call and call.role(names.Place(device, entry.seat)) not in calls.STEPS[entry.call.step].by:
            return "its seat may not take that step in the call"
        return None
