"""Answers a machine that lacks what an entry's commits build on, with the rest of their history."""

import asyncio
import logging
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from tieline import limits
from tieline.errors import TielineError
from tieline.git import packing
from tieline.rules.commits import Refusal
from tieline.rules.names import HERE
from tieline.services.commits import bundles
from tieline.services.commits.bundles import Bundles
from tieline.services.context import Context
from tieline.services.entries.bulk import read_in_steps
from tieline.services.entries.index import Entries
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.store import steps
from tieline.store.commits import Owed
from tieline.store.entries import Filed
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Event, Rest

log = logging.getLogger(__name__)


@dataclass
class Supplying:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    bundles: Bundles

    def asked(self, device: str, event: Event) -> None:
        """A guest gets the commits that were sent to it, and never the history behind them."""
        owed, table = Owed(device, event.id, event.lack), self.ctx.tables.commits
        filed = self.ctx.tables.entries.get(event.lack.entry)
        if not filed or filed.author != HERE or filed.state == "withdrawn":
            self._answer(owed, Rest(refusal=Refusal.GONE))
        elif not self._may_have(device, filed) or table.times_asked(filed.id, device) >= limits.LACKS:
            self._answer(owed, Rest(refusal=Refusal.NOT_SHARED))
        else:
            table.owe(owed)

    def answered(self, device: str, rest: Rest) -> None:
        if (filed := self.ctx.tables.entries.get(rest.entry)) and filed.author == device:
            self.ctx.tables.commits.set_rest(rest)

    async def serve(self) -> None:
        """One at a time, so that peers can keep at most one git process busy."""
        while owed := self.ctx.tables.commits.next_owed():
            rest = await self._rest(owed)
            await self.ctx.store.write(partial(self._answer, owed, rest))

    async def _rest(self, owed: Owed) -> Rest:
        if not (filed := self.ctx.tables.entries.get(owed.lack.entry)) or filed.state == "withdrawn":
            return Rest(refusal=Refusal.GONE)
        source, commit = self.ctx.tables.commits.source(filed.id), self.entries.body(filed).commits.commit
        job = partial(packing.rest, source, commit, owed.lack.has, owed.lack.missing)
        try:
            refusal, bundle = await asyncio.to_thread(bundles.made, job)
        except TielineError as error:
            log.warning("The history behind entry %s cannot be packed: %s", filed.id, error)
            return Rest(refusal=Refusal.GONE)
        with bundle or nullcontext():
            if refusal or not bundle:
                return Rest(refusal=refusal or Refusal.GONE)
            store = partial(self.bundles.store, bundle, filed.id, self._audience(owed), read_in_steps)
            return Rest(parts=await steps.write(self.ctx.store, store))

    def _may_have(self, device: str, filed: Filed) -> bool:
        return (
            self.entries.body(filed).HasField("commits")
            and self.directory.may_have(device, self.ctx.tables.journal.audience(filed.seq))
            and not self.directory.host(device).party.is_guest
        )

    def _audience(self, owed: Owed) -> Audience:
        filed = self.ctx.tables.entries.get(owed.lack.entry)
        return Audience.only([owed.device], filed.room if filed else None, admins=False)

    def _answer(self, owed: Owed, rest: Rest) -> None:
        rest.entry, rest.lack = owed.lack.entry, owed.id
        self.journal.append(Event(rest=rest), self._audience(owed))
        self.ctx.tables.commits.set_sent(owed)
