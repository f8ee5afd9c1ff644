"""One stream of frames, the same from either end."""

import asyncio
from collections.abc import Sequence
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault, Refused, Unreachable

OPTIONS = [
    ("grpc.max_receive_message_length", limits.MAX_FRAME_BYTES),
    ("grpc.keepalive_time_ms", limits.KEEPALIVE * 1000),
    ("grpc.keepalive_timeout_ms", limits.KEEPALIVE * 1000),
    ("grpc.http2.ping_timeout_ms", limits.KEEPALIVE * 1000),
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
    link_pb2.REASON_CLOSED_CODE: f"This invite was closed by a revocation. {_NEW_CODE}",
    link_pb2.REASON_ROSTER_FULL: f"The roster is full at {limits.MAX_RECORDS} records. Start a new mesh.",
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
        self.theirs = theirs

    def __str__(self) -> str:
        if self.theirs < limits.LINK_VERSION:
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

    async def read(self) -> Frame:
        try:
            frame = await self._stream.read()
        except (grpc.RpcError, grpc.aio.BaseError) as error:
            raise Unreachable("the connection was lost") from error
        except DecodeError as error:
            raise PeerFault("it sent bytes that are not a frame") from error
        if not isinstance(frame, Frame):
            raise Unreachable("it hung up")
        if frame.HasField("refusal"):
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
        """Returns when the transport has room for the frame, which is all the back-pressure there is."""
        try:
            await self._stream.write(frame)
        except (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError) as error:
            raise Unreachable("the connection was lost") from error
