"""Brings back from a backup what has since been pruned, as history: it is nobody's mail, and goes nowhere."""

from dataclasses import replace

from tieline.rules import calls
from tieline.services.entries.history import History
from tieline.store.entries import Filed
from tieline.store.tables import Tables

_STEP = 1_000


def recall(history: History, backup: Tables) -> int:
    """The state must be a continuation of the backup, so that old positions are free. Counts the entries."""
    tables, after, count = history.ctx.tables, 0, 0
    while page := backup.entries.after(after, _STEP):
        with history.ctx.store.transaction():
            for filed in page:
                state = tables.pruned.state(filed.author, filed.id)
                is_erased = tables.erasures.has(filed.id, filed.author)
                if state and not is_erased and not tables.entries.get(filed.id):
                    _put_back(history, backup, replace(filed, state=state, stalls_at=None, is_history=True))
                    count += 1
        after = page[-1].seq
    return count


def _put_back(history: History, backup: Tables, filed: Filed) -> None:
    tables, row = history.ctx.tables, backup.journal.row(filed.seq)
    assert row
    entry = row.event.entry
    addressees = history.entries.addressees(filed.author, entry)
    tables.journal.put_back(row)
    tables.entries.add(filed)
    if original := backup.erasures.original(filed.seq):
        tables.erasures.keep_original(filed.seq, original)
        entry = original
    tables.entries.address(filed, addressees)
    if not filed.room:
        tables.entries.add_parties(filed, [filed.sender, *addressees])
    history.index_again(filed)
    if call := backup.calls.get(filed.id):
        tables.calls.add(replace(call, state=calls.ENDED))
    for digest in (digest for each in entry.attachments for digest in each.chunks):
        found = backup.chunks.latest(digest)
        if found and not tables.chunks.latest(digest) and (chunk := backup.journal.row(found[0])):
            tables.journal.put_back(chunk)
            tables.chunks.add(digest, *found, chunk.event.chunk.entry)
