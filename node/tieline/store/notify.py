"""Where the person is notified, and what they have been told of. An address is a secret."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tieline.store.table import Owner


class Target(NamedTuple):
    number: int
    url: str
    command: list[str]
    with_text: bool
    added_at: float
    fault: str


class NotifyTable(Owner):
    """Owns `notify_targets` and `told`. A teller is a target's number, or another machine's device."""

    def targets(self) -> list[Target]:
        found = self._store.rows("SELECT * FROM notify_targets ORDER BY number")
        return [Target(n, url, json.loads(command), *rest) for n, url, command, *rest in found]

    def add(self, url: str, command: Sequence[str], now: float, *, with_text: bool) -> None:
        self._store.run(
            "INSERT INTO notify_targets VALUES (NULL, ?, ?, ?, ?, '')"
            " ON CONFLICT DO UPDATE SET with_text = excluded.with_text",
            *(url, json.dumps(list(command)), with_text, now),
        )

    def remove(self, target: Target) -> None:
        self._store.run("DELETE FROM notify_targets WHERE number = ?", target.number)

    def set_fault(self, target: Target, fault: str) -> None:
        self._store.run("UPDATE notify_targets SET fault = ? WHERE number = ?", fault, target.number)

    def tellers(self, key: str) -> list[str]:
        return self._store.column("SELECT teller FROM told WHERE key = ?", key)

    def set_told(self, keys: Iterable[str], teller: str, now: float) -> None:
        self._store.run_many(
            "INSERT OR IGNORE INTO told VALUES (?, ?, ?)", [(key, teller, now) for key in keys]
        )

    def forget(self, keys: Iterable[str]) -> None:
        self._store.run_many("DELETE FROM told WHERE key = ?", [(key,) for key in keys])

    def forget_before(self, at: float, but: Iterable[str]) -> None:
        kept = json.dumps(list(but))
        self._store.run(
            "DELETE FROM told WHERE at < ? AND key NOT IN (SELECT value FROM json_each(?))", at, kept
        )
