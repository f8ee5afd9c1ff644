"""The gRPC door, on a Unix socket."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from tieline import limits
from tieline.doors import callers, refusals
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.methods.row import Method
from tieline.doors.node import Node
from tieline.local import METADATA_BYTES

Call = Any  # grpc.aio.ServicerContext, which cannot be subscripted at run time.


async def serve(node: Node, api: Api) -> grpc.aio.Server:
    sizes = {
        "grpc.max_receive_message_length": limits.REQUEST_BYTES,
        "grpc.max_metadata_size": METADATA_BYTES,
    }
    server = grpc.aio.server(options=list(sizes.items()))
    handlers = {name: _handler(node, api, method) for name, method in METHODS.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("tieline.node.v1.Node", handlers)])
    server.add_insecure_port(node.home.grpc_target())
    await server.start()
    return server


def _handler(node: Node, api: Api, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
    async def answer(request: Message, call: Call) -> Any:
        try:
            caller = callers.of_request(node, dict(call.invocation_metadata()), on_socket=True)
            if method.streams:
                return await refusals.while_running(
                    node, _pour(partial(api.stream, method, caller, request), call)
                )
            work = api.call(method, caller, request)
            return await (refusals.while_running(node, work) if method.waits else work)
        except Exception as error:
            refusal = refusals.refusal(node, error)
        told = [
            ("tieline-error", type(refusal).__name__),
            ("retry-after", f"{getattr(refusal, 'retry_after', 0)}"),
        ]
        return await call.abort(refusals.CODES[type(refusal)][1], str(refusal), tuple(told))

    make: Any = grpc.unary_unary_rpc_method_handler
    if method.streams:
        make = grpc.unary_stream_rpc_method_handler
    handler: grpc.RpcMethodHandler[Any, Any] = make(
        answer, method.request_type.FromString, lambda message: message.SerializeToString()
    )
    return handler


async def _pour(source: Callable[[], Any], call: Call) -> None:
    async with aclosing(source()) as messages:
        async for message in messages:
            await call.write(message)
