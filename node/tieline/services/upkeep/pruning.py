"""Deletes old history, which nothing else does. It works in steps, so the node goes on answering."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from tieline import durations, limits, pace
from tieline.home import Home
from tieline.rules import calls, entries
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.mesh.replication.replica import Replication
from tieline.store import file, steps
from tieline.store.entries import Filed
from tieline.store.journal import OldChunk, OldEvent
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event

_STEP = 200  # The most events in one transaction, which must fit into the state folder's reserve.


@dataclass
class Pruning:
    home: Home
    ctx: Context
    journal: Journal
    replication: Callable[[], Replication | None]

    async def prune(self, request: api.PruneRequest) -> api.Pruned:
        store = self.ctx.store
        age = durations.checked(request.older_than) if request.HasField("older_than") else limits.PRUNE_AGE
        cutoff = self.ctx.now() - age
        result = api.Pruned(before=entries.stamp(max(cutoff, 0)))
        await asyncio.to_thread(self.home.remove_set_aside, before=cutoff)
        store.empty_log()
        last = await steps.view(store, lambda: self.ctx.tables.journal.last_before(cutoff))
        confirmed = await store.write(lambda: self._begin(last, force=request.force))
        with file.deleting(store):
            for start in range(self.ctx.tables.journal.tail() - 1, last, _STEP):
                span = (start, min(start + _STEP, last))
                await file.step(store, partial(self._prune_events, span, cutoff, confirmed, result))
            await self._prune_chunks(min(last, confirmed), last, result)
        await file.shrink(store)  # What follows may need the room.
        await steps.write(store, lambda: self._tidy(cutoff, result))
        await self.ctx.tables.words.compact()
        await file.shrink(store)
        if result.kept:
            result.notices.append(
                f"Kept {result.kept:,} old events: open asks, unread mail, and what a peer has not confirmed."
            )
        return result

    def _begin(self, last: int, *, force: bool) -> int:
        """The last position that no peer is owed."""
        replication = self.replication()
        confirmed = replication.confirmed_through() if replication else last
        if replication and force and confirmed < last:
            replication.give_up(last)
            self.ctx.tables.journal.keep_here(confirmed, last)
        return confirmed

    def _prune_events(self, span: tuple[int, int], cutoff: float, confirmed: int, result: api.Pruned) -> None:
        tables, dropped = self.ctx.tables, list[int]()
        for event in tables.journal.old(*span, cutoff):
            if steps.is_due():
                tables.words.remove_many(dropped)
                dropped.clear()
                steps.may_commit()
            filed = tables.entries.at(event.seq)
            if (event.travels and event.seq > confirmed) or self._must_stay(event, filed, cutoff):
                result.kept += 1
                continue
            self._drop_event(event.seq, filed.state if filed else None)
            result.events += 1
            if filed:
                self._drop_entry(filed)
                dropped.append(filed.seq)
                result.entries += 1
        tables.words.remove_many(dropped)

    def _must_stay(self, event: OldEvent, filed: Filed | None, cutoff: float) -> bool:
        if filed and self._is_needed(filed, cutoff):
            return True
        if not event.travels or event.kind not in ("entry", "withdrawal"):
            return False
        # A newcomer or a restored peer is sent what is left, and must not get an order without its recall.
        body = self.ctx.tables.journal.event(event.seq)
        recalled = self.ctx.tables.entries.get(body.withdrawal.entry or body.entry.replaces)
        return recalled is not None

    def _drop_event(self, seq: int, state: str | None = None) -> None:
        if gone := self.ctx.tables.journal.remove(seq):
            self.ctx.tables.pruned.add(*gone, state)

    def _is_needed(self, filed: Filed, cutoff: float) -> bool:
        """An open ask, unread mail, a failure that its sender was only just told of, or a live call."""
        tables = self.ctx.tables
        if (
            filed.state == "open"
            or tables.inbox.is_awaited(filed.id, cutoff)
            or tables.project_mail.of_entry(filed.id)
        ):
            return True
        if any((receipt.failed_at or 0) >= cutoff for receipt in tables.receipts.of_entry(filed.id)):
            return True
        call = tables.calls.get(filed.thread or filed.id)
        return call is not None and (call.id != filed.id or call.state != calls.ENDED)

    def _drop_entry(self, filed: Filed) -> None:
        tables = self.ctx.tables
        tables.entries.remove(filed)
        tables.inbox.forget(filed.id)
        tables.receipts.forget(filed.id)
        if call := tables.calls.get(filed.id):
            tables.calls.remove(call)

    async def _prune_chunks(self, confirmed: int, last: int, result: api.Pruned) -> None:
        """A chunk stays for as long as any entry names it."""
        store, tables = self.ctx.store, self.ctx.tables
        if not (old := await steps.view(store, lambda: self._old_chunks(last, confirmed))):
            return
        named, after = _chunks_of(tables.parked.latest()), 0
        while page := tables.entries.after(after, _STEP):
            named |= await steps.view(store, partial(self._named_by, page))
            after = page[-1].seq
            await pace.give_way()
        unnamed = [chunk for chunk in old if chunk.digest not in named and not self._is_early(chunk)]
        for start in range(0, len(unnamed), 64):
            await file.step(self.ctx.store, partial(self._drop_chunks, unnamed[start : start + 64]))
        result.events += len(unnamed)

    def _old_chunks(self, last: int, confirmed: int) -> list[OldChunk]:
        """Without those of a send that is under way."""
        loose = {each.entry for each in self.ctx.tables.chunks.loose()}
        return [chunk for chunk in self.ctx.tables.chunks.old(last, confirmed) if chunk.entry not in loose]

    def _named_by(self, page: list[Filed]) -> set[bytes]:
        rows = (self.ctx.tables.journal.row(filed.seq) for filed in page)
        return _chunks_of(row.event for row in rows if row)

    def _is_early(self, chunk: OldChunk) -> bool:
        """Files travel apart from mail, so its entry may still be parked or on its way."""
        if not (chunk.author and chunk.entry) or chunk.at < self.ctx.now() - limits.PRUNE_AGE:
            return False
        return not self.journal.knows(chunk.author, chunk.entry)

    def _drop_chunks(self, chunks: list[OldChunk]) -> None:
        for chunk in chunks:
            self.ctx.tables.chunks.remove(chunk.digest, chunk.seq)
            self._drop_event(chunk.seq)
            steps.may_commit()

    def _tidy(self, cutoff: float, result: api.Pruned) -> None:
        tables = self.ctx.tables
        tables.entries.forget_orphans()
        tables.requests.forget_orphans()
        for seat in tables.seats.forgotten(cutoff):
            tables.rooms.set_rooms(seat.place, ())
            tables.seats.remove(seat)
        hosts = self.ctx.peers.hosts()
        for remote in tables.remote_seats.unheard_since(cutoff):
            is_member = remote.device in hosts and hosts[remote.device].standing == "member"
            if not is_member or (remote.away and not remote.named):
                tables.rooms.set_rooms(remote.place, ())
                tables.remote_seats.remove(remote)
        tables.rooms.remove(tables.rooms.archived_and_empty(int(cutoff * 1e6)))
        tables.projects.forget_orphans()
        tables.commits.forget(cutoff)
        tables.tasks.forget_orphans()
        self.journal.note("prune", f"{result.events:,} events were pruned.")
        self.ctx.card_is_stale()


def _chunks_of(events: Iterable[Event]) -> set[bytes]:
    return {digest for event in events for each in event.entry.attachments for digest in each.chunks}
