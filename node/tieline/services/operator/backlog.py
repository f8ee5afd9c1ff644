"""The latest entries that each other machine has not confirmed.

A machine may be away for months, so each entry is looked at once, and not for every state of the page.
"""

from bisect import bisect_left
from dataclasses import dataclass, field

from tieline.services.core import Core
from tieline.services.journal import MAIL
from tieline.store.tables import Filed

MOST = 50  # Of each sort, for each machine.

# An entry's bytes hold the id of each device that it is addressed to.
_ADDRESSED = "instr(body, CAST({} AS BLOB))"
NOTE = f"(type IN ('FACT', 'ANSWER') AND NOT {_ADDRESSED})"  # It wakes nobody on that device.
_OWN = "e.author = '' AND lane IS NOT NULL AND (targets IS NULL OR instr(targets, :device))"
_SORTS = {
    "waking": f"{_OWN} AND NOT {NOTE}",
    "notes": f"{_OWN} AND {NOTE}",
    "foreign": f"received_at > :heard AND e.author NOT IN ('', :device) AND NOT is_history AND {_ADDRESSED}",
}


@dataclass
class Backlog:
    core: Core
    _known: dict[tuple[str, str], tuple[int, list[int]]] = field(default_factory=dict)

    def own(self, device: str) -> tuple[list[Filed], list[Filed]]:
        """This node's asks and addressed entries, and then its broadcast notes. Each list is newest first."""
        peers, positions = self.core.ctx.peers, range(self.core.journal.head() + 1)
        first = bisect_left(positions, True, key=lambda n: peers.progress(device, MAIL, n) != "delivered")
        return self._latest(device, "waking", first), self._latest(device, "notes", first)

    def foreign(self, device: str) -> list[Filed]:
        """What third machines sent it since it was last heard. Only an admin is told if that arrives."""
        if self.core.ctx.peers.me().role != "admin" or self.core.directory.in_contact(device):
            return []
        deliveries = self.core.ctx.tables.deliveries
        found = self._latest(device, "foreign", 0)
        return [f for f in found if not deliveries.first("WHERE entry = ? AND device = ?", f.id, device)]

    def _latest(self, device: str, sort: str, first: int) -> list[Filed]:
        core = self.core
        seen, earlier = self._known.get((device, sort), (0, []))
        later = core.ctx.store.connection.execute(
            "SELECT seq FROM entries e NOT INDEXED CROSS JOIN journal USING (seq)"
            f" WHERE seq >= :first AND {_SORTS[sort].format(':device')} ORDER BY seq DESC LIMIT {MOST}",
            {
                "first": max(first, seen + 1),
                "device": device,
                "heard": core.directory.host(device).heard_at or 0,
            },
        )
        seqs = [*(seq for (seq,) in later), *(seq for seq in earlier if seq >= first)][:MOST]
        self._known[device, sort] = core.journal.head(), seqs
        return [filed for seq in seqs for filed in core.ctx.tables.entries.select("WHERE seq = ?", seq)]
