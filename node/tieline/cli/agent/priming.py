"""Works out the answers to MCP's opening requests with no node, so that even a first connection is quick.

It loads the whole SDK, so `install` runs it as a process of its own.
"""

import asyncio
import json
from collections.abc import Iterator
from typing import Any

import mcp_types as types
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from starlette.types import Message

from tieline import local
from tieline.cli.agent.handshakes import Handshake
from tieline.doors.mcp.sdk import Sdk
from tieline.home import Home


async def prime() -> None:
    node, sdk = local.Local(Home.given()), Sdk(_no_call)
    await sdk.ready.wait()
    for method, params in _openings():
        if handshake := Handshake.of(node, method, params):
            handshake.keep(await _answer(sdk, method, params))


def _openings() -> Iterator[tuple[str, dict[str, Any]]]:
    client = {"name": "tieline", "version": ""}
    for version in HANDSHAKE_PROTOCOL_VERSIONS:
        yield "initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
    for version in MODERN_PROTOCOL_VERSIONS:
        meta = {
            types.PROTOCOL_VERSION_META_KEY: version,
            types.CLIENT_INFO_META_KEY: client,
            types.CLIENT_CAPABILITIES_META_KEY: {},
        }
        yield "server/discover", {"_meta": meta}
        yield "tools/list", {"_meta": meta}
    yield "tools/list", {}


async def _answer(sdk: Sdk, method: str, params: dict[str, Any]) -> dict[str, Any]:
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    unread: asyncio.Queue[Message] = asyncio.Queue()
    unread.put_nowait({"type": "http.request", "body": body})
    pieces = []

    async def send(message: Message) -> None:
        pieces.append(message.get("body", b""))

    scope = {"type": "http", "method": "POST", "path": "/mcp", "headers": sdk.headers_for(body)}
    await sdk.manager.handle_request(scope, unread.get, send)
    return dict(json.loads(b"".join(pieces)))


async def _no_call(*_: object) -> str:
    raise AssertionError("an opening request calls no tool")


if __name__ == "__main__":
    asyncio.run(prime())
