"""The official SDK, in stateless mode. Importing it takes a second, so that waits for the first request."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared import inbound
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from starlette.requests import Request

from tieline.doors.mcp.tool import Tool
from tieline.doors.mcp.tools import INSTRUCTIONS, TOOLS
from tieline.errors import Interrupted, NotFound, TielineError
from tieline.version import __version__

Run = Callable[[Request, Tool, Mapping[str, Any], Mapping[str, Any]], Awaitable[str]]

_LISTING = [
    types.Tool(
        name=name,
        description=tool.description,
        input_schema=tool.schema(),
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.read_only else None,
        # Claude Code would otherwise hide the tool behind a search, which a woken seat pays a request for.
        _meta={"anthropic/alwaysLoad": True},
    )
    for name, tool in TOOLS.items()
]


class Sdk:
    def __init__(self, run: Run) -> None:
        self._run = run
        server: Server[Any] = Server(
            "tieline",
            version=__version__,
            instructions=INSTRUCTIONS,
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self.manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self.ready = asyncio.Event()
        self.task = asyncio.create_task(self._live())

    async def _live(self) -> None:
        async with self.manager.run():
            self.ready.set()
            await asyncio.Future()

    async def _list_tools(self, ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_LISTING)

    async def _call_tool(
        self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert isinstance(ctx.request, Request)
        try:
            if not (tool := TOOLS.get(params.name)):
                raise NotFound(f"There is no tool {params.name[:40]!r}. The tools are {', '.join(TOOLS)}.")
            text, refused = await self._run(ctx.request, tool, params.arguments or {}, ctx.meta or {}), False
        except Interrupted as error:
            # Not the model's concern: the bridge asks the next node.
            raise MCPError(types.INTERNAL_ERROR, str(error), {"kind": "Interrupted"}) from None
        except TielineError as error:
            text, refused = str(error), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=refused)

    @staticmethod
    def headers_for(body: bytes) -> list[tuple[bytes, bytes]]:
        """What HTTP adds to a message that came over stdio. Worked out here, so an old bridge stays right."""
        headers = {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            inbound.MCP_PROTOCOL_VERSION_HEADER: LATEST_HANDSHAKE_VERSION,
        }
        # The SDK names whatever is wrong with a message that does not fit.
        with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
            message = json.loads(body)
            method, params = message["method"], message["params"]
            if method != "initialize":
                version = params["_meta"][types.PROTOCOL_VERSION_META_KEY]
                headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = inbound.encode_header_value(version)
                headers[inbound.MCP_METHOD_HEADER] = inbound.encode_header_value(method)
                name = params[inbound.NAME_BEARING_METHODS[method]]
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        return [(name.encode(), value.encode()) for name, value in headers.items()]
