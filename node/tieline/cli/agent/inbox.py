"""Starts a turn through a harness's inbox socket, which takes a message unasked only from its MCP server."""

import _socket
import json
import os

from tieline import local
from tieline.cli.agent import tickets, waiter
from tieline.cli.agent.faults import log
from tieline.harnesses import HARNESSES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SECONDS = 5.0


def serve(node: local.Local, harness: str, renew: "Callable[[], None]") -> None:
    """With no harness named, it is the one whose socket is here."""
    for name, variables in HARNESSES.items():
        if harness in ("", name) and (path := os.environ.get(variables.inbox)):
            try:
                for order in waiter.orders(node, f"/hook/{name}/inbox", b"", renew):
                    _post(path, order["lines"])
                    tickets.give_back(node, order["ticket"])
            except OSError as error:
                log("mcp", f"the inbox socket of {name} failed, so only its hook wakes it: {error}")


def _post(path: str, lines: "list[dict[str, Any]]") -> None:
    """A secret never passes through the node: a line names its variable, as `{"variable": NAME}`."""
    text = "".join(f"{json.dumps({key: _filled(value) for key, value in line.items()})}\n" for line in lines)
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_SECONDS)
        connection.connect(path)
        connection.sendall(text.encode())
    finally:
        connection.close()


def _filled(value: object) -> object:
    return os.environ.get(value["variable"], "") if isinstance(value, dict) and "variable" in value else value
