"""The MCP routes, and who is behind each request."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import Message, Receive, Scope, Send

from tieline.afar import HANDS_HEADER
from tieline.doors import callers, refusals, web
from tieline.doors.api import Api
from tieline.doors.mcp.use import Use
from tieline.doors.node import Node
from tieline.errors import Invalid
from tieline.harness import adapters
from tieline.harness.session import origins
from tieline.harness.session.seating import Seating
from tieline.local import PROCESS_HEADER
from tieline.rules import containers
from tieline.services.seats.sessions import Process

if TYPE_CHECKING:
    from tieline.doors.mcp.sdk import Sdk
    from tieline.doors.mcp.tool import Tool

_WAIT_LIMIT = 50  # For a harness with no adapter: most give up on a call at 60 s.
_PIPED = "x-tieline-bridge"
_IDENTITY = ("x-tieline-harness", PROCESS_HEADER, _PIPED)
_CANCELLED = "tieline.cancelled"  # The scope's key for the event that cancels its call.
_BRIDGE = "tieline.bridge"  # The scope's key for the session behind a request that came over stdio.


class Door:
    def __init__(self, node: Node, api: Api) -> None:
        self._node, self._api, self._write = node, api, node.core.ctx.store.write
        self._seating = Seating(node.core.ctx, node.core.attendance)
        self._sdk: Sdk | None = None
        self._under_way = WeakValueDictionary[tuple[str, object], asyncio.Event]()

    def on_socket(self) -> list[BaseRoute]:
        return [
            Route("/mcp", self._from_bridge, methods=["POST"]),
            Route("/mcp/join", self._join, methods=["POST"]),
            Route("/mcp/leave", self._leave, methods=["POST"]),
        ]

    def on_port(self) -> list[BaseRoute]:
        return [Route("/mcp", self._from_token, methods=["POST"])]

    async def close(self) -> None:
        if self._sdk:
            self._sdk.task.cancel()
            await asyncio.wait([self._sdk.task])

    async def _from_bridge(self, request: Request) -> Response:
        request.scope[_BRIDGE] = _bridge(request)
        return await self._piped(request)

    async def _piped(self, request: Request) -> Response:
        body, sdk = await web.body(request), await self._loaded()
        ours = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*ours, *sdk.headers_for(body)]
        return _Served(sdk, body)

    async def _from_token(self, request: Request) -> Response:
        """The SDK keeps no session, so it could not tell which call a cancellation is meant for."""
        seat = callers.of_token(self._node, request.headers.get("authorization", "")).seat().name
        if _PIPED in request.headers:
            return await self._piped(request)
        body = await web.body(request)
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            message = json.loads(body)
            if message["method"] == "notifications/cancelled":
                self._under_way[seat, message["params"]["requestId"]].set()
            else:
                request.scope[_CANCELLED] = self._under_way[seat, message["id"]] = asyncio.Event()
        return _Served(await self._loaded(), body)

    async def _join(self, request: Request) -> Response:
        """For a session that no hook reports."""
        caller = _bridge(request)
        if caller.session.key or not caller.adapter:
            await self._write(lambda: self._seating.take(self._seating.current(caller)))
        return Response()

    async def _leave(self, request: Request) -> Response:
        caller = _bridge(request)

        def leave() -> None:
            seat = self._seating.find(caller)
            if seat and not seat.harness and seat.pid == caller.session.pid:
                self._node.core.attendance.end(seat)

        await self._write(leave)
        return Response()

    async def _loaded(self) -> "Sdk":
        if self._sdk is None:
            module = await load_sdk()
            self._sdk = self._sdk or module.Sdk(self._run)
        await self._sdk.ready.wait()
        return self._sdk

    async def _run(
        self, request: Request, tool: "Tool", given: Mapping[str, Any], meta: Mapping[str, Any]
    ) -> str:
        try:
            work = tool.run(self._use(request, tool.name, given, meta), adapters.without_their_own(given))
            if tool.waits:
                cancelled = request.scope.get(_CANCELLED, asyncio.Event())
                work = refusals.while_running(
                    self._node, work, web.hung_up(request.receive), cancelled.wait()
                )
            return await work
        except Exception as error:
            raise refusals.refusal(self._node, error) from None

    def _use(self, request: Request, tool: str, given: Mapping[str, Any], meta: Mapping[str, Any]) -> Use:
        node, headers = self._node, request.headers
        try:
            key, since = headers.get("x-tieline-call", ""), float(headers.get("x-tieline-since", 0))
        except ValueError:
            raise Invalid("The bridge's request is malformed. Restart the session.") from None
        if bridge := request.scope.get(_BRIDGE):
            origin = origins.of_call(node.announcements.claim(bridge, tool, given), meta, given)
            limit = origin.adapter.wait_limit if origin.adapter else _WAIT_LIMIT
            caller = callers.Caller(
                lambda: self._seating.take(self._seating.current(origin)),
                is_afar=bool(containers.of(origin.session.cwd)),
                is_subagent=lambda: origin.is_subagent,
            )
        else:
            caller, limit = callers.of_token(node, headers["authorization"]), _WAIT_LIMIT
        hands = node.hands.get(headers.get(HANDS_HEADER, ""))
        return Use(node, self._api, replace(caller, key=key, is_retry=bool(since), hands=hands), limit, since)


async def load_sdk() -> ModuleType:
    """A session is not woken before this is done, as its turn would start without the tools."""
    return await asyncio.to_thread(import_module, "tieline.doors.mcp.sdk")


def _bridge(request: Request) -> origins.Origin:
    return _caller(*(request.headers.get(name, "") for name in _IDENTITY))


@lru_cache(maxsize=256)
def _caller(harness: str, process: str, _bridge_id: str) -> origins.Origin:
    """Looking at a bridge's ancestors is a fifth of a call's cost, and they never change."""
    return origins.of_bridge(adapters.named(harness) if harness else None, Process.parse(process))


class _Served(Response):
    """Hands the SDK a request whose body has been read."""

    def __init__(self, sdk: "Sdk", body: bytes) -> None:
        self._sdk, self._unread = sdk, [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async def body_only(message: Message) -> None:
            if message["type"] != "http.response.start":
                await send(message)

        if is_piped := _PIPED in Headers(scope=scope):
            # Stdio has no status, and the bridge can hang up on a `wait` only once it has the head.
            await send({"type": "http.response.start", "status": 200})
        await self._sdk.manager.handle_request(scope, replay, body_only if is_piped else send)
