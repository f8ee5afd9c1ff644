"""The client's connection: it starts the node, outlives its restarts, and raises our own errors."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import json_format

from tieline import errors, local
from tieline_proto import node_pb2 as api
from tieline_proto.node_pb2_grpc import NodeStub

_METHODS = api.DESCRIPTOR.services_by_name["Node"].methods_by_name
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", local.METADATA_BYTES),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.default_authority", "localhost"),
]


class _Connection:
    def __init__(self, node: local.Local) -> None:
        node.post("/", b"").close()  # Starts a node, or replaces an older one.
        self.channel = grpc.insecure_channel(node.home.grpc_target(), _OPTIONS)
        self.stub, self._pid = NodeStub(self.channel), 0
        with suppress(OSError, ValueError):
            self._pid = int(Path(node.home.pid).read_text(encoding="ascii"))

    def has_node(self) -> bool:
        try:
            os.kill(self._pid, 0)
        except OSError:
            return False
        return True


class Channel:
    def __init__(self, node: local.Local) -> None:
        self._node = node
        self._shared: _Connection | None = None

    def close(self) -> None:
        if shared := self._shared:
            self._shared = None
            shared.channel.close()

    def answers(self, method: str, fields: Callable[[], Mapping[str, Any]]) -> Iterator[Any]:
        """One answer, or a stream's many. The node knows a repeat by its key, and does nothing twice."""
        metadata = {local.PROCESS_HEADER: self._node.process, "x-tieline-request": local.request_id()}
        is_stream, losses = _METHODS[method].server_streaming, 0
        while True:
            self._node.home.check_still_chosen()
            request = _request(method, fields())
            if not (shared := self._shared) or not shared.has_node():
                shared = self._shared = _Connection(self._node)
            try:
                answer = getattr(shared.stub, method)(request, metadata=tuple(metadata.items()))
                try:
                    yield from answer if is_stream else [answer]
                finally:
                    if is_stream:
                        answer.cancel()
                return
            except grpc.RpcError as error:
                refusal = _refusal(error)
            losses += not is_stream
            if not isinstance(refusal, errors.Interrupted) or losses == local.LOSSES:
                raise refusal
            self._shared, metadata["x-tieline-retry"] = None, "1"
            if is_stream or losses > 1:
                self._node.pause()


class HttpChannel:
    """To a node that is not this client's own, and serves it only HTTP."""

    def __init__(self, node: local.Local) -> None:
        self._node = node

    def close(self) -> None:
        """Each request has a connection of its own."""

    def answers(self, method: str, fields: Callable[[], Mapping[str, Any]]) -> Iterator[Any]:
        def body() -> bytes:
            return json.dumps(json_format.MessageToDict(_request(method, fields()))).encode()

        def read(line: bytes) -> Any:
            if "error" in (told := json.loads(line)):
                raise errors.named(told["kind"], told["error"], told.get("retry_after", 0))
            result = getattr(api, _METHODS[method].output_type.name)()
            return json_format.ParseDict(told["result"], result, ignore_unknown_fields=True)

        return self._node.answers(method, body, read)


def _request(method: str, fields: Mapping[str, Any]) -> Any:
    try:
        return getattr(api, _METHODS[method].input_type.name)(**fields)
    except (ValueError, TypeError, OverflowError, SystemError) as error:
        raise errors.Invalid(
            f"An argument cannot be sent: {error!s:.200}. Check its type and value."
        ) from None


def _refusal(error: Any) -> errors.TielineError:
    told = dict(error.trailing_metadata() or ())
    if "tieline-error" in told:
        return errors.named(told["tieline-error"], error.details(), int(told["retry-after"]))
    if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
        return errors.TooLarge("The request is far past the limit of 256 KiB of text. Attach it as a file.")
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return errors.Interrupted(local.LOST)
    return errors.TielineError(f"The node failed: {error.details()}. See `tieline doctor`.")
