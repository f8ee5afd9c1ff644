"""Deletes old history, which nothing else does. It works in steps, so the node goes on answering."""

import asyncio
from dataclasses import dataclass
from functools import partial

from tieline import durations, limits
from tieline.services.core import Core
from tieline.services.mesh.mesh import Mesh
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event

_STEP = 1_000
# An open ask, unread mail, a failure that its sender has only just been told of, and a call that stays.
_IS_NEEDED = """
SELECT state = 'open'
  OR EXISTS (SELECT 1 FROM deliveries WHERE entry = entries.id AND (failed_at >= ?2 OR unread AND (pressing
    OR NOT EXISTS (SELECT 1 FROM seats WHERE seats.device = '' AND name = deliveries.seat AND NOT named
      AND away_from IS NOT NULL AND seen_at < ?2))))
  OR EXISTS (SELECT 1 FROM calls WHERE calls.id = entries.id AND calls.state != 'ended')
  OR EXISTS (SELECT 1 FROM calls JOIN entries ring USING (id) WHERE calls.id = entries.thread)
FROM entries WHERE seq = ?1
"""
_FORGOTTEN = "SELECT name FROM seats WHERE device = '' AND away_from IS NOT NULL AND NOT (named OR unread)"
_LEFTOVERS = (
    "DELETE FROM parties WHERE entry NOT IN (SELECT id FROM entries)",
    "DELETE FROM reported WHERE entry NOT IN (SELECT id FROM entries)",
    "DELETE FROM calls WHERE id NOT IN (SELECT id FROM entries)",
    "DELETE FROM requests WHERE entry NOT IN (SELECT id FROM entries UNION ALL SELECT id FROM parked)",
    "DELETE FROM last_inbox",
)


@dataclass
class Pruning:
    core: Core
    mesh: Mesh

    async def prune(self, request: api.PruneRequest) -> api.Pruned:
        store, result = self.core.ctx.store, api.Pruned()
        age = durations.checked(request.older_than) if request.HasField("older_than") else limits.PRUNE_AGE
        cutoff = self.core.ctx.now() - age
        last, confirmed = await store.write(lambda: self._begin(cutoff, force=request.force))
        for start in range((store.value("SELECT min(seq) FROM journal") or 1) - 1, last, _STEP):
            span = (start, min(start + _STEP, last))
            await store.write(partial(self._prune_events, span, cutoff, confirmed, result))
        await self._prune_chunks(min(last, confirmed), last, result)
        await store.write(lambda: self._tidy(cutoff, result))
        while store.value("PRAGMA freelist_count"):
            await store.write(lambda: store.rows(f"PRAGMA incremental_vacuum({_STEP})"))
        store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        if result.kept:
            result.notices.append(
                f"Kept {result.kept:,} old events: open asks, unread mail, and what a peer has not confirmed."
            )
        return result

    def _begin(self, cutoff: float, *, force: bool) -> tuple[int, int]:
        """The last old position, and the last that no peer is owed."""
        store, replication = self.core.ctx.store, self.mesh.replication
        last = store.value("SELECT seq FROM journal WHERE at < ? ORDER BY seq DESC LIMIT 1", cutoff) or 0
        confirmed = replication.confirmed_through() if replication else last
        if replication and force and confirmed < last:
            replication.give_up(last)
            store.run("UPDATE journal SET lane = NULL WHERE seq > ? AND seq <= ?", confirmed, last)
            confirmed = last
        store.set_meta("pruned_before", max(cutoff, store.meta("pruned_before") or 0))
        return last, confirmed

    def _prune_events(self, span: tuple[int, int], cutoff: float, confirmed: int, result: api.Pruned) -> None:
        store, indexed = self.core.ctx.store, self.core.ctx.store.meta("indexed") or 0
        for seq, event_id, kind, travels in store.rows(
            "SELECT seq, id, kind, lane IS NOT NULL FROM journal"
            " WHERE seq > ? AND seq <= ? AND at < ? AND kind != 'chunk'",
            *(*span, cutoff),
        ):
            if (travels and seq > confirmed) or (kind == "entry" and store.value(_IS_NEEDED, seq, cutoff)):
                result.kept += 1
                continue
            result.events += store.run("DELETE FROM journal WHERE seq = ?", seq)
            if store.run("DELETE FROM entries WHERE seq = ?", seq):
                result.entries += 1
                store.run("DELETE FROM deliveries WHERE entry = ?", event_id)
                if seq <= indexed:
                    store.run("DELETE FROM search WHERE rowid = ?", seq)

    async def _prune_chunks(self, confirmed: int, last: int, result: api.Pruned) -> None:
        """A chunk stays for as long as any entry names it."""
        store = self.core.ctx.store
        old = store.rows(
            "SELECT hash, seq FROM chunks JOIN journal USING (seq) WHERE seq <= iif(lane IS NULL, ?, ?)",
            *(last, confirmed),
        )
        named, after = set[bytes](), 0
        entries = "SELECT seq, body FROM entries JOIN journal USING (seq) WHERE seq > ? ORDER BY seq LIMIT ?"
        page = store.rows("SELECT 0, body FROM parked") if old else []
        while old and (page := page or store.rows(entries, after, _STEP)):
            files = (file for _, body in page for file in Event.FromString(body).entry.attachments)
            named.update(digest for file in files for digest in file.chunks)
            after, page = page[-1][0], []
            await asyncio.sleep(0)
        unnamed = [chunk for chunk in old if chunk[0] not in named]
        for start in range(0, len(unnamed), 64):
            result.events += await store.write(partial(self._drop_chunks, unnamed[start : start + 64]))

    def _drop_chunks(self, chunks: list[tuple[bytes, int]]) -> int:
        self.core.ctx.store.run_many("DELETE FROM chunks WHERE hash = ? AND seq = ?", chunks)
        self.core.ctx.store.run_many("DELETE FROM journal WHERE seq = ?", [chunk[1:] for chunk in chunks])
        return len(chunks)

    def _tidy(self, cutoff: float, result: api.Pruned) -> None:
        store = self.core.ctx.store
        for statement in _LEFTOVERS:
            store.run(statement)
        for name in store.column(f"{_FORGOTTEN} AND seen_at < ?", cutoff):
            store.run("DELETE FROM members WHERE device = '' AND seat = ?", name)
            store.run("DELETE FROM sessions WHERE seat = ?", name)
            store.run("DELETE FROM seats WHERE device = '' AND name = ?", name)
        self.core.journal.note("prune", f"{result.events:,} events were pruned.")
        self.core.ctx.card_is_stale()
