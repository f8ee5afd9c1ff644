"""What the HTTP doors share: bounded bodies, refusals as JSON, streams, and the loopback port's guard."""

import asyncio
import json
import os
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tieline import limits, local
from tieline.doors import refusals
from tieline.doors.node import Node
from tieline.errors import (
    Forbidden,
    Interrupted,
    OverBudget,
    TooLarge,
    Unauthenticated,
    describe,
)

# Any port: `ssh -L` may bring the page to another.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d{1,5})?", re.IGNORECASE)
_PAGE_PATH = re.compile(r"/($|open$|static/|page/)")


def too_large(most: int) -> TooLarge:
    return TooLarge(f"A request is limited to {most >> 20} MiB, and a text to 256 KiB. Attach it as a file.")


async def body(request: Request, most: int = limits.REQUEST_BYTES) -> bytes:
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large(most)
    received = bytearray()
    try:
        async for piece in request.stream():
            received += piece
            if len(received) > most:
                raise too_large(most)
    except ClientDisconnect:
        raise Interrupted("The request was cut short. Send it again.") from None
    return bytes(received)


async def hung_up(receive: Receive) -> None:
    """Returns when the client leaves. Its body must have been read."""
    while (await receive())["type"] != "http.disconnect":
        pass


def refuse(node: Node, error: Exception) -> Response:
    refusal = refusals.refusal(node, error)
    response = JSONResponse(describe(refusal), refusals.CODES[type(refusal)][0])
    if isinstance(refusal, OverBudget):
        response.headers["retry-after"] = str(refusal.retry_after)
    if isinstance(refusal, Unauthenticated):
        response.headers["www-authenticate"] = "Bearer"
    return response


class Lines(Response):
    """One JSON object a line and a chunk, until the client leaves. A failure is the last line.

    What the source gives as bytes goes as it is.
    """

    def __init__(self, node: Node, source: AsyncGenerator[Any]) -> None:
        self._node, self._source = node, source
        self.raw_headers = [(b"content-type", b"application/x-ndjson"), (b"cache-control", b"no-store")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def put(line: Any) -> None:
            data = line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n"
            await send({"type": "http.response.body", "body": data, "more_body": True})

        async def pour() -> None:
            async with aclosing(self._source):
                async for line in self._source:
                    await put(line)
                    await asyncio.sleep(0)  # `send` waits only for a slow reader. A quick one must share too.

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            await refusals.while_running(self._node, pour(), hung_up(receive))
        except Exception as error:
            await put(describe(refusals.refusal(self._node, error)))
        await send({"type": "http.response.body"})


def wants_a_page(scope: Scope) -> bool:
    """Whether a person has opened the address in a browser."""
    return scope.get("method") == "GET" and "text/html" in Headers(scope=scope).get("accept", "")


def on_socket(node: Node, app: ASGIApp) -> ASGIApp:
    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        if node.machine.yields_to(Headers(scope=scope).get(local.BUILD_HEADER, "")):
            await Response(None, local.OUTDATED, {"x-tieline-pid": str(os.getpid())})(scope, receive, send)
        else:
            await app(scope, receive, send)

    return door


def on_port(node: Node, app: ASGIApp) -> ASGIApp:
    """A web page can reach a loopback port, by its own origin or by a name that it points here."""

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), app
        host, site = headers.get("host", "").lower(), node.core.ctx.settings.page_url
        # The user's proxy may pass its own name on as the Host, or not. It opens the page, and nothing else.
        sites = [site] if site and _PAGE_PATH.match(scope["path"]) else []
        proxied = f"https://{host.removesuffix(':443')}"
        if proxied == site and not sites and wants_a_page(scope):
            answer = RedirectResponse("/", 303)
        elif not (_LOOPBACK.fullmatch(host) or proxied in sites):
            answer = refuse(node, Forbidden("That Host is foreign. Use 127.0.0.1 or localhost."))
        elif headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", *sites):
            answer = refuse(node, Forbidden("That Origin is foreign. No other site may call the node."))
        await answer(scope, receive, send)

    return door
