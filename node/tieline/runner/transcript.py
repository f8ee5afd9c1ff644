"""Follows an agent's updates: its words, its tool calls and what it has used."""

import time
from typing import Any

from tieline import limits
from tieline.harness.adapters.acp import Acp
from tieline.runner.log import Log
from tieline_proto import node_pb2 as api

Json = dict[str, Any]


class Transcript:
    def __init__(self, acp: Acp, log: Log, usage: api.Usage) -> None:
        self._acp, self._log, self.usage = acp, log, usage
        self.turn_failed = False
        self.heard_at = time.monotonic()
        self.in_turn = False  # Outside one, updates are the replay of a loaded session.
        self._calls: dict[str, Json] = {}
        self._words, self._message = "", ""
        self._closing, self._is_aside = "", False
        self.last_words = ""  # Since its last tool call, warnings included.
        self.reported_cost = usage.cost  # A resumed session goes on from its last total.

    @property
    def is_in_tool(self) -> bool:
        return bool(self._calls)

    def begin_turn(self) -> None:
        self.in_turn, self.heard_at = True, time.monotonic()
        self._calls, self._closing, self.last_words, self.turn_failed = {}, "", "", False

    def end_turn(self, result: Json) -> str:
        """The closing message: the last that the agent itself said."""
        self.in_turn = False
        self._flush()
        # Some agents say 0 when they do not know.
        if tokens := _number(_object(result.get("usage")).get("totalTokens")):
            self.usage.tokens += tokens
        return self._closing

    def update(self, update: Json) -> None:
        self.heard_at = time.monotonic()
        kind = update.get("sessionUpdate")
        self.turn_failed |= self._acp.is_turn_error(update)
        if kind == "usage_update":
            self._cost(_object(update.get("cost")))
        elif self.in_turn and kind == "agent_message_chunk":
            if (message := update.get("messageId", "")) != self._message:
                self._flush()
            self._message, self._is_aside = message, self._acp.is_warning(update)
            if len(self._words) < limits.TEXT_BYTES:
                self._words += str(_object(update.get("content")).get("text", ""))
        elif self.in_turn and kind in ("tool_call", "tool_call_update"):
            self._tool(update)

    def call(self, update: Json) -> Json:
        """All that is known of a tool call. A request for permission may hold no more than its id."""
        known = self._calls.setdefault(str(update.get("toolCallId")), {})
        known.update({name: value for name, value in update.items() if value not in (None, {}, [])})
        return known

    def _tool(self, update: Json) -> None:
        number = str(update.get("toolCallId"))
        if update["sessionUpdate"] == "tool_call":
            self._flush()
            self.last_words = ""
        elif number not in self._calls:
            return
        call = self.call(update)
        if call.get("status") in ("completed", "failed"):
            del self._calls[number]
            failed = " (failed)" if call["status"] == "failed" else ""
            output = "\n".join(
                str(_object(_object(part).get("content")).get("text", "")) for part in call.get("content", [])
            )
            self._log.write("tool", f"{call.get('title', 'a tool')}{failed}\n{output}")

    def _flush(self) -> None:
        if words := self._words.strip():
            self._log.write("agent", words)
            self.last_words = words
            self._closing = self._closing if self._is_aside else words
        self._words = ""

    def _cost(self, cost: Json) -> None:
        """An agent reports a running total. A lower one has started again from nothing."""
        if amount := _number(cost.get("amount")):
            before = self.reported_cost if amount >= self.reported_cost else 0.0
            self.usage.cost += amount - before
            self.usage.currency = str(cost.get("currency", ""))[:8]
            self.reported_cost = amount


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0.0
