"""Entries that a command has been given and has yet to print. No other reader of the seat gets them."""

from collections.abc import Collection

from tieline.services.seats import sessions

NODE = -1  # As a reader: the node itself, while it marks a long page read.
_LONGEST = 60.0  # Seconds. A reader that is stuck for longer no longer keeps mail from the others.


class Handover:
    """It lives in memory. After a restart an entry may be shown twice, which is better than never."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, int], tuple[float, set[str]]] = {}

    def keep(self, seat: str, reader: int, ids: Collection[str], now: float) -> None:
        _, kept = self._kept.get((seat, reader), (now, set()))
        self._kept[seat, reader] = now, kept.union(ids)

    def end(self, seat: str, ids: Collection[str]) -> None:
        for (owner, _), (_, kept) in self._kept.items():
            if owner == seat:
                kept.difference_update(ids)

    def kept_from(self, seat: str, reader: int, now: float) -> set[str]:
        self._kept = {
            (owner, pid): (since, ids)
            for (owner, pid), (since, ids) in self._kept.items()
            if ids and abs(now - since) < _LONGEST and (pid == NODE or sessions.started(pid) is not None)
        }
        others = (ids for (owner, pid), (_, ids) in self._kept.items() if owner == seat and pid != reader)
        return set().union(*others)
