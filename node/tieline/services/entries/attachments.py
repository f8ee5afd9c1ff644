"""Attachments: cut into hash-addressed chunks for the file lane, and written out again by `save`."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

from tieline import limits
from tieline.errors import Invalid, NotFound, TimedOut, TooLarge, Unavailable
from tieline.rules import text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.bulk import Bulk, Reader
from tieline.services.journal import FILES, Journal
from tieline.store import steps
from tieline.store.journal import Audience, Piece
from tieline.store.slow import Once
from tieline_proto.events_pb2 import Attachment, Chunk, Entry, Event


@dataclass
class Attachments:
    ctx: Context
    journal: Journal

    def __post_init__(self) -> None:
        self.bulk = Bulk(self.ctx)

    def attach(
        self, paths: list[str], entry_id: str, audience: Audience, once: Once | None = None
    ) -> list[Attachment]:
        if len(paths) > limits.ATTACHMENTS:
            raise TooLarge(f"An entry is limited to {limits.ATTACHMENTS} attachments. Send an archive.")
        return self.bulk.stow(
            "files",
            sum(map(_checked_size, paths)),
            entry_id,
            lambda read: [self._take(path, entry_id, audience, read) for path in paths],
            once,
        )

    def send(self, data: bytes, digest: bytes, entry_id: str, audience: Audience) -> None:
        seq = self.journal.append(Event(chunk=Chunk(data=data, entry=entry_id)), audience, FILES)
        self.ctx.tables.chunks.add(digest, seq, len(data), entry_id)

    def send_again(
        self,
        files: Iterable[Attachment],
        entry_id: str,
        audience: Audience,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """For a machine that the files did not first go to. It asks for what a crash leaves unsent."""
        tables = self.ctx.tables

        def copy(digest: bytes) -> None:
            filed = tables.entries.get(entry_id)
            if (found := tables.chunks.latest(digest)) and not (filed and filed.state == "withdrawn"):
                self.send(tables.journal.event(found[0]).chunk.data, digest, entry_id, audience)

        self.bulk.each(list(dict.fromkeys(digest for file in files for digest in file.chunks)), copy, then)

    def pieces(self, entry_id: str, author: str, entry: Entry) -> list[Piece]:
        """The chunks that were sent for this very entry."""
        digests = (digest for file in entry.attachments for digest in file.chunks)
        return self.ctx.tables.chunks.of_entry(entry_id, author, digests)

    def index(self, seq: int, chunk: Chunk) -> bytes:
        digest = hashlib.sha256(chunk.data).digest()
        self.ctx.tables.chunks.add(digest, seq, len(chunk.data), chunk.entry)
        return digest

    def arrived(self, file: Attachment) -> int:
        return self.ctx.tables.chunks.size_of(file.chunks)

    def confirmed(self, entry_id: str, entry: Entry, device: str) -> int:
        """How many bytes of the files of this node's entry the device has."""
        sizes = {}
        for piece in self.pieces(entry_id, HERE, entry) if entry.attachments else ():
            targets = self.ctx.tables.journal.audience(piece.seq).targets
            was_sent = targets is None or device in targets
            if not device or (was_sent and self.ctx.peers.progress(device, FILES, piece.seq) == "delivered"):
                sizes[piece.digest] = piece.size
        return sum(sizes.get(digest, 0) for file in entry.attachments for digest in file.chunks)

    def save(self, entry: Entry, folder: str) -> list[str]:
        if not entry.attachments:
            raise Invalid("That entry has no attachment. Check its id.")
        if not os.path.isabs(folder):
            raise Invalid(f"The folder {folder!r} is not an absolute path. Give a whole path.")
        if any(self.arrived(file) < file.size for file in entry.attachments):
            raise TimedOut("The files have not all arrived. Try again when the machines have synced.")
        written: list[str] = []
        try:
            os.makedirs(folder, exist_ok=True)
            for file in entry.attachments:
                self._write(file, Path(folder), written)
        except BaseException as error:
            for path in written:
                os.unlink(path)
            if isinstance(error, OSError | ValueError):
                raise Unavailable(f"Cannot save into {folder}: {error}. Choose another folder.") from error
            raise
        return written

    def write_out(self, file: Attachment, target: BinaryIO) -> None:
        for digest in file.chunks:
            if not (found := self.ctx.tables.chunks.latest(digest)):
                raise NotFound("The files were erased or pruned while they were written. Ask for them anew.")
            steps.in_thread(partial(target.write, self.ctx.tables.journal.event(found[0]).chunk.data))

    def _take(self, path: str, entry_id: str, audience: Audience, read: Reader) -> Attachment:
        file = Attachment(name=os.path.basename(path))
        try:
            with open(path, "rb") as source:
                for data, digest in read(source):
                    file.size += len(data)
                    if file.size > limits.ATTACHMENT:
                        raise _too_large(path)
                    self.send(data, digest, entry_id, audience)
                    file.chunks.append(digest)
        except (OSError, ValueError) as error:
            raise _unreadable(path, error) from error
        return file

    def _write(self, file: Attachment, folder: Path, written: list[str]) -> None:
        """The name is a peer's word, so only its last part counts, and it never makes a hidden file."""
        last = text.safe(file.name.replace("\\", "/").rpartition("/")[2]).replace("\\", "_")
        name = Path(
            " ".join(last.split()).lstrip(".-").encode()[:200].decode(errors="ignore") or "attachment"
        )
        for attempt in count():
            path = folder / (name.with_stem(f"{name.stem}-{attempt}") if attempt else name)
            try:
                with path.open("xb") as target:
                    written.append(str(path))
                    self.write_out(file, target)
                return
            except FileExistsError:
                continue


def _checked_size(path: str) -> int:
    """All that can be known of a file before any of it is stored."""
    if not os.path.isabs(path):
        raise Invalid(f"The attachment {path!r} is not an absolute path. Give a whole path.")
    try:
        found = os.stat(path)
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from error
    if not stat.S_ISREG(found.st_mode):
        raise Invalid(f"{path} is not a regular file. Put a folder into an archive first.")
    if found.st_size > limits.ATTACHMENT:
        raise _too_large(path)
    return found.st_size


def _too_large(path: str) -> TooLarge:
    return TooLarge(f"{path} is past the limit of {limits.ATTACHMENT >> 20} MiB. Compress or split it.")


def _unreadable(path: str, error: Exception) -> Invalid:
    return Invalid(f"Cannot attach {path}: {getattr(error, 'strerror', error)}. Check the path.")
