"""What this machine knew when it went out of a mesh, so that its history still makes sense."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tieline.store.table import Owner


class LastKnown(NamedTuple):
    """How far one lane to a device had come. Each number is a position in the journal."""

    device: str
    lane: int
    upto: int  # The journal's end at the time.
    confirmed: int
    carried: int


class FormerStore(Owner):
    def hosts(self) -> dict[str, str]:
        """Each device's name. This machine's own earlier devices are among them."""
        return dict(self._store.rows("SELECT device, host FROM former_hosts"))

    def add_hosts(self, hosts: Mapping[str, str]) -> None:
        self._store.run_many("INSERT OR REPLACE INTO former_hosts VALUES (?, ?)", hosts.items())

    def lane_at(self, device: str, lane: int, position: int) -> LastKnown | None:
        sql = "SELECT * FROM former_lanes WHERE device = ? AND lane = ? AND upto >= ? ORDER BY upto LIMIT 1"
        return next(map(LastKnown._make, self._store.rows(sql, device, lane, position)), None)

    def add_lanes(self, lanes: Iterable[LastKnown]) -> None:
        self._store.run_many("INSERT OR IGNORE INTO former_lanes VALUES (?, ?, ?, ?, ?)", lanes)
