"""The HTTP door: the Node service as JSON, and where the other HTTP doors are mounted."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from tieline import local, pace
from tieline.doors import callers, curl, messages, methods, refusals, text, web
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.node import Node
from tieline.errors import NotFound, TielineError

TEXT_HEADER = "x-tieline-text"  # Asks for {"result": ..., "text": ...}, as the CLI does.


def socket_app(node: Node, api: Api, routes: Sequence[BaseRoute]) -> ASGIApp:
    return _app(node, api, routes, on_socket=True)


def port_app(node: Node, api: Api, routes: Sequence[BaseRoute]) -> ASGIApp:
    return web.on_port(node, _app(node, api, routes, on_socket=False))


def _app(node: Node, api: Api, routes: Sequence[BaseRoute], *, on_socket: bool) -> Starlette:
    async def refuse(_: Request, error: Exception) -> Response:
        return web.refuse(node, error)

    async def call(request: Request) -> Response:
        try:
            return await _call(node, api, request, on_socket)
        except Exception as error:
            return web.refuse(node, error)

    return Starlette(
        routes=[Route("/v1/{method}", call, methods=["POST"]), *curl.routes(node, api), *routes],
        exception_handlers={TielineError: refuse, HTTPException: _no_route, Exception: refuse},
    )


async def _call(node: Node, api: Api, request: Request, on_socket: bool) -> Response:
    name, headers = request.path_params["method"], request.headers
    caller = callers.of_request(node, headers, on_socket=on_socket)
    if not (method := METHODS.get(name)):
        raise NotFound(f"This node has no method {name[:64]!r}. Check the name, or upgrade tieline.")
    body = await web.body(request)
    shape: Callable[[Message], Any]
    if is_protobuf := on_socket and headers.get("content-type") == local.PROTOBUF:
        asked, shape = messages.from_bytes(body, method.request_type), _marked
    else:
        asked = messages.from_json(messages.parse_object(body), method.request_type())
        shape = partial(_with_text, name) if TEXT_HEADER in headers else messages.to_json
    if method.streams:
        api.admit(method, caller, asked)  # So that a refusal has its own status.
        return web.Lines(node, _shaped(api.stream(method, caller, asked), shape))
    work = api.call(method, caller, asked)
    if method.waits:
        work = refusals.while_running(node, work, web.hung_up(request.receive))
    result = await work
    if is_protobuf:
        return Response(shape(result), media_type=local.PROTOBUF)
    body = await pace.run(lambda: b"".join(messages.encoded(shape(result))))
    return Response(body, media_type="application/json")


def _marked(result: Message) -> bytes:
    return local.MESSAGE_MARK + result.SerializeToString()


def _with_text(method: str, result: Message) -> dict[str, Any]:
    return {"result": messages.to_json(result), "text": methods.render(method, result, text.SHELL)}


async def _shaped(source: AsyncGenerator[Message], shape: Any) -> AsyncGenerator[Any]:
    async with aclosing(source):
        async for message in source:
            yield shape(message)


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    hint = "Use POST /sessions/{seat}/peer-message, with # written as %23."
    told = {"error": f"{error.detail}. {hint}", "kind": "NotFound" if error.status_code == 404 else "Invalid"}
    return JSONResponse(told, error.status_code, error.headers)
