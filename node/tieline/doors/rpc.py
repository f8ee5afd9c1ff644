"""The gRPC door, on a Unix socket."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from tieline import limits
from tieline.doors import callers, refusals
from tieline.doors.api import METHODS, WAITING, Api, request_type
from tieline.doors.node import Node
from tieline.local import METADATA_BYTES, PROCESS_HEADER

Call = Any  # grpc.aio.ServicerContext, which cannot be subscripted at run time.


async def serve(node: Node, api: Api) -> grpc.aio.Server:
    sizes = {
        "grpc.max_receive_message_length": limits.REQUEST_BYTES,
        "grpc.max_metadata_size": METADATA_BYTES,
    }
    server = grpc.aio.server(options=list(sizes.items()))
    handlers = {name: _handler(node, api, name) for name in METHODS}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("tieline.node.v1.Node", handlers)])
    server.add_insecure_port(node.home.grpc_target())
    await server.start()
    return server


def _handler(node: Node, api: Api, method: str) -> "grpc.RpcMethodHandler[Any, Any]":
    async def answer(request: Message, call: Call) -> Any:
        try:
            caller = _caller(node, method, call)
            if METHODS[method].server_streaming:
                return await refusals.while_running(
                    node, _pour(partial(api.stream, method, caller, request), call)
                )
            work = api.call(method, caller, request)
            return await (refusals.while_running(node, work) if method in WAITING else work)
        except Exception as error:
            refusal = refusals.refusal(node, error)
        told = [
            ("tieline-error", type(refusal).__name__),
            ("retry-after", f"{getattr(refusal, 'retry_after', 0)}"),
        ]
        return await call.abort(refusals.CODES[type(refusal)][1], str(refusal), tuple(told))

    make: Any = grpc.unary_unary_rpc_method_handler
    if METHODS[method].server_streaming:
        make = grpc.unary_stream_rpc_method_handler
    handler: grpc.RpcMethodHandler[Any, Any] = make(
        answer, request_type(method).FromString, lambda message: message.SerializeToString()
    )
    return handler


def _caller(node: Node, method: str, call: Call) -> callers.Caller:
    told = dict(call.invocation_metadata())
    return callers.of_socket(node, method, told.get(PROCESS_HEADER, ""), told.get("authorization", ""))


async def _pour(source: Callable[[], Any], call: Call) -> None:
    async with aclosing(source()) as messages:
        async for message in messages:
            await call.write(message)
