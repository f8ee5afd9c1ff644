"""Keeps a withdrawn entry from going any further, and destroys an erased one wherever it has come."""

from dataclasses import dataclass
from functools import reduce

from tieline import limits
from tieline.rules import entries, names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.bulk import STOWING
from tieline.services.entries.index import Entries
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.journal import Audience, Loose, Piece
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event, Mark, Marks, Withdrawal

_HOLDING, _ERASING, _OBEYING = "holding", "erasing", "obeying"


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
        self._hold_files(filed.id, entry)
        tables.erasures.keep_original(filed.seq, entry)
        self._rewrite(filed, entries.tombstone(entry, erased=False))

    def audience(self, filed: Filed) -> Audience:
        """Wherever this node's entry or its files went. Once they are erased, the withdrawal tells."""
        journal = self.ctx.tables.journal
        pieces = self.attachments.pieces(filed.id, HERE, self.entries.body(filed))
        events = [*(piece.seq for piece in pieces), *journal.withdrawals(filed.id, filed.seq)]
        return reduce(Audience.union, journal.audiences(events), journal.audience(filed.seq))

    def erase(self, entry_id: str, author: str, room: str | None = None, *, confirm: bool = False) -> None:
        """The entry may never have come, or be pruned, while chunks of its files are here."""
        tables, filed = self.ctx.tables, self.ctx.tables.entries.get(entry_id)
        entry = self.entries.body(filed) if filed else Entry()
        tables.erasures.add(entry_id, author)
        self._erase_files(Loose(_OBEYING if confirm else _ERASING, entry_id, author, room), entry)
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
        self.erase(withdrawal.entry, device, withdrawal.room or None, confirm=True)

    def sweep(self) -> None:
        """Finishes the work on large files that was cut short."""
        for loose in self.attachments.bulk.left_over():
            self.ctx.tables.chunks.set_loose(loose, False)
            if loose.what == STOWING:
                self.attachments.bulk.drop_unsent(loose)
            elif loose.what == _HOLDING:
                self._hold_files(loose.entry, Entry())
            else:
                self._erase_files(loose, Entry())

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

    def _hold_files(self, entry_id: str, entry: Entry) -> None:
        def hold(piece: Piece) -> None:
            self.ctx.tables.journal.keep_here(piece.seq - 1, piece.seq)

        self.attachments.bulk.each(
            self._last_first(entry_id, HERE, entry), hold, loose=Loose(_HOLDING, entry_id)
        )

    def _erase_files(self, loose: Loose, entry: Entry) -> None:
        def done() -> None:
            self.ctx.store.after_commit(self.ctx.store.empty_log)
            if loose.what == _OBEYING:
                mark = Mark(entry=loose.entry, seat=names.OPERATOR, state="erased")
                audience = Audience.only([loose.author], loose.room, admins=False)
                self.journal.append(Event(marks=Marks(marks=[mark])), audience)

        bulk = self.attachments.bulk
        bulk.each(self._last_first(loose.entry, loose.author, entry), bulk.drop, done, loose)

    def _last_first(self, entry_id: str, author: str, entry: Entry) -> list[Piece]:
        """In the other order, a link would keep skipping ahead to the chunks that are still to go."""
        return sorted(self.attachments.pieces(entry_id, author, entry), key=lambda piece: -piece.seq)

    def _rewrite(self, filed: Filed, entry: Entry) -> None:
        event = self.ctx.tables.journal.event(filed.seq)
        event.entry.CopyFrom(entry)
        self.ctx.tables.journal.rewrite(filed.seq, event)
