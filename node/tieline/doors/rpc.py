"""The gRPC door, on a Unix socket."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import grpc
import psutil
from google.protobuf.message import Message

from tieline import limits
from tieline.doors import callers, refusals, web
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.methods.row import Method
from tieline.doors.node import Node

Call = Any  # grpc.aio.ServicerContext, which cannot be subscripted at run time.
_OPTIONS = {
    # Far past our own limit, since gRPC refuses with the code that we use for "try again".
    "grpc.max_receive_message_length": 64 * 1024 * 1024,
    "grpc.max_metadata_size": 128 * 1024,  # gRPC's own bound is too low for a long folder.
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_ping_strikes": 0,  # No rate of pings ends a connection.
}


async def serve(node: Node, api: Api) -> grpc.aio.Server:
    server = grpc.aio.server(options=list(_OPTIONS.items()))
    handlers = {name: _handler(node, api, method) for name, method in METHODS.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("tieline.node.v1.Node", handlers)])
    server.add_insecure_port(node.home.grpc_target())
    await server.start()
    return server


async def stop(node: Node, server: grpc.aio.Server, grace: float) -> None:
    """gRPC waits for ever to finish a write to a client that is frozen, so such a one is hung up on."""
    stopping = asyncio.ensure_future(server.stop(grace))
    await asyncio.wait([stopping], timeout=grace)
    for connection in () if stopping.done() else psutil.Process().net_connections("unix"):
        if str(connection.laddr) == node.home.grpc_socket:
            with suppress(OSError), socket.socket(fileno=os.dup(connection.fd)) as stuck:
                stuck.shutdown(socket.SHUT_RDWR)
    await stopping


def _handler(node: Node, api: Api, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
    async def answer(request: Message, call: Call) -> Any:
        try:
            caller = callers.of_request(node, dict(call.invocation_metadata()), on_socket=True)
            if request.ByteSize() > limits.REQUEST_BYTES:
                raise web.too_large(limits.REQUEST_BYTES)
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
