"""The bridge's input, a line at a time, in bounded memory."""

import os
import select

from tieline import limits

_PIECE = 64 * 1024


class Lines:
    """Nothing is read but what `unread` holds or `take` gave, so the next build can go on from there."""

    def __init__(self, unread: bytes = b"", skipping: bool = False) -> None:
        self.unread = bytearray(unread)
        self.skipping = skipping  # The rest of a line that was too long is still to come.
        self.ended = False
        self._whole = b"\n" in unread

    def wait(self) -> None:
        if not self._whole:
            select.select([0], [], [])

    def take(self) -> bytes | None:
        """After `wait`: the next line, empty if it is not whole yet, or None if it is past the limit."""
        if not self._whole:
            self._read()
        if self._whole or self.ended:
            line, _, self.unread = self.unread.partition(b"\n")
            self._whole = b"\n" in self.unread
            return bytes(line) if len(line) <= limits.STDIN_BYTES else None
        if len(self.unread) > limits.STDIN_BYTES:
            self.unread, self.skipping = bytearray(), True
            return None
        return b""

    def _read(self) -> None:
        piece = os.read(0, _PIECE)
        self.ended = not piece
        if self.skipping:
            _, end, piece = piece.partition(b"\n")
            self.skipping = not end
        self.unread += piece
        self._whole = b"\n" in piece
