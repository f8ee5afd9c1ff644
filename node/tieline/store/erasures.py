"""What is kept of entries that were taken back."""

import json
from collections.abc import Sequence

from tieline.rules.names import HERE
from tieline.store.table import Owner
from tieline_proto.events_pb2 import Entry


class Erasures(Owner):
    """Owns `withdrawn` and `erased`."""

    def keep_original(self, seq: int, entry: Entry) -> None:
        self._store.run("INSERT OR IGNORE INTO withdrawn VALUES (?, ?)", seq, entry.SerializeToString())

    def original(self, seq: int) -> Entry | None:
        body = self._store.value("SELECT body FROM withdrawn WHERE seq = ?", seq)
        return None if body is None else Entry.FromString(body)

    def drop_original(self, seq: int) -> None:
        self._store.run("DELETE FROM withdrawn WHERE seq = ?", seq)

    def add(self, entry: str, author: str, device: str = HERE) -> None:
        self._store.run("INSERT OR REPLACE INTO erased VALUES (?, ?, ?)", entry, device, author)

    def has(self, entry: str, author: str) -> bool:
        sql = "SELECT 1 FROM erased WHERE entry = ? AND device = '' AND author = ?"
        return bool(self._store.value(sql, entry, author))

    def count_among(self, entries: Sequence[str]) -> int:
        sql = "SELECT count(*) FROM json_each(?) CROSS JOIN erased ON entry = value AND device = ''"
        return int(self._store.value(sql, json.dumps(entries)))

    def devices(self, entry: str) -> list[str]:
        return self._store.column("SELECT device FROM erased WHERE entry = ?", entry)
