"""The MCP door. `tieline mcp` pipes stdio to it, and on the loopback port it takes a seat's token."""

from tieline.doors.mcp.door import Door, load_sdk

__all__ = ["Door", "load_sdk"]
