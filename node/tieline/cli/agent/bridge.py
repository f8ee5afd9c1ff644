"""`tieline mcp`: pipes each message on stdio to the node's MCP server.

The node keeps no MCP state, so a session's connection outlives any restart or upgrade. One runs beside every
session all day, so it loads little.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import codecs
import json
import os
import sys
import time
from contextlib import suppress

from tieline import errors, limits, local
from tieline.cli.agent import inbox, renewal
from tieline.cli.agent.exchange import INVALID_REQUEST, PARSE_ERROR, Exchange, Wait, failure
from tieline.cli.agent.handshakes import Handshake
from tieline.cli.agent.lines import Lines
from tieline.harnesses import HARNESSES, RUN_VARIABLE
from tieline.home import Home, has_profiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(arguments: list[str]) -> int:
    harness = " ".join(word for word in arguments if word != "--json").lower()
    if harness not in ("", *HARNESSES):
        print(f"tieline: use `tieline mcp`, alone or with one of {', '.join(HARNESSES)}.", file=sys.stderr)
        return 2
    try:
        if has_profiles(Home.given()) and not os.environ.get(RUN_VARIABLE):
            from tieline.profiles import sessions

            sessions.enter(Home.given().main, harness)
        bridge = Bridge(harness)
    except errors.Forbidden as error:
        from tieline.cli.agent import closed

        return closed.serve(str(error))
    except (errors.TielineError, OSError) as error:
        print(f"tieline: {error}", file=sys.stderr)
        return 1
    _signal.signal(_signal.SIGTERM, _signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        bridge.serve()
    bridge.leave()
    os._exit(0)  # Other threads may be in the middle of a write.


class Bridge:
    def __init__(self, harness: str) -> None:
        self._node, self._parent = local.Local(), os.getppid()
        # Its seat is a run's or a token's, and no session's.
        self._is_driven = bool(os.environ.get(RUN_VARIABLE)) or not self._node.has_sessions()
        self._holds_the_seat = not (harness or self._is_driven)  # Nothing else reports this session.
        self._harness = "" if self._is_driven else harness
        self._exchange = Exchange(self._node, self._harness, self._renew)
        self._lines = Lines()
        # One is held while a line is read and answered, the other for the output and the waits.
        self._busy, self._lock = _thread.RLock(), _thread.RLock()
        self._waits: dict[str, Wait] = {}  # By request id.

    def serve(self) -> None:
        if handed := renewal.handed():
            self._carry_on(json.loads(handed))
        elif self._holds_the_seat:
            self._exchange.tell("/mcp/join")
        if not self._is_driven:
            _thread.start_new_thread(inbox.serve, (self._node, self._harness, self._renew))
        while not self._lines.ended:
            self._lines.wait()
            if os.getppid() != self._parent:
                return  # An orphan must not read its dead session's mail.
            if renewal.is_due(self._node):
                self._renew()
            with self._busy:
                if (line := self._lines.take()) is None:
                    too_long = f"A line is limited to {limits.STDIN_BYTES >> 20} MiB."
                    self._write(failure(None, INVALID_REQUEST, too_long))
                elif line.strip():
                    self._take(line.removeprefix(codecs.BOM_UTF8))

    def _renew(self) -> None:
        with self._busy, self._lock:
            handed = {
                "parent": self._parent,
                "unread": self._lines.unread.hex(),
                "skipping": self._lines.skipping,
                "waits": [[wait.number, wait.line.hex(), wait.began] for wait in self._waits.values()],
            }
            renewal.renew(self._node, json.dumps(handed).encode())

    def _carry_on(self, handed: "dict[str, Any]") -> None:
        self._parent = handed["parent"]
        self._lines = Lines(bytes.fromhex(handed["unread"]), handed["skipping"])
        for number, line, began in handed["waits"]:
            self._begin(Wait(number, bytes.fromhex(line), began), is_repeat=True)

    def leave(self) -> None:
        if self._holds_the_seat:
            self._exchange.tell("/mcp/leave", start=False)

    def _take(self, line: bytes) -> None:
        """Requests run in order. Only a `wait` runs beside the rest."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self._write(failure(None, PARSE_ERROR, "The line is not JSON."))
        if not isinstance(message, dict):
            return self._write(failure(None, INVALID_REQUEST, "Send one JSON-RPC object a line."))
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        if message.get("method") == "notifications/cancelled":
            self._cancel(repr(params.get("requestId")))
        elif "id" in message and "method" in message:
            if params.get("name") == "wait":
                self._begin(Wait(message["id"], line, time.monotonic()))
            elif handshake := Handshake.of(self._node, message["method"], params):
                self._open(message["id"], line, handshake)
            else:
                self._write(self._exchange.ask(message["id"], line))
        return None

    def _open(self, number: object, line: bytes, handshake: Handshake) -> None:
        """The node is asked either way, so that it is ready for the first call."""
        if result := handshake.recall():
            self._write({"jsonrpc": "2.0", "id": number, "result": result})
            _thread.start_new_thread(lambda: handshake.keep(self._exchange.ask(number, line)), ())
        else:
            handshake.keep(answer := self._exchange.ask(number, line))
            self._write(answer)

    def _begin(self, wait: Wait, *, is_repeat: bool = False) -> None:
        def see_out() -> None:
            answer = self._exchange.ask(wait.number, wait.line, wait, is_repeat=is_repeat)
            with self._lock:
                if self._waits.pop(repr(wait.number), None):
                    self._write(answer)

        with self._lock:
            self._waits[repr(wait.number)] = wait
        _thread.start_new_thread(see_out, ())

    def _cancel(self, key: str) -> None:
        with self._lock:
            if wait := self._waits.pop(key, None):
                wait.cancel()

    def _write(self, message: "dict[str, Any]") -> None:
        with self._lock:
            sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()
