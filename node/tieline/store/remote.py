"""Other machines' seats, as their cards tell of them."""

from dataclasses import dataclass, fields

from tieline.rules.names import Place
from tieline.store.database import Store
from tieline.store.seats import NO_RUN, Seat, SeatFacts
from tieline.store.table import Table


@dataclass(slots=True)
class RemoteSeat(SeatFacts):
    device: str = ""
    away: bool = False  # Gone, or long silent: it is left out of broadcasts until it is back.
    wakeable: bool = False
    task: str = ""
    edits: str = ""  # One a line.

    @property
    def place(self) -> Place:
        return Place(self.device, self.name)


AnySeat = Seat | RemoteSeat
_KEPT = ("device", "name", "project", "seen_at", "picked")
_TOLD = [field.name for field in fields(RemoteSeat) if field.name not in _KEPT]


class RemoteSeatTable(Table[RemoteSeat]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "remote_seats", RemoteSeat, ("device", "name"))

    def get(self, place: Place) -> RemoteSeat | None:
        return self._get(*place)

    def by_name(self, name: str) -> list[RemoteSeat]:
        return self._select("WHERE name = ?", name)

    def present(self) -> list[RemoteSeat]:
        return self._select("INDEXED BY remote_seats_present WHERE NOT away")

    def names_present_on(self, device: str) -> list[str]:
        sql = "SELECT name FROM remote_seats INDEXED BY remote_seats_present WHERE NOT away AND device = ?"
        return self._store.column(sql, device)

    def away(self, *, unnamed_too: bool) -> list[RemoteSeat]:
        return self._select("INDEXED BY remote_seats_away WHERE away AND named >= ?", not unnamed_too)

    def gone_since(self, since: float, most: int) -> list[RemoteSeat]:
        """Unnamed ones, the latest first."""
        lately = "WHERE away AND named = 0 AND seen_at > ? AND liveness = 'gone'"
        return self._select(
            f"INDEXED BY remote_seats_away {lately} ORDER BY seen_at DESC LIMIT ?", since, most
        )

    def count(self) -> int:
        return int(self._store.value("SELECT count(*) FROM remote_seats"))

    def beyond(self, device: str, most: int) -> list[RemoteSeat]:
        """What a device has over that many: first those that are away, and of them the longest unheard."""
        if self._store.value("SELECT count(*) FROM remote_seats WHERE device = ?", device) <= most:
            return []
        return self._select("WHERE device = ? ORDER BY away, seen_at DESC LIMIT -1 OFFSET ?", device, most)

    def unheard_since(self, moment: float) -> list[RemoteSeat]:
        return self._select("WHERE seen_at < ?", moment)

    def of_project(self, project: str) -> list[RemoteSeat]:
        return self._select("WHERE project = ? AND away = 0", project)

    def addressable(self, project: str) -> list[RemoteSeat]:
        """The same, without most of the runs' seats."""
        return self._select(
            f"INDEXED BY remote_seats_not_runs WHERE project = ? AND away = 0 AND {NO_RUN}", project
        )

    def ever_of_project(self, project: str) -> list[RemoteSeat]:
        """The latest first."""
        return self._select("WHERE project = ? ORDER BY seen_at DESC", project)

    def in_room(self, room: str) -> list[RemoteSeat]:
        joined = "JOIN members ON members.device = remote_seats.device AND seat = name"
        return self._select(f"{joined} WHERE room = ? AND members.device > '' AND present", room)

    def replace(self, seat: RemoteSeat, told: RemoteSeat, now: float) -> None:
        """Takes over what a card says. What this machine keeps for itself stays."""
        changes = {key: getattr(told, key) for key in _TOLD}
        if any(getattr(seat, key) != value for key, value in changes.items()):
            self._set(seat, seen_at=now, **changes)

    def set_unknown(self, seat: RemoteSeat) -> None:
        self._set(seat, liveness="unknown", away=True, wakeable=False)

    def set_picked(self, seat: RemoteSeat, position: int) -> None:
        self._set(seat, picked=position)
