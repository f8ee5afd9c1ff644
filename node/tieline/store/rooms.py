"""Rooms, and the seats of every machine that are in them."""

from collections.abc import Iterable
from typing import NamedTuple

from tieline.rules.names import Place
from tieline.store.table import Owner


class Room(NamedTuple):
    name: str
    archived: bool
    rank: int  # The highest rank says whether the room is archived.


class RoomTable(Owner):
    def get(self, name: str) -> Room | None:
        return next(map(Room._make, self._store.rows("SELECT * FROM rooms WHERE name = ?", name)), None)

    def all(self) -> list[Room]:
        return list(map(Room._make, self._store.rows("SELECT * FROM rooms ORDER BY archived, name")))

    def names(self) -> list[str]:
        return [room.name for room in self.all()]

    def learn(self, name: str) -> bool:
        """Says whether it is new."""
        return bool(self._store.run("INSERT OR IGNORE INTO rooms VALUES (?, 0, 0)", name))

    def put(self, room: Room) -> None:
        self._store.run("INSERT OR REPLACE INTO rooms VALUES (?, ?, ?)", *room)

    def of(self, place: Place, *, archived_too: bool = False) -> list[str]:
        return self._store.column(
            "SELECT room FROM members JOIN rooms ON name = room"
            " WHERE device = ? AND seat = ? AND (? OR NOT archived) ORDER BY room",
            *(*place, archived_too),
        )

    def holds(self, place: Place, room: str) -> bool:
        sql = "SELECT 1 FROM members WHERE device = ? AND seat = ? AND room = ?"
        return bool(self._store.value(sql, *place, room))

    def present(self, room: str, device: str) -> list[str]:
        return self._store.column(
            "SELECT seat FROM members WHERE room = ? AND device = ? AND present", room, device
        )

    def headcount(self, room: str) -> int:
        return int(self._store.value("SELECT count(*) FROM members WHERE room = ? AND present", room))

    def join(self, place: Place, room: str) -> bool:
        return bool(self._store.run("INSERT OR IGNORE INTO members VALUES (?, ?, ?, 1)", *place, room))

    def leave(self, place: Place, room: str) -> None:
        self._store.run("DELETE FROM members WHERE device = ? AND seat = ? AND room = ?", *place, room)

    def set_rooms(self, place: Place, rooms: Iterable[str], *, present: bool = True) -> None:
        """Rooms that are not known are passed over."""
        self._store.run("DELETE FROM members WHERE device = ? AND seat = ?", *place)
        self._store.run_many(
            "INSERT INTO members SELECT ?, ?, name, ? FROM rooms WHERE name = ?",
            [(*place, present, room) for room in rooms],
        )
