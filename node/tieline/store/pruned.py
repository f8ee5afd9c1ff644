"""Which events were pruned, so that a peer or a backup that offers one again brings no news."""

import hashlib

from tieline.store.table import Owner


class PrunedTable(Owner):
    def add(self, author: str, event_id: str, state: str | None) -> None:
        """`state` is the one in which an entry ended."""
        self._store.run("INSERT OR REPLACE INTO pruned VALUES (?, ?)", _key(author, event_id), state)

    def has(self, author: str, event_id: str) -> bool:
        return bool(self._store.value("SELECT 1 FROM pruned WHERE key = ?", _key(author, event_id)))

    def state(self, author: str, entry_id: str) -> str | None:
        found: str | None = self._store.value(
            "SELECT state FROM pruned WHERE key = ?", _key(author, entry_id)
        )
        return found


def _key(author: str, event_id: str) -> int:
    """Eight bytes, as these rows are never deleted."""
    return int.from_bytes(hashlib.sha256(f"{author} {event_id}".encode()).digest()[:8], signed=True)
