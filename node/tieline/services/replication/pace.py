"""Whether a new event goes out at once, or lingers to share a parcel with those that follow it."""

import math

CLOSE = 0.0015  # Entries this close together are a rush: no answer from a peer comes so soon.
RUSH = 0.05  # How long a rush is taken to last.


class Pace:
    """A parcel costs several times what an entry in it does, so a rush goes in few parcels."""

    def __init__(self) -> None:
        self._entry_at = self._rush_at = -math.inf

    def is_urgent(self, kinds: dict[str, int], now: float) -> bool:
        """`kinds` counts the events that one commit put into lanes."""
        if entries := kinds.get("entry"):
            if entries > 1 or abs(now - self._entry_at) < CLOSE:
                self._rush_at = now
            self._entry_at = now
        return bool(kinds.keys() - {"marks"}) and abs(now - self._rush_at) >= RUSH
