"""What the person has cleared from the page. An item comes back if its cause recurs."""

import json
from dataclasses import dataclass

from tieline import limits
from tieline.errors import TooLarge
from tieline.services.context import Context
from tieline.services.operator.rows import Json

_KEPT = 1_000


@dataclass
class Dismissed:
    ctx: Context

    def add(self, key: str) -> None:
        if len(key) > limits.LINE:
            raise TooLarge(f"An item's key is limited to {limits.LINE} characters. Reload the page.")
        kept = [item for item in self._times().items() if item[0] != key][-_KEPT:]
        self.ctx.store.set_meta("dismissed", json.dumps(dict(kept) | {key: self.ctx.now()}))

    def left_of(self, items: list[Json]) -> list[Json]:
        """Only an item that says so can be dismissed."""
        times = self._times()
        return [
            item for item in items if not item.get("dismissible") or item["at"] > times.get(item["key"], 0)
        ]

    def _times(self) -> dict[str, float]:
        return dict(json.loads(self.ctx.store.meta("dismissed") or "{}"))
