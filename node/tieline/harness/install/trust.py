"""Codex's record of the hooks that its user trusts, which names each by its file, event and position."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tieline.harness.install import files
from tieline.harness.install.additions import Addition, Table, lookup
from tieline.harness.install.hooks import Hooks, Placed, placed


@dataclass(frozen=True)
class Trust(Addition):
    """Keeps the records in step with the change that is about to be made to `path`. It never grants trust."""

    path: Path
    hooks: Hooks

    def add(self, settings: Table) -> None:
        self._follow(settings, self.hooks.add, None)

    def remove(self, settings: Table, original: Table | None) -> None:
        self._follow(settings, lambda held: self.hooks.remove(held, None), original)

    def untrusted(self, settings: Table) -> list[str]:
        """The events for which a hook of ours is not trusted, or is switched off."""
        records = {
            place: lookup(settings, "hooks", "state", key) for place, key in self._keys(settings).items()
        }
        events = [
            one.event
            for one in self.hooks.ours(files.settings(self.path))
            if not _is_trusted(records.get(_place(one)))
        ]
        return list(dict.fromkeys(events))

    def _follow(self, settings: Table, change: Callable[[Table], None], original: Table | None) -> None:
        if not (keys := self._keys(settings)):
            return
        records, held = settings["hooks"]["state"], files.settings(self.path)
        before = [(one, _content(one)) for one in placed(held)]
        change(held)
        after = {(id(one.handler), _content(one)): _place(one) for one in placed(held)}
        moved = {}
        for one, content in before:
            old, new = _place(one), after.get((id(one.handler), content))
            if old == new or not (key := keys.get(old)):
                continue
            if new:
                moved[key.removesuffix(old) + new] = records.pop(key)
            elif records[key] != lookup(original, "hooks", "state", key):
                del records[key]
        records.update(moved)

    def _keys(self, settings: Table) -> dict[str, str]:
        """The keys of this file's records, by place."""
        records, real = lookup(settings, "hooks", "state"), os.path.realpath(self.path)
        parts = {key: key.rsplit(":", 3) for key in (records if isinstance(records, dict) else {})}
        return {
            ":".join(place): key
            for key, (file, *place) in parts.items()
            if file.isprintable() and os.path.realpath(file) == real
        }


def _place(one: Placed) -> str:
    event = re.sub(r"\B([A-Z])", r"_\1", one.event).lower()
    return f"{event}:{one.position[0]}:{one.position[1]}"


def _content(one: Placed) -> str:
    return json.dumps([one.group.get("matcher"), one.handler])


def _is_trusted(record: object) -> bool:
    return bool(lookup(record, "trusted_hash")) and lookup(record, "enabled") is not False
