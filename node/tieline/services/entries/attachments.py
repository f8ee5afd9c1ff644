"""Attachments: cut into hash-addressed chunks for the file lane, and written out again by `save`."""

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tieline import limits
from tieline.errors import Invalid, TimedOut, TooLarge, Unavailable
from tieline.rules import text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.journal import FILES, Journal
from tieline.store.journal import Audience, Piece
from tieline_proto.events_pb2 import Attachment, Chunk, Entry, Event


@dataclass
class Attachments:
    ctx: Context
    journal: Journal

    def attach(self, paths: list[str], entry_id: str, audience: Audience) -> list[Attachment]:
        if len(paths) > limits.ATTACHMENTS:
            raise TooLarge(f"An entry is limited to {limits.ATTACHMENTS} attachments. Send an archive.")
        for path in paths:
            _check(path)
        return [self._take(path, entry_id, audience) for path in paths]

    def send(self, chunk: Chunk, audience: Audience) -> bytes:
        return self.index(self.journal.append(Event(chunk=chunk), audience, FILES), chunk)

    def send_again(self, files: Iterable[Attachment], entry_id: str, audience: Audience) -> None:
        """For a machine that the files did not first go to."""
        tables = self.ctx.tables
        for digest in dict.fromkeys(digest for file in files for digest in file.chunks):
            if found := tables.chunks.latest(digest):
                self.send(Chunk(data=tables.journal.event(found[0]).chunk.data, entry=entry_id), audience)

    def pieces(self, entry_id: str, author: str, entry: Entry) -> list[Piece]:
        """The chunks that were sent for this very entry."""
        digests = (digest for file in entry.attachments for digest in file.chunks)
        return self.ctx.tables.chunks.of_entry(entry_id, author, digests)

    def index(self, seq: int, chunk: Chunk) -> bytes:
        digest = hashlib.sha256(chunk.data).digest()
        self.ctx.tables.chunks.add(digest, seq, len(chunk.data), chunk.entry)
        return digest

    def arrived(self, file: Attachment) -> int:
        return sum(size for _, size in filter(None, map(self.ctx.tables.chunks.latest, file.chunks)))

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
        except (OSError, ValueError) as error:
            for path in written:
                os.unlink(path)
            raise Unavailable(f"Cannot save into {folder}: {error}. Choose another folder.") from error
        return written

    def _take(self, path: str, entry_id: str, audience: Audience) -> Attachment:
        file = Attachment(name=os.path.basename(path))
        try:
            with open(path, "rb") as source:
                while data := source.read(limits.CHUNK):
                    file.size += len(data)
                    if file.size > limits.ATTACHMENT:
                        raise _too_large(path)
                    file.chunks.append(self.send(Chunk(data=data, entry=entry_id), audience))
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
                    for seq, _ in filter(None, map(self.ctx.tables.chunks.latest, file.chunks)):
                        target.write(self.ctx.tables.journal.event(seq).chunk.data)
                return
            except FileExistsError:
                continue


def _check(path: str) -> None:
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


def _too_large(path: str) -> TooLarge:
    return TooLarge(f"{path} is past the limit of {limits.ATTACHMENT >> 20} MiB. Compress or split it.")


def _unreadable(path: str, error: Exception) -> Invalid:
    return Invalid(f"Cannot attach {path}: {getattr(error, 'strerror', error)}. Check the path.")
