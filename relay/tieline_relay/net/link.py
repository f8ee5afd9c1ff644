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
from tieline_relay.net.wire import Wire


class Link:
    def __init__(self, wire: Wire, peer: DeviceId, dialler: DeviceId, known: set[bytes]) -> None:
        self.wire = wire
        self.peer = peer
        self.dialler = dialler
        self.known = known  # ids of the records that the peer has
        self.shared: Membership | None = None  # the view whose records have all been sent
        self.skew = 0.0  # how far the peer's clock is ahead of ours
        self.hung_up = False  # the peer ended the link, and so had read what came before
        self.ended = asyncio.Event()
        self.opened = self._heard = self._pinged = time.monotonic()
        self._queue: deque[Frame] = deque(maxlen=limits.MAX_QUEUED_FRAMES)
        self._work = asyncio.Event()
        self._closing: asyncio.Future[MeshError] = asyncio.get_running_loop().create_future()
        self._farewell = False
        self._ping()

    def wake(self) -> None:
        self._work.set()

    def send(self, frame: Frame) -> None:
        self._queue.append(frame)
        self.wake()

    def close(self, why: MeshError, farewell: Frame | None = None) -> None:
        """From here on nothing is taken from the peer, and nothing but `farewell` is sent."""
        if not self._closing.done():
            self._closing.set_result(why)
            self._queue.clear()
            if farewell:
                self._farewell = True
                self.send(farewell)

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._heard > limits.SILENCE:
            self.close(Unreachable(f"it said nothing for {limits.SILENCE} s"))
        elif now - self._pinged >= limits.PING_INTERVAL:
            self._pinged = now
            self._ping()

    async def run(
        self, source: Callable[["Link"], Frame | None], sink: Callable[["Link", Frame], None]
    ) -> None:
        """Ends only by raising the reason."""
        reader = asyncio.create_task(self._read(sink))
        writer = asyncio.create_task(self._write(source))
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
            self.ended.set()
            await asyncio.gather(reader, writer, return_exceptions=True)

    def _ping(self) -> None:
        self.send(Frame(ping=Ping(sent_ms=round(time.time() * 1000))))

    async def _write(self, source: Callable[["Link"], Frame | None]) -> None:
        while True:
            self._work.clear()
            if self._queue:
                await self.wire.write(self._queue.popleft())
            elif not self._closing.done() and (frame := source(self)):
                await self.wire.write(frame)
            else:
                await self._work.wait()

    async def _read(self, sink: Callable[["Link", Frame], None]) -> None:
        while True:
            frame = await self.wire.read()
            self._heard = time.monotonic()
            if self._closing.done():
                continue
            match frame.WhichOneof("kind"):
                case "ping":
                    self.send(
                        Frame(pong=Pong(sent_ms=frame.ping.sent_ms, answered_ms=round(time.time() * 1000)))
                    )
                case "pong":
                    self.skew = (
                        frame.pong.answered_ms - (frame.pong.sent_ms + time.time() * 1000) / 2
                    ) / 1000
                case _:
                    sink(self, frame)
