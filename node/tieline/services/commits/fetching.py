"""Brings an entry's commits into a repository here, and asks their sender for what they build on."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tieline import durations, limits
from tieline.errors import Conflict, Invalid, TielineError, TimedOut, Unavailable
from tieline.git import packing
from tieline.git.unpacking import MissingBase
from tieline.rules import commits, entries
from tieline.rules.commits import Refusal
from tieline.services.commits.bundles import Bundles
from tieline.services.commits.clones import Clone
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.wants import Wants
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.journal import Audience
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Attachment, Commits, Event, Lack

_REFUSALS = {
    Refusal.GONE: "the sender's machine no longer has them. Ask the sender to send them again",
    Refusal.UNRELATED: "they are for another repository. Fetch them in a clone of the sender's",
    Refusal.SHALLOW: "the sender's clone is shallow, and lacks that too. Get that commit from elsewhere",
    Refusal.TOO_LARGE: f"the rest is over the {limits.BUNDLE >> 20} MiB limit. Update this clone another way",
    Refusal.LFS: "the rest has files in Git LFS, which a bundle cannot hold. Update this clone another way",
    Refusal.NOT_SHARED: "the sender's machine gives this one no older history. Update this clone another way",
}
_WE_ARE_SHALLOW = "this clone is shallow, and is cut off after it. Run `git fetch --unshallow` first"


@dataclass
class Fetch:
    filed: Filed
    commits: Commits
    clone: Clone
    repository: str
    bundle: Path
    deadline: float


@dataclass
class Fetching:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    bundles: Bundles
    wants: Wants

    async def fetch(self, seat: Seat, request: api.FetchRequest, clone: Clone) -> api.Fetched:
        filed = self.entries.find(seat, request.id)
        entry = self.entries.body(filed)
        if not entry.HasField("commits"):
            raise Invalid(f"Entry {filed.id} carries no commits. Its sender adds them with --branch.")
        deadline = asyncio.get_running_loop().time() + (
            durations.checked(request.timeout) or limits.FETCH_WAIT
        )
        repository = await clone.locate(request.folder or seat.folder)
        told, ref = entry.commits, commits.ref_of(filed.id)
        if not await clone.is_whole(told.commit):
            try:
                with tempfile.TemporaryDirectory(prefix="tieline-") as folder:
                    job = Fetch(filed, told, clone, repository, Path(folder, commits.BUNDLE_NAME), deadline)
                    await self._bring(job, commits.bundle_of(entry))
            except OSError as error:
                raise Unavailable(f"The commits cannot be written: {error}. Check the disk.") from error
        await clone.keep(ref, told.commit)
        if filed.author:
            await self.ctx.store.write(lambda: self.ctx.tables.commits.set_source(filed.id, repository))
        result = api.Fetched(commit=told.commit, ref=ref)
        if (state := self.entries.state(filed)) in entries.STALE:
            result.notices.append(f"Warning: its entry is {state}.")
        return result

    async def _bring(self, job: Fetch, parts: Sequence[Attachment]) -> None:
        try:
            await job.clone.check_bases(job.commits)
            here, size = self.bundles.progress(parts)
            if here < size and job.filed.author:
                await self.ctx.store.write(lambda: self.wants.ask(job.filed))
            await self._unpack(job, parts)
        except MissingBase as lack:
            try:
                await (self._ask_for_rest(job, lack) if job.filed.author else self._take_rest(job, lack))
            except MissingBase as still:
                raise _refused(Refusal.SHALLOW, still) from None

    async def _unpack(self, job: Fetch, parts: Sequence[Attachment]) -> None:
        def waiting() -> str:
            here, size = self.bundles.progress(parts)
            return "" if here == size else f"Only {here:,} of the commits' {size:,} bytes have arrived."

        await self._until(job, waiting)
        await self.bundles.write_out(parts, job.bundle)
        await job.clone.unpack(job.commits, job.bundle)

    async def _take_rest(self, job: Fetch, lack: MissingBase) -> None:
        source = self.ctx.tables.commits.source(job.filed.id)
        asked = (source, job.commits.commit, lack.has, lack.missing, job.bundle)
        if refusal := await asyncio.to_thread(packing.rest, *asked):
            raise _refused(refusal, lack)
        await job.clone.unpack(job.commits, job.bundle)

    async def _ask_for_rest(self, job: Fetch, lack: MissingBase) -> None:
        """The request outlasts a time-out, so a later fetch finds its answer."""
        table, key = self.ctx.tables.commits, (job.filed.id, job.repository)

        def ask() -> None:
            if not table.is_awaited(*key):
                event = Event(
                    lack=Lack(entry=job.filed.id, has=lack.has, missing=lack.missing[: limits.BASES])
                )
                self.journal.append(event, Audience.only([job.filed.author], job.filed.room, admins=False))
                table.await_rest(*key, event.id, self.ctx.now())

        await self.ctx.store.write(ask)
        await self._until(job, lambda: "" if table.rest(*key) else f"{lack} The rest has been asked for.")
        try:
            if rest := table.rest(*key):
                if rest.refusal:
                    raise _refused(Refusal(rest.refusal), lack)
                await self._unpack(job, rest.parts)
        except TielineError as error:
            if not isinstance(error, TimedOut):
                await self.ctx.store.write(lambda: table.stop_awaiting(*key))
            raise
        await self.ctx.store.write(lambda: table.stop_awaiting(*key))

    async def _until(self, job: Fetch, waiting: Callable[[], str]) -> None:
        """`waiting` says what is still missing, or nothing."""
        while why := waiting():
            if self.entries.state(self.ctx.tables.entries.get(job.filed.id) or job.filed) == "withdrawn":
                raise Conflict(f"{why} Their entry is withdrawn, so no more will come.")
            if not self.directory.is_member(job.filed.author):
                raise Conflict(f"{why} Their sender's machine has left the mesh, so no more will come.")
            if not await self.ctx.journal_grew.wait(job.deadline - asyncio.get_running_loop().time()):
                contact = self.directory.contact(job.filed.author)
                heard = f" {contact.heard}." if contact and not contact.in_contact else ""
                raise TimedOut(f"{why}{heard} Nothing was changed. Fetch again later.")


def _refused(refusal: Refusal, lack: MissingBase) -> Conflict:
    why = _WE_ARE_SHALLOW if lack.is_shallow and refusal is Refusal.SHALLOW else _REFUSALS[refusal]
    return Conflict(f"{lack} Nothing was changed: {why}.")
