"""Whether a new event goes out at once, or lingers to share a parcel with those that follow it."""

import math
from collections.abc import Iterable

from tieline_relay.sync.limits import LINGER

CLOSE = 0.0015  # A seat that writes again so soon is waiting for no peer's answer.
RUSH = 0.05  # How long a rush is taken to last.


class Pace:
    """A parcel costs several times what an entry in it does, so a rush goes in few parcels."""

    def __init__(self) -> None:
        self._writer = ""
        self._written_at = self._rush_at = -math.inf

    def is_urgent(self, events: Iterable[tuple[str, str | None]], now: float) -> bool:
        """Takes the kind of each event that a commit put into a lane, and an entry's writer."""
        news = False
        for kind, writer in events:
            news |= kind != "marks"
            if writer:
                if abs(now - self._written_at) < (CLOSE if writer == self._writer else LINGER):
                    self._rush_at = now
                self._writer, self._written_at = writer, now
        return news and abs(now - self._rush_at) >= RUSH
