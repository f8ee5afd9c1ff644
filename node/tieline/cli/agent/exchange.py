"""The bridge's requests to the node, each seen through to an answer while nodes stop and start."""

import _socket
import _thread
import json
import time
from contextlib import suppress

from tieline import errors, local
from tieline.cli.agent import renewal, waiter
from tieline.cli.agent.faults import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603
_ATTEMPTS = 8  # At one request, while nodes keep stopping under it.
_TELL_SECONDS = 5.0


class Wait:
    """A call of the `wait` tool that is under way."""

    def __init__(self, number: object, line: bytes, began: float) -> None:
        self.number, self.line, self.began = number, line, began
        self.cancelled = False
        self._connection: _socket.socket | None = None
        self._lock = _thread.allocate_lock()

    def use(self, connection: _socket.socket) -> bool:
        """False if it has been cancelled meanwhile."""
        with self._lock:
            self._connection = connection
            return not self.cancelled

    def cancel(self) -> None:
        """Hangs up, so that the node holds no wake-up for a wait that nobody reads."""
        with self._lock, suppress(OSError):
            self.cancelled = True
            if self._connection:
                self._connection.shutdown(_socket.SHUT_RDWR)


class Exchange:
    def __init__(self, node: local.Local, harness: str, renew: "Callable[[], None]") -> None:
        self._node, self._renew = node, renew
        self._headers = {"x-tieline-harness": harness, "x-tieline-bridge": local.request_id()}

    def ask(
        self, number: object, line: bytes, wait: Wait | None = None, *, is_repeat: bool = False
    ) -> "dict[str, Any]":
        """Asks again if the node stops first. It knows a repeat by its headers, and does nothing twice."""
        headers = {**self._headers, "x-tieline-call": local.request_id()}
        began = wait.began if wait else time.monotonic()
        try:
            for attempt in range(_ATTEMPTS):
                if attempt or is_repeat:
                    headers["x-tieline-since"] = f"{time.monotonic() - began:.3f}"
                with suppress(errors.Interrupted):
                    return _answer(number, self._post(line, headers, wait))
                if wait and wait.cancelled:
                    return {}
                self._node.pause()
                if wait and renewal.is_due(self._node):
                    self._renew()
            raise errors.Unavailable(f"The node keeps stopping. See {self._node.home.log}.")
        except (errors.TielineError, OSError) as error:
            return failure(number, INTERNAL_ERROR, str(error))

    def _post(self, line: bytes, headers: dict[str, str], wait: Wait | None) -> bytes:
        waiter.ensure_node(self._node)
        with self._node.post("/mcp", line, headers, timeout=None if wait else local.PATIENCE) as response:
            return b"" if wait and not wait.use(response.connection) else response.read()

    def tell(self, path: str, *, start: bool = True) -> None:
        try:
            if start:
                waiter.ensure_node(self._node)
            with self._node.post(path, b"", self._headers, start=start, timeout=_TELL_SECONDS) as response:
                if response.status != 200:
                    log("mcp", response.read().decode(errors="replace"))
        except local.NotRunning:
            pass
        except errors.TielineError as error:
            log("mcp", str(error))


def _answer(number: object, told: bytes) -> "dict[str, Any]":
    answer: dict[str, Any] = (
        json.loads(told) if told.startswith(b"{") else {"error": told.decode(errors="replace")}
    )
    if "jsonrpc" not in answer:
        return failure(number, INVALID_REQUEST, answer["error"])
    if answer.get("error", {}).get("data") == {"kind": "Interrupted"}:
        raise errors.Interrupted
    return {**answer, "id": number}


def failure(number: object, code: int, message: str) -> "dict[str, Any]":
    return {"jsonrpc": "2.0", "id": number, "error": {"code": code, "message": message}}
