"""The harnesses that have an adapter."""

from tieline.errors import NotFound
from tieline.harness.adapters.base import Adapter
from tieline.harness.adapters.claude import Claude
from tieline.harness.adapters.codex import Codex
from tieline.harness.adapters.gemini import Gemini
from tieline.harness.adapters.opencode import OpenCode

ADAPTERS: dict[str, Adapter] = {
    adapter.name: adapter for adapter in (Claude(), Codex(), Gemini(), OpenCode())
}


def named(name: str) -> Adapter:
    adapter = ADAPTERS.get(name.strip().lower())
    if adapter is None:
        raise NotFound(
            f"No adapter for {name!r}: choose from {', '.join(ADAPTERS)}, or see `tieline onboard`."
        )
    return adapter
