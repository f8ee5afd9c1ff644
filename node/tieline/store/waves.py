"""The asks that are going out in waves, and each seat's wave. Both last only as long as the waves do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tieline.rules.names import Place
from tieline.store.database import Store
from tieline.store.table import Table

UNRANKED = 0


@dataclass(slots=True)
class Progress:
    entry: str
    wave: int  # The one that was woken last, or UNRANKED.
    until: float  # When the next is woken at the latest.


class WaveTable(Table[Progress]):
    """Owns `waves` and `wave_seats`. A seat on any machine is listed until it passes the ask by."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "waves", Progress, ("entry",))

    def get(self, entry: str) -> Progress | None:
        return self._get(entry)

    def running(self) -> list[Progress]:
        return self._select("")

    def seats(self, entry: str) -> dict[Place, int]:
        rows = self._store.rows("SELECT device, seat, wave FROM wave_seats WHERE entry = ?", entry)
        return {Place(device, seat): wave for device, seat, wave in rows}

    def begin(self, entry: str, places: Iterable[Place], until: float) -> None:
        self.add(Progress(entry, UNRANKED, until))
        rows = [(entry, *place, UNRANKED) for place in places]
        self._store.run_many("INSERT INTO wave_seats VALUES (?, ?, ?, ?)", rows)

    def set_ranks(self, entry: str, waves: Mapping[Place, int]) -> None:
        rows = [(wave, entry, *place) for place, wave in waves.items()]
        self._store.run_many(
            "UPDATE wave_seats SET wave = ? WHERE entry = ? AND device = ? AND seat = ?", rows
        )

    def set_wave(self, progress: Progress, wave: int, until: float) -> None:
        self._set(progress, wave=wave, until=until)

    def set_passed(self, entry: str, place: Place) -> None:
        self._store.run("DELETE FROM wave_seats WHERE entry = ? AND device = ? AND seat = ?", entry, *place)

    def remove(self, row: Progress) -> None:
        self._store.run("DELETE FROM wave_seats WHERE entry = ?", row.entry)
        super().remove(row)
