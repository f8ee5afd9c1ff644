"""What an entry carries, for the page: its files, and the diff of its commits."""

import asyncio
import codecs
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from tieline import limits
from tieline.errors import Invalid, NotFound, Unavailable
from tieline.git import changes
from tieline.rules import commits, text
from tieline.services.commits.bundles import Bundles
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.wants import Wants
from tieline.services.operator.rows import Json, pruned
from tieline.store.entries import Filed
from tieline_proto.events_pb2 import Attachment

_PREVIEW = 128 * 1024  # Bytes.
_CLONES = 50  # Further repositories in which the commits' base is looked for.


@dataclass
class Contents:
    ctx: Context
    entries: Entries
    wants: Wants
    bundles: Bundles

    async def file(self, entry_id: str, number: int) -> Attachment:
        """Returns once all of it is on this machine."""
        filed = self._filed(entry_id)
        if number >= len(files := commits.files_of(self.entries.body(filed))):
            raise NotFound("That entry no longer has this file. Reload the page.")
        await self.wants.complete(filed)
        return files[number]

    async def data(self, file: Attachment) -> AsyncIterator[bytes]:
        tables = self.ctx.tables
        for digest in file.chunks:
            if not (found := tables.chunks.latest(digest)):
                raise pruned()
            yield tables.journal.event(found[0]).chunk.data
            await asyncio.sleep(0)

    async def preview(self, entry_id: str, number: int) -> Json:
        """The start of a file. Its text is None if it is not UTF-8."""
        file = await self.file(entry_id, number)
        start = (await anext(self.data(file), b""))[:_PREVIEW]
        is_whole = len(start) == file.size
        try:
            words = codecs.getincrementaldecoder("utf-8-sig")().decode(start, is_whole)
        except UnicodeDecodeError:
            words = "\0"
        return {"text": None if "\0" in words else text.safe(words), "clipped": not is_whole}

    async def diff(self, entry_id: str) -> Json:
        filed, tables = self._filed(entry_id), self.ctx.tables
        if not (entry := self.entries.body(filed)).HasField("commits"):
            raise Invalid("That entry carries no commits.")
        await self.wants.complete(filed)
        root = entry.commits.root
        homes = [
            known.home for known in tables.projects.here() if known.repository.root in (root, "") or not root
        ]
        clones = [tables.commits.source(filed.id), *homes, *tables.commits.repositories(_CLONES)]
        try:
            with tempfile.TemporaryDirectory(prefix="tieline-") as folder:
                bundle, scratch = Path(folder, commits.BUNDLE_NAME), Path(folder, "git")
                scratch.mkdir()
                if parts := commits.bundle_of(entry):
                    await self.bundles.write_out(parts, bundle)
                found = await asyncio.to_thread(
                    changes.read, entry.commits, bundle, list(dict.fromkeys(filter(None, clones))), scratch
                )
        except OSError as error:
            raise Unavailable(f"The commits cannot be unpacked: {error}. Check the disk.") from error
        return {
            "since": entry.commits.since,
            "files": [_shown(change) for change in found[: limits.DIFF_LISTED]],
            "more": max(0, len(found) - limits.DIFF_LISTED),
        }

    def _filed(self, entry_id: str) -> Filed:
        if not (filed := self.ctx.tables.entries.get(entry_id)):
            raise pruned()
        return filed


def _shown(change: changes.Change) -> Json:
    return {
        "path": text.safe(change.path),
        "added": change.added,
        "removed": change.removed,
        "patch": change.patch and text.safe(change.patch),
    }
