"""Where the commits of this machine's entries lie, and the requests for the history that they build on."""

from typing import NamedTuple

from tieline.store.table import Owner
from tieline_proto.events_pb2 import Lack, Rest


class Owed(NamedTuple):
    device: str
    id: str
    lack: Lack


class CommitTable(Owner):
    """Owns `sources`, `rests_owed` and `rests_awaited`."""

    def set_source(self, entry: str, repository: str) -> None:
        self._store.run("INSERT OR REPLACE INTO sources VALUES (?, ?)", entry, repository)

    def source(self, entry: str) -> str:
        return self._store.value("SELECT repository FROM sources WHERE entry = ?", entry) or ""

    def repositories(self, most: int) -> list[str]:
        """Those that commits were sent from or fetched into."""
        return self._store.column("SELECT DISTINCT repository FROM sources LIMIT ?", most)

    def owe(self, owed: Owed) -> None:
        sql = "INSERT OR IGNORE INTO rests_owed VALUES (?, ?, ?, ?)"
        self._store.run(sql, owed.lack.entry, owed.device, owed.id, owed.lack.SerializeToString())

    def times_asked(self, entry: str, device: str) -> int:
        sql = "SELECT count(*) FROM rests_owed WHERE entry = ? AND device = ?"
        return int(self._store.value(sql, entry, device))

    def next_owed(self) -> Owed | None:
        sql = "SELECT device, id, lack FROM rests_owed WHERE lack IS NOT NULL LIMIT 1"
        found = self._store.rows(sql)
        return next((Owed(device, id, Lack.FromString(body)) for device, id, body in found), None)

    def set_sent(self, owed: Owed) -> None:
        sql = "UPDATE rests_owed SET lack = NULL WHERE entry = ? AND device = ? AND id = ?"
        self._store.run(sql, owed.lack.entry, owed.device, owed.id)

    def await_rest(self, entry: str, repository: str, lack_id: str, now: float) -> None:
        self._store.run(
            "INSERT INTO rests_awaited VALUES (?, ?, ?, ?, NULL)", entry, repository, lack_id, now
        )

    def is_awaited(self, entry: str, repository: str) -> bool:
        sql = "SELECT 1 FROM rests_awaited WHERE entry = ? AND repository = ?"
        return bool(self._store.value(sql, entry, repository))

    def rest(self, entry: str, repository: str) -> Rest | None:
        sql = "SELECT rest FROM rests_awaited WHERE entry = ? AND repository = ?"
        body = self._store.value(sql, entry, repository)
        return Rest.FromString(body) if body else None

    def set_rest(self, rest: Rest) -> None:
        sql = "UPDATE rests_awaited SET rest = ? WHERE entry = ? AND id = ?"
        self._store.run(sql, rest.SerializeToString(), rest.entry, rest.lack)

    def stop_awaiting(self, entry: str, repository: str) -> None:
        self._store.run("DELETE FROM rests_awaited WHERE entry = ? AND repository = ?", entry, repository)

    def forget(self, before: float) -> None:
        """A rest's chunks are pruned by age, so an old one is asked for anew."""
        kept = "entry IN (SELECT id FROM entries UNION ALL SELECT id FROM parked)"
        self._store.run(f"DELETE FROM sources WHERE NOT {kept}")
        self._store.run(f"DELETE FROM rests_owed WHERE NOT {kept}")
        self._store.run(f"DELETE FROM rests_awaited WHERE at < ? OR NOT {kept}", before)
