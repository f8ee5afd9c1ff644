"""What a tool is made of: its words, its arguments and its handler."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tieline.doors.mcp import arguments
from tieline.doors.mcp.arguments import Argument, Given
from tieline.doors.mcp.use import Use

Handler = Callable[[Use, Given], Awaitable[str]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: Mapping[str, Argument]
    handler: Handler
    read_only: bool
    waits: bool  # It ends if it is cancelled, its caller leaves or the node stops.

    def schema(self) -> dict[str, Any]:
        properties = {name: argument.schema() for name, argument in self.arguments.items()}
        required = [name for name, argument in self.arguments.items() if argument.required]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})

    async def run(self, use: Use, given: Mapping[str, Any]) -> str:
        return await self.handler(use, arguments.read(self.name, self.arguments, given))


def tool(
    description: str, arguments: Mapping[str, Argument], *, read_only: bool = False, waits: bool = False
) -> Callable[[Handler], Tool]:
    """The function has the tool's name. A harness may run one that is `read_only` unasked, in any mode."""
    return lambda handler: Tool(handler.__name__, description, arguments, handler, read_only, waits)
