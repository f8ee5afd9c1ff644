"""Keeps a withdrawn entry from going any further, and destroys an erased one wherever it has come."""

from dataclasses import dataclass
from functools import reduce

from tieline import limits
from tieline.rules import entries, names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.index import Entries
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.journal import Audience
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event, Mark, Marks, Withdrawal


@dataclass
class Erasing:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    attachments: Attachments

    def hold_back(self, filed: Filed) -> None:
        """From now on peers are sent a tombstone, and none of its files. It can still be read here."""
        entry, tables = self.entries.body(filed), self.ctx.tables
        for piece in self.attachments.pieces(filed.id, HERE, entry):
            tables.journal.keep_here(piece.seq - 1, piece.seq)
        tables.erasures.keep_original(filed.seq, entry)
        self._rewrite(filed, entries.tombstone(entry, erased=False))

    def audience(self, filed: Filed) -> Audience:
        """Wherever this node's entry or its files went. Once they are erased, the withdrawal tells."""
        journal = self.ctx.tables.journal
        pieces = self.attachments.pieces(filed.id, HERE, self.entries.body(filed))
        events = [*(piece.seq for piece in pieces), *journal.withdrawals(filed.id, filed.seq)]
        return reduce(Audience.union, map(journal.audience, events), journal.audience(filed.seq))

    def erase(self, entry_id: str, author: str) -> None:
        """The entry may never have come, or be pruned, while chunks of its files are here."""
        tables, filed = self.ctx.tables, self.ctx.tables.entries.get(entry_id)
        entry = self.entries.body(filed) if filed else Entry()
        tables.erasures.add(entry_id, author)
        for piece in self.attachments.pieces(entry_id, author, entry):
            tables.chunks.remove(piece.digest, piece.seq)
            tables.journal.remove(piece.seq)
        if filed:
            tombstone = entries.tombstone(entry, erased=True)
            self._rewrite(filed, tombstone)
            tables.erasures.drop_original(filed.seq)
            tables.words.remove(filed.seq)
            tables.requests.forget_mentions(entry_id)
            if filed.outcome:
                # An answer that leaves its ask open stands there as a note.
                note = text.opening(entry.text, limits.LINE)
                tables.inbox.forget_note(entry.re, note)
                tables.receipts.forget_note(entry.re, note)
            if entry.call.step and entry.text and (call := tables.calls.get(filed.thread or filed.id)):
                tables.calls.forget_words(call, entry.text, tombstone.text)
        self.ctx.store.after_commit(self.ctx.store.empty_log)

    def obey(self, device: str, withdrawal: Withdrawal) -> None:
        self.erase(withdrawal.entry, device)
        done = Mark(entry=withdrawal.entry, seat=names.OPERATOR, state="erased")
        audience = Audience.only([device], withdrawal.room or None, admins=False)
        self.journal.append(Event(marks=Marks(marks=[done])), audience)

    def report(self, filed: Filed) -> api.Erasure | None:
        """For an erased entry of this node's. A machine that has left the mesh may have it for ever."""
        if filed.state != "withdrawn" or not self.ctx.tables.erasures.has(filed.id, HERE):
            return None
        confirmed, audience = self.ctx.tables.erasures.devices(filed.id), self.audience(filed)
        readers = [device for device in self.ctx.peers.hosts() if self.directory.may_have(device, audience)]
        return api.Erasure(
            confirmed=[self.directory.host(device).name for device in confirmed],
            unconfirmed=sorted(
                self.directory.host(device).name for device in readers if device not in confirmed
            ),
        )

    def _rewrite(self, filed: Filed, entry: Entry) -> None:
        event = self.ctx.tables.journal.event(filed.seq)
        event.entry.CopyFrom(entry)
        self.ctx.tables.journal.rewrite(filed.seq, event)
