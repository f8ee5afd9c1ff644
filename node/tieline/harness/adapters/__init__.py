"""The harnesses that have an adapter."""

from collections.abc import Mapping
from typing import Any

from tieline.errors import NotFound
from tieline.harness.adapters.acp import SETTINGS as _SHARED_SETTINGS
from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import Adapter
from tieline.harness.adapters.claude import Claude
from tieline.harness.adapters.codex import Codex
from tieline.harness.adapters.copilot import Copilot
from tieline.harness.adapters.cursor import Cursor
from tieline.harness.adapters.gemini import Gemini
from tieline.harness.adapters.opencode import OpenCode
from tieline.harness.adapters.pi import Pi
from tieline.harness.adapters.qwen import Qwen

ADAPTERS: dict[str, Adapter] = {
    adapter.name: adapter
    for adapter in (Claude(), Codex(), Gemini(), OpenCode(), Pi(), Copilot(), Qwen(), Cursor())
}
# An agent on call may start any other harness, so the settings of each are guarded.
SETTINGS = _SHARED_SETTINGS.union(*(adapter.acp.settings for adapter in ADAPTERS.values()))


def acp_of(agent: str) -> Acp:
    return ADAPTERS[agent].acp if agent in ADAPTERS else Acp()


def named(name: str) -> Adapter:
    adapter = ADAPTERS.get(name.strip().lower())
    if adapter is None:
        raise NotFound(
            f"No adapter for {name!r}: choose from {', '.join(ADAPTERS)}, or see `tieline onboard`."
        )
    return adapter


def without_their_own(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A tool call's arguments, less those that a harness has its model add to every call."""
    theirs = {name for adapter in ADAPTERS.values() for name in adapter.own_arguments}
    return {name: value for name, value in arguments.items() if name not in theirs}
