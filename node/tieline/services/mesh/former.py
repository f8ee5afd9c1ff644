"""The nodes of meshes that this one was in, which its history still names."""

from collections.abc import Iterable, Mapping

from tieline.services.peers import Host, Progress
from tieline.store.database import Store
from tieline.store.former import FormerStore, LastKnown


class Former:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._table = FormerStore(store)
        self.hosts: dict[str, Host] = {}
        self._read()

    def add_hosts(self, hosts: Mapping[str, str]) -> None:
        self._table.add_hosts(hosts)
        self._store.after_commit(self._read)

    def add_lanes(self, lanes: Iterable[LastKnown]) -> None:
        self._table.add_lanes(lanes)

    def progress(self, device: str, lane: int, seq: int) -> Progress | None:
        """How far an event had come when this machine left. None if it was written since."""
        if device not in self.hosts or not (known := self._table.lane_at(device, lane, seq)):
            return None
        return "delivered" if seq <= known.confirmed else "carried" if seq <= known.carried else "unsent"

    def _read(self) -> None:
        self.hosts = {
            device: Host(device, name, standing="this machine left the mesh", still_served=True)
            for device, name in self._table.hosts().items()
        }
