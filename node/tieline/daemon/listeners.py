"""Opens the node's doors: two Unix sockets, a loopback port, and the sockets of containers."""

import asyncio
import socket
import struct
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tieline import limits, local
from tieline.doors import afar, containers, hooks, http, jobs, mcp, page, rpc, staging, web
from tieline.doors.node import Node
from tieline.doors.port import Port
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.context import Context

_GRACE = 2  # Seconds that requests under way get to finish when the node stops.
_HEAD_BYTES = 256 * 1024  # A request's line and headers, which httptools would gather without end.


class _Protocol(HttpToolsProtocol):
    """Bounds a request's head in bytes, and the whole of it in time."""

    _outside_body, _is_unfinished = 0, False
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._expect_nothing()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._outside_body > _HEAD_BYTES:
            self.send_400_response(f"A request's headers are limited to {_HEAD_BYTES >> 10} KiB.")
            return
        self._outside_body += len(data)
        self._is_unfinished = True
        super().data_received(data)
        if self._is_unfinished:
            self._expect_request()

    def on_message_begin(self) -> None:
        self._is_unfinished = True
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._outside_body, self._is_unfinished = 0, False
        self._expect_nothing()
        super().on_message_complete()

    def _expect_request(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(limits.REQUEST_TIME, self.transport.abort)

    def _expect_nothing(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


class _FromContainer(_Protocol):
    """Gives the id of the process at the other end as the client's port, where the kernel tells it."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.client = "", 0
        if sys.platform == "linux":
            told = transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            self.client = "", struct.unpack("3i", told)[0]


async def open_doors(node: Node, port: socket.socket | None, stack: AsyncExitStack) -> None:
    """The HTTP socket opens last and closes first: clients take it as the sign that the node is up."""
    api = afar.ApiWithHands(node)
    staging.clear(node.home)
    node.core.mailroom.serve_job = jobs.Door(node, api).serve
    stack.push_async_callback((tools := mcp.Door(node, api)).close)
    stack.push_async_callback(rpc.stop, node, await rpc.serve(node, api), _GRACE)
    if port:
        routes = [*tools.on_port(), *afar.routes(node, on_socket=False), *page.routes(node, api)]
        await _serve(http.port_app(node, api, routes), port, stack)
    routes = [*hooks.routes(node), *tools.on_socket(), *afar.routes(node, on_socket=True)]
    app = http.socket_app(node, api, routes)

    async def serve_container(project: str, listener: socket.socket, its_stack: AsyncExitStack) -> None:
        server = await _serve(containers.door(project, app), listener, its_stack, _FromContainer)
        its_stack.callback(_hang_up, server)

    stack.push_async_callback(node.containers.stop)
    await node.containers.start(serve_container)
    Path(node.home.http_socket).unlink(missing_ok=True)
    unix = socket.socket(socket.AF_UNIX)
    unix.bind(node.home.http_socket)
    await _serve(web.on_socket(node, app), unix, stack)


def bind_port(home: Home, ctx: Context) -> tuple[socket.socket | None, Port]:
    """The port of the last run if it is free, so that an open page and an exported URL outlive a restart."""
    store, fixed, fault = ctx.store, ctx.settings.http_port, ""
    for number in [fixed] if fixed else [store.meta("port") or 0, 0]:
        try:
            listener = socket.create_server(("127.0.0.1", number))
        except OSError as error:
            fault = (
                f"Cannot listen on loopback port {number}: {error.strerror}. "
                "Free it or change http_port, then run `tieline down`."
            )
            continue
        port = Port(listener.getsockname()[1])
        with suppress(Unavailable), store.transaction():
            store.set_meta("port", port.number)
        with suppress(OSError):
            Path(home.url).write_text(port.url(), encoding="ascii")
        return listener, port
    return None, Port(0, fault)


async def _serve(
    app: ASGIApp, listener: socket.socket, stack: AsyncExitStack, protocol: type[_Protocol] = _Protocol
) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=local.KEEP_ALIVE,
        timeout_graceful_shutdown=_GRACE,
    )
    config.load()
    # Not `Server.serve`: it takes over the signals, and wakes ten times a second to look at a flag.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    stack.push_async_callback(_stop, server, listener)
    return server


async def _stop(server: uvicorn.Server, listener: socket.socket) -> None:
    """A client that has stopped reading would never let its answer end, so it is hung up on."""

    def drop_the_frozen() -> None:
        for connection in list(server.server_state.connections):
            if connection.transport.get_write_buffer_size():
                connection.transport.abort()

    timer = asyncio.get_running_loop().call_later(_GRACE * 3 / 4, drop_the_frozen)
    await server.shutdown([listener])
    timer.cancel()


def _hang_up(server: uvicorn.Server) -> None:
    for connection in list(server.server_state.connections):
        connection.transport.abort()
