"""The harnesses that have an adapter."""

from tieline.errors import NotFound
from tieline.harness.adapters.acp import SETTINGS as _SHARED_SETTINGS
from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import Adapter
from tieline.harness.adapters.claude import Claude
from tieline.harness.adapters.codex import Codex
from tieline.harness.adapters.gemini import Gemini
from tieline.harness.adapters.opencode import OpenCode

ADAPTERS: dict[str, Adapter] = {
    adapter.name: adapter for adapter in (Claude(), Codex(), Gemini(), OpenCode())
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
