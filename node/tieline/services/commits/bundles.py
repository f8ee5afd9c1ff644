"""A bundle as attachments: into the journal's chunks, and out again into a file."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from tieline import limits
from tieline.errors import Unavailable
from tieline.rules.commits import BUNDLE_NAME
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Attachment, Chunk

T = TypeVar("T")


def made(write: Callable[[Path], T]) -> tuple[T, BinaryIO | None]:
    """What `write` gives, and the file that it wrote, if any. That has no name, so nothing is left behind."""
    try:
        with tempfile.TemporaryDirectory(prefix="tieline-") as folder:
            result = write(path := Path(folder, BUNDLE_NAME))
            return result, path.open("rb") if path.exists() else None
    except OSError as error:
        raise Unavailable(f"The bundle cannot be written: {error}. Free some space and try again.") from error


@dataclass
class Bundles:
    ctx: Context
    attachments: Attachments

    def store(
        self, bundle: BinaryIO, entry_id: str, audience: Audience, parts: list[Attachment], most: int = -1
    ) -> bool:
        """Adds up to `most` chunks of the file to `parts`. Says whether that was all."""
        while most and (data := bundle.read(limits.CHUNK)):
            if not parts or parts[-1].size >= limits.ATTACHMENT:
                is_split = os.fstat(bundle.fileno()).st_size > limits.ATTACHMENT
                parts.append(Attachment(name=f"{BUNDLE_NAME}.{len(parts) + 1}" if is_split else BUNDLE_NAME))
            parts[-1].chunks.append(self.attachments.send(Chunk(data=data, entry=entry_id), audience))
            parts[-1].size += len(data)
            most -= 1
        return bool(most)

    def progress(self, parts: Iterable[Attachment]) -> tuple[int, int]:
        """The bytes that are here, and all."""
        sizes = [(self.attachments.arrived(part), part.size) for part in parts]
        return sum(here for here, _ in sizes), sum(size for _, size in sizes)

    async def write_out(self, parts: Iterable[Attachment], path: Path) -> None:
        tables = self.ctx.tables
        with path.open("wb") as file:
            for digest in (digest for part in parts for digest in part.chunks):
                if found := tables.chunks.latest(digest):
                    await asyncio.to_thread(file.write, tables.journal.event(found[0]).chunk.data)
