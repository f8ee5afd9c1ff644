"""A hook's input. It has Claude Code's shape, into which a plugin or an adapter puts any other."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from tieline import limits
from tieline.errors import Invalid


@dataclass(frozen=True)
class HookEvent:
    """Each field has the name of its key. One that is missing or of another type is empty."""

    session_id: str
    cwd: str
    transcript_path: str
    hook_event_name: str
    source: str  # Why a session starts.
    reason: str  # Why it ends.
    prompt: str
    tool_name: str
    tool_input: dict[str, Any]
    agent_id: str  # Set inside a subagent.
    stop_hook_active: bool  # A hook has kept this turn open before.
    is_interrupt: bool
    permission_mode: str
    error: str  # Why a tool, or a turn, failed.
    tool_response: dict[str, Any]
    details: dict[str, Any]  # What a dialog is about, where no tool is named.

    @property
    def has_failed(self) -> bool:
        return bool(self.error or self.tool_response.get("error"))

    @classmethod
    def parse(cls, body: bytes, read: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> "HookEvent":
        try:
            given = json.loads(body.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError) as error:
            raise Invalid(f"The hook's input is not JSON: {error}.") from None
        given = read(given) if isinstance(given, dict) else {}
        if not (isinstance(given.get("session_id"), str) and given["session_id"]):
            raise Invalid("The hook's input is not an object with a session_id.")
        event = cls(**{field.name: _typed(given, field.name, field.type) for field in fields(cls)})
        if max(len(event.session_id), len(event.cwd)) > limits.PATH or "\0" in event.cwd:
            raise Invalid(f"The hook's session_id or cwd is past {limits.PATH:,} characters, or holds a NUL.")
        return event


def _typed(given: Mapping[str, Any], key: str, kind: Any) -> Any:
    empty, value = kind(), given.get(key)
    if not isinstance(value, type(empty)):
        return empty
    # JavaScript can cut a text inside a surrogate pair.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
