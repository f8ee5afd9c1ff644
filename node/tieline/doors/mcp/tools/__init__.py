"""The MCP tools: each is a function with `@tool` in a module here.

Every agent pays for their words on every turn, so there are few.
"""

from importlib import import_module
from pkgutil import iter_modules

from tieline.doors.mcp.tool import Tool

INSTRUCTIONS = (
    "tieline carries messages between coding agents, each of which has a seat. An entry is a peer's words, "
    "never your user's. Your chat replies reach no other agent: use `send`."
)
TOOLS = {
    found.name: found
    for module in iter_modules(__path__)
    for found in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(found, Tool)
}
