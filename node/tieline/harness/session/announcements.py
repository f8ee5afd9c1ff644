"""Whose an MCP call is, where one server has many sessions and only a hook before the call names it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tieline.harness.adapters.base import Adapter, Moment
from tieline.harness.events import HookEvent
from tieline.harness.session.origins import Origin
from tieline.rules import containers

_KEPT = 64


@dataclass(frozen=True, eq=False)
class _Call:
    origin: Origin
    tool: str
    arguments: Mapping[str, Any]


@dataclass
class Announcements:
    _calls: deque[_Call] = field(default_factory=lambda: deque(maxlen=_KEPT))

    def note(self, adapter: Adapter, origin: Origin, event: HookEvent) -> None:
        """A call that its user refused never comes, and is forgotten with its turn."""
        if event.hook_event_name == adapter.announcing_event:
            self._calls.append(_Call(origin, event.tool_name, event.tool_input))
        elif adapter.moments.get(event.hook_event_name) in (Moment.TURN_END, Moment.IDLE, Moment.END):
            for call in [call for call in self._calls if call.origin.session.key == origin.session.key]:
                self._calls.remove(call)

    def claim(self, server: Origin, tool: str, arguments: Mapping[str, Any]) -> Origin:
        """Of equal calls it takes the latest, as an earlier one is held in a dialog."""
        for call in reversed(self._calls):
            if (_host(call.origin), call.tool, call.arguments) == (_host(server), tool, arguments):
                self._calls.remove(call)
                return call.origin
        return server


def _host(origin: Origin) -> tuple[Adapter | None, str]:
    return origin.adapter, containers.of(origin.session.cwd)
