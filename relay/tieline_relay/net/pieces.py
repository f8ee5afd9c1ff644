"""Sending large frames a piece at a time, no faster than the line takes them.

On a slow line both ends then see progress every second or so, nothing queues long in the sockets, and a
small frame can go between the pieces of a file.
"""

from collections import deque

from tieline_proto.link_pb2 import Frame, Piece
from tieline_relay import limits
from tieline_relay.sync.window import Window


class CutFrame:
    def __init__(self, frame: Frame, *, files: bool = False) -> None:
        self.data = frame.SerializeToString()
        self._files = files
        self._at = 0

    @property
    def done(self) -> bool:
        return self._at >= len(self.data)

    def piece(self, size: int) -> Frame:
        start, self._at = self._at, self._at + size
        data = self.data[start : self._at]
        return Frame(piece=Piece(data=data, first=not start, last=self.done, files=self._files))


class Outflow:
    """The large frames of one link. They go in order, and before the one that holds only files."""

    def __init__(self) -> None:
        self.frames: deque[CutFrame] = deque()
        self.files: deque[CutFrame] = deque()
        self.window = Window((limits.WHOLE_BYTES, limits.MAX_UNTAKEN_BYTES), limits.UNTAKEN_GROWTH)
        self._sent = 0

    @property
    def held(self) -> int:
        return sum(len(frame.data) for frame in (*self.frames, *self.files))

    def next_piece(self, now: float) -> Frame | None:
        waiting = self.frames or self.files
        if not waiting or not self.window.room:
            return None
        frame = waiting[0].piece(min(self.window.size // 4, limits.PIECE_BYTES))
        if waiting[0].done:
            waiting.popleft()
        self._sent += 1
        self.window.sent(self._sent, len(frame.piece.data), now)
        return frame
