"""The latest entries that each other machine has not confirmed.

A machine may be away for months, so each entry is looked at once, and not for every state of the page.
"""

from bisect import bisect_left
from dataclasses import dataclass, field

from tieline.services.context import Context
from tieline.services.journal import MAIL
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.flow import Bound, Walks

MOST = 50  # Of each sort, for each machine.


@dataclass
class Backlog:
    ctx: Context
    directory: Directory
    walks: Walks
    _known: dict[tuple[str, Bound], tuple[int, list[int]]] = field(default_factory=dict)

    def own(self, device: str) -> tuple[list[Filed], list[Filed]]:
        """This node's asks and addressed entries, and then its broadcast notes. Each list is newest first."""
        peers, positions = self.ctx.peers, range(self.ctx.tables.journal.head() + 1)
        first = bisect_left(positions, True, key=lambda n: peers.progress(device, MAIL, n) != "delivered")
        return self._latest(device, Bound.WAKING, first), self._latest(device, Bound.NOTES, first)

    def foreign(self, device: str) -> list[Filed]:
        """What third machines sent it since it was last heard. Only an admin is told if that arrives."""
        if self.ctx.peers.me().role != "admin" or self.directory.in_contact(device):
            return []
        found = self._latest(device, Bound.FOREIGN, 0)
        return [filed for filed in found if not self.ctx.tables.receipts.from_device(filed.id, device)]

    def _latest(self, device: str, sort: Bound, first: int) -> list[Filed]:
        seen, earlier = self._known.get((device, sort), (0, []))
        heard_at = self.directory.host(device).heard_at or 0
        later = self.walks.bound_for(device, sort, max(first, seen + 1), heard_at, MOST)
        head = self.ctx.tables.journal.head()  # A view of an earlier moment may end after a later one.
        seqs = [*later, *(seq for seq in earlier if first <= seq <= head)][:MOST]
        self._known[device, sort] = head, seqs
        return list(filter(None, map(self.ctx.tables.entries.at, seqs)))
