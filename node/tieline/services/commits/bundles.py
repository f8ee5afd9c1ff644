"""A bundle as attachments: into the journal's chunks, and out again into a file."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from tieline import limits
from tieline.errors import Unavailable
from tieline.rules.commits import BUNDLE_NAME
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.bulk import Reader
from tieline.store import steps
from tieline.store.journal import Audience
from tieline.store.slow import Once
from tieline_proto.events_pb2 import Attachment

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

    def store(self, bundle: BinaryIO, entry_id: str, audience: Audience, read: Reader) -> list[Attachment]:
        parts: list[Attachment] = []
        is_split = os.fstat(bundle.fileno()).st_size > limits.ATTACHMENT
        bundle.seek(0)
        for data, digest in read(bundle):
            if not parts or parts[-1].size >= limits.ATTACHMENT:
                parts.append(Attachment(name=f"{BUNDLE_NAME}.{len(parts) + 1}" if is_split else BUNDLE_NAME))
            self.attachments.send(data, digest, entry_id, audience)
            parts[-1].chunks.append(digest)
            parts[-1].size += len(data)
        return parts

    def stow(self, bundle: BinaryIO, entry_id: str, audience: Audience, once: Once) -> list[Attachment]:
        """For a send."""
        take, size = partial(self.store, bundle, entry_id, audience), os.fstat(bundle.fileno()).st_size
        return self.attachments.bulk.stow("commits", size, entry_id, take, once)

    def progress(self, parts: Iterable[Attachment]) -> tuple[int, int]:
        """The bytes that are here, and all."""
        sizes = [(self.attachments.arrived(part), part.size) for part in parts]
        return sum(here for here, _ in sizes), sum(size for _, size in sizes)

    async def write_out(self, parts: Iterable[Attachment], path: Path) -> None:
        with path.open("wb") as file:
            for part in parts:
                await steps.write(self.ctx.store, partial(self.attachments.write_out, part, file))
