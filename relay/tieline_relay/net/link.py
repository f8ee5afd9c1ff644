"""An open link: one task that reads and one that writes.

The writer asks for a frame only when the stream can take one, so a peer that does not read costs a
bounded amount of memory and holds up nobody else.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from tieline_proto.link_pb2 import Frame, Ping, Pong
from tieline_relay import limits
from tieline_relay.errors import MeshError, Unreachable
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Membership
from tieline_relay.net.pieces import CutFrame
from tieline_relay.net.pulse import Pulse
from tieline_relay.net.wire import Wire

Source = Callable[["Link"], Frame | None]
Sink = Callable[["Link", Frame], None]
Doubt = Callable[["Link"], None]  # is called when its pulse's `doubted` changes


class Link:
    def __init__(
        self, wire: Wire, peer: DeviceId, dialler: DeviceId, known: set[bytes], doubt: Doubt, *, watched: bool
    ) -> None:
        self.wire = wire
        self.peer = peer
        self.dialler = dialler
        self.known = known  # ids of the records that the peer has
        self.shared: Membership | None = None  # the view whose records have all been sent
        self.skew = 0.0  # how far the peer's clock is ahead of ours
        self.hung_up = False  # the peer ended the link, and so had read what came before
        self.ended = asyncio.Event()
        self.pulse = Pulse(wire.budget, self._ping, self._pulse_changed, watched)
        self.opened = time.monotonic()
        self._doubt = doubt
        self._taken = self._acknowledged = 0  # the peer's pieces
        self._queue: deque[Frame] = deque(maxlen=limits.MAX_QUEUED_FRAMES)
        self._work = asyncio.Event()
        self._closing: asyncio.Future[MeshError] = asyncio.get_running_loop().create_future()
        self._farewell = False

    def wake(self) -> None:
        self._work.set()

    def send(self, frame: Frame) -> None:
        self._queue.append(frame)
        self.wake()

    def send_files(self, frame: Frame) -> None:
        """A frame that later ones may overtake."""
        self.wire.outflow.files.append(CutFrame(frame, files=True))
        self.wire.check_memory()

    def close(self, why: MeshError, farewell: Frame | None = None) -> None:
        """From here on nothing is taken from the peer, and nothing but `farewell` is sent."""
        if not self._closing.done():
            self._closing.set_result(why)
            self._queue.clear()
            if farewell:
                self._farewell = True
                self.send(farewell)

    async def run(self, source: Source, sink: Sink) -> None:
        """Ends only by raising the reason."""
        reader = asyncio.create_task(self._read(sink))
        writer = asyncio.create_task(self._write(source))
        self.pulse.start()
        try:
            ends: list[asyncio.Future[Any]] = [reader, writer, self._closing]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._farewell or writer.done():
                await asyncio.wait([reader], timeout=limits.FAREWELL_TIME)
            self.hung_up = reader.done()
            if self._closing.done():
                raise self._closing.result()
            if writer.done() and not isinstance(writer.exception(), MeshError):
                writer.result()
            (reader if reader.done() else writer).result()
        except asyncio.CancelledError:
            # This is how gRPC tells a listener that its dialler has hung up.
            self.hung_up = self._farewell and not self._queue
            raise
        finally:
            reader.cancel()
            writer.cancel()
            self.pulse.stop()
            self.ended.set()
            await asyncio.gather(reader, writer, return_exceptions=True)

    def _ping(self) -> None:
        if not self._closing.done():
            self.send(Frame(ping=Ping(sent_ms=_milliseconds())))

    def _pulse_changed(self) -> None:
        if self.pulse.dead:
            self.close(Unreachable(f"it said nothing for {limits.SILENCE} s"))
        else:
            self._doubt(self)

    async def _write(self, source: Source) -> None:
        while True:
            self._work.clear()
            with self.wire.budget.working():
                frame = self._next(source)
            if frame:
                if self.wire.held or frame.WhichOneof("kind") not in ("pong", "taken"):
                    self.pulse.sent()
                await self.wire.write(frame)
            else:
                await self._work.wait()

    def _next(self, source: Source) -> Frame | None:
        outflow = self.wire.outflow
        if self._closing.done():
            return self._queue.popleft() if self._queue else None
        if self._acknowledged < self._taken:
            self._acknowledged = self._taken
            return Frame(taken=self._taken)
        while self._queue or not outflow.frames:
            frame = self._queue.popleft() if self._queue else source(self)
            if frame is None:
                break
            if frame.ByteSize() <= limits.WHOLE_BYTES:
                return frame
            outflow.frames.append(CutFrame(frame))
            self.wire.check_memory()
        return None if self._closing.done() else outflow.next_piece(time.monotonic())

    async def _read(self, sink: Sink) -> None:
        while True:
            part = await self.wire.read_part()
            with self.wire.budget.working():
                self.pulse.heard()
                if part.HasField("piece"):
                    self._taken += 1
                    self.wake()
                if (frame := self.wire.joined(part)) and not self._closing.done():
                    self._take(frame, sink)

    def _take(self, frame: Frame, sink: Sink) -> None:
        match frame.WhichOneof("kind"):
            case "taken":
                self.wire.outflow.window.confirm(frame.taken, time.monotonic())
                self.wake()
            case "ping":
                self.send(Frame(pong=Pong(sent_ms=frame.ping.sent_ms, answered_ms=_milliseconds())))
            case "pong":
                halfway = (frame.pong.sent_ms + _milliseconds()) / 2
                self.skew = (frame.pong.answered_ms - halfway) / 1000
            case _:
                sink(self, frame)


def _milliseconds() -> int:
    return round(time.time() * 1000)
