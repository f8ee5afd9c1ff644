"""One stream of frames, the same from either end."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault, Refused, Unreachable
from tieline_relay.jobs import limits as job_limits
from tieline_relay.net.budget import WorkBudget
from tieline_relay.net.pieces import CutFrame, Outflow
from tieline_relay.sync.hitches import Trouble

OPTIONS = [
    ("grpc.max_receive_message_length", limits.PIECE_BYTES + 1024),
    ("grpc.keepalive_time_ms", limits.KEEPALIVE * 1000),
    ("grpc.keepalive_timeout_ms", limits.KEEPALIVE * 1000),
    # On a slow line a ping queues behind data. Any byte that arrives meanwhile satisfies the keepalive.
    ("grpc.http2.ping_timeout_ms", limits.SILENCE * 1000),
    ("grpc.http2.max_pings_without_data", 0),
]

_NEW_CODE = "Ask for a new one."
_REASONS = {
    link_pb2.REASON_STRANGER: "The listener does not know this machine. If it was wiped, adopt it again.",
    link_pb2.REASON_VERSION: "The two machines run different versions of tieline. Upgrade both.",
    link_pb2.REASON_BUSY: "The listener is turning connections away. Try again in a minute.",
    link_pb2.REASON_NOT_A_MEMBER: "One of the two machines is no longer in the mesh. See `tieline peers`.",
    link_pb2.REASON_UPGRADE: "The roster has a record from a newer tieline. Upgrade every machine.",
    link_pb2.REASON_WRONG_CODE: f"The machine that made this code does not know it. {_NEW_CODE}",
    link_pb2.REASON_USED_CODE: f"This code has been used already. {_NEW_CODE}",
    link_pb2.REASON_EXPIRED_CODE: f"This code has expired. {_NEW_CODE}",
    link_pb2.REASON_CLOSED_CODE: f"This invite was cancelled, or closed by a revocation. {_NEW_CODE}",
    link_pb2.REASON_ROSTER_FULL: f"The roster is full at {limits.MAX_RECORDS} records. Start a new mesh.",
    link_pb2.REASON_SLIPS_FULL: (
        f"It holds its limit of {job_limits.MAX_HELD:,} entries of one secret, or"
        f" {job_limits.MAX_HELD_BYTES >> 20} MiB in all, until their machine is back."
    ),
}


class TurnedAway(Refused):
    """A refusal that crosses the wire, raised on both sides of it."""

    def __init__(self, reason: link_pb2.Reason.ValueType, evidence: Sequence[Record] = ()) -> None:
        self.reason = reason if reason in _REASONS else link_pb2.REASON_VERSION
        super().__init__(_REASONS[self.reason])
        self.evidence = evidence

    def frame(self) -> Frame:
        refusal = link_pb2.Refusal(reason=self.reason, evidence=self.evidence, version=limits.LINK_VERSION)
        return Frame(refusal=refusal)


class OtherVersion(TurnedAway):
    """The two ends speak different link versions. Nothing is negotiated: the one behind is upgraded."""

    def __init__(self, theirs: int) -> None:
        super().__init__(link_pb2.REASON_VERSION)
        self.trouble = Trouble.OLDER if theirs < limits.LINK_VERSION else Trouble.NEWER

    def __str__(self) -> str:
        if self.trouble is Trouble.OLDER:
            return "The other machine runs an older tieline. Upgrade tieline there."
        return "The other machine runs a newer tieline. Upgrade tieline on this one."


def check_version(version: int) -> None:
    if version != limits.LINK_VERSION:
        raise OtherVersion(version)


class Wire:
    """Wraps a gRPC call or a servicer's context. `where` is the other end's address."""

    def __init__(self, stream: Any, where: str) -> None:
        self._stream = stream
        self.where = where
        self.outflow = Outflow()
        self.budget = WorkBudget()
        self._pool = {self}
        self._inflow = bytearray(), bytearray()

    @contextmanager
    def among(self, pool: set["Wire"]) -> Iterator[None]:
        """Meanwhile the wires of the pool share one bound on the memory of their frames."""
        self._pool = pool
        pool.add(self)
        try:
            yield
        finally:
            pool.remove(self)
            self._pool = {self}

    @property
    def held(self) -> int:
        """The bytes of the frames that are part-way in or out."""
        return self.outflow.held + sum(map(len, self._inflow))

    def check_memory(self) -> None:
        if sum(wire.held for wire in self._pool) > limits.MAX_HELD_BYTES:
            raise Unreachable("too many large frames are under way")

    async def read(self) -> Frame:
        while True:
            if frame := self.joined(await self.read_part()):
                return frame

    async def read_part(self) -> Frame:
        """A frame, or a piece of one."""
        await self.budget.rest()
        try:
            frame = await self._stream.read()
        except (grpc.RpcError, grpc.aio.BaseError) as error:
            raise Unreachable("the connection was lost") from error
        except DecodeError as error:
            raise PeerFault("it sent bytes that are not a frame") from error
        if not isinstance(frame, Frame):
            raise Unreachable("it hung up")
        return frame

    def joined(self, part: Frame) -> Frame | None:
        """The whole frame, if this completes one. A refusal is raised."""
        frame = self._add(part.piece) if part.HasField("piece") else part
        if frame and frame.HasField("refusal"):
            if frame.refusal.reason == link_pb2.REASON_VERSION:
                check_version(frame.refusal.version)
            raise TurnedAway(frame.refusal.reason, frame.refusal.evidence)
        return frame

    async def expect(self, kind: str) -> Frame:
        frame = await self.read()
        if frame.WhichOneof("kind") != kind:
            raise PeerFault(f"{self.where} sent something other than the {kind} that was due")
        return frame

    async def write(self, frame: Frame) -> None:
        """Returns when the transport has room for the frame."""
        if frame.HasField("piece") or frame.ByteSize() <= limits.PIECE_BYTES:
            try:
                await self._stream.write(frame)
            except (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError) as error:
                raise Unreachable("the connection was lost") from error
        else:
            cut = CutFrame(frame)
            while not cut.done:
                await self.write(cut.piece(limits.PIECE_BYTES))

    def _add(self, piece: link_pb2.Piece) -> Frame | None:
        data = self._inflow[piece.files]
        if piece.first:
            data.clear()
        data += piece.data
        if len(data) > limits.MAX_FRAME_BYTES:
            raise PeerFault("it sent a frame that is too large")
        if not piece.last:
            self.check_memory()
            return None
        try:
            return Frame.FromString(bytes(data))
        except DecodeError as error:
            raise PeerFault("it sent bytes that are not a frame") from error
        finally:
            data.clear()
