"""The node's last answers to MCP's opening requests, kept so that a connection need not wait for it.

A cold node takes two seconds to answer, and Codex starts a turn without any server that takes over one.
"""

import json
import os
import re
import sys
from contextlib import suppress

from tieline import disk, local
from tieline.cli.agent import renewal
from tieline.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_METHODS = ("initialize", "server/discover", "tools/list")


class Handshake:
    """One opening request. Its answer depends only on the protocol's version and on tieline's build."""

    def __init__(self, node: local.Local, name: str) -> None:
        self._build, self._path = node.build, os.path.join(node.home.main, "mcp", f"{name}.json")

    @classmethod
    def of(cls, node: local.Local, method: object, params: "dict[str, Any]") -> "Handshake | None":
        meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
        version = params.get("protocolVersion") or meta.get("io.modelcontextprotocol/protocolVersion", "any")
        if method not in _METHODS or not re.fullmatch(r"any|\d{4}-\d\d-\d\d", str(version)):
            return None
        return cls(node, f"{str(method).replace('/', '-')}-{version}")

    def recall(self) -> object:
        with suppress(OSError, ValueError, LookupError, TypeError), open(self._path, "rb") as file:
            return json.load(file)[self._build]
        return None

    def keep(self, answer: "dict[str, Any]") -> None:
        if "result" in answer and answer["result"] != self.recall():
            with suppress(OSError):
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                disk.replace(self._path, json.dumps({self._build: answer["result"]}).encode())


def prime() -> None:
    """Has the answers ready for this build. If that fails, the first connection waits for the node."""
    Home(Home.given().main).make()
    renewal.run([sys.executable, "-P", "-m", "tieline.cli.agent.priming"])
