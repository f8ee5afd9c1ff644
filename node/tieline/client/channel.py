"""The client's gRPC connection: it starts the node, outlives its restarts, and raises our own errors."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc

from tieline import errors, local
from tieline_proto.node_pb2_grpc import NodeStub

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", local.METADATA_BYTES),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.default_authority", "localhost"),
]
_REPEATS = 5
Q = TypeVar("Q")
R = TypeVar("R")
Unary = Callable[[NodeStub], "grpc.UnaryUnaryMultiCallable[Q, R]"]
Stream = Callable[[NodeStub], "grpc.UnaryStreamMultiCallable[Q, R]"]


class Channel:
    def __init__(self, node: local.Local) -> None:
        self._node = node
        self._metadata = ((local.PROCESS_HEADER, node.process),)
        self._shared: tuple[grpc.Channel, NodeStub] | None = None

    def close(self) -> None:
        if shared := self._shared:
            self._shared = None
            shared[0].close()

    def once(self, method: "Unary[Q, R]", request: Q) -> R:
        """On a new connection, so that a failure is never just the news of an earlier restart."""
        with self._open() as channel:
            return self._call(method(NodeStub(channel)), request)

    def repeatable(self, method: "Unary[Q, R]", request: Q) -> R:
        for left in reversed(range(_REPEATS)):
            if not (shared := self._shared):
                shared = self._shared = (channel := self._open()), NodeStub(channel)
            try:
                return self._call(method(shared[1]), request)
            except errors.Interrupted:
                self._shared = None
                if not left:
                    raise
                if left < _REPEATS - 1:
                    self._node.pause()
        raise AssertionError

    def follow(self, method: "Stream[Q, R]", request: Callable[[], Q]) -> Iterator[R]:
        while True:
            try:
                with self._open() as channel:
                    try:
                        yield from method(NodeStub(channel))(request(), metadata=self._metadata)
                    except grpc.RpcError as error:
                        raise _refusal(error) from None
                return
            except errors.Interrupted:
                self._node.pause()

    def _open(self) -> grpc.Channel:
        self._node.post("/", b"").close()  # Starts a node, or replaces an older one.
        return grpc.insecure_channel(self._node.home.grpc_target(), _OPTIONS)

    def _call(self, method: "grpc.UnaryUnaryMultiCallable[Q, R]", request: Q) -> R:
        try:
            return method(request, metadata=self._metadata)
        except grpc.RpcError as error:
            raise _refusal(error) from None


def _refusal(error: Any) -> errors.TielineError:
    told = dict(error.trailing_metadata() or ())
    if "tieline-error" in told:
        return errors.named(told["tieline-error"], error.details(), int(told["retry-after"]))
    if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
        return errors.TooLarge("The request is far past the limit of 256 KiB of text. Attach it as a file.")
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return errors.Interrupted(local.LOST)
    return errors.TielineError(f"The node failed: {error.details()}. See `tieline doctor`.")
