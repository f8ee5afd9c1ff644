"""Rooms, and the seats of every machine that are in them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from tieline.rules.names import HERE, Place
from tieline.store.table import Owner


class Room(NamedTuple):
    name: str
    archived: bool
    rank: int  # The highest rank says whether the room is archived.


_ROOMS = "SELECT name, archived, rank FROM rooms"
_LISTED = "(SELECT value FROM json_each(?))"
_NO_ENTRIES = "NOT EXISTS (SELECT 1 FROM entries WHERE room = rooms.name)"


class RoomTable(Owner):
    """A room's source is the device that told of it, until it is made, joined or archived here."""

    def get(self, name: str) -> Room | None:
        return next(iter(self._rooms("WHERE name = ?", name)), None)

    def all(self) -> list[Room]:
        return self._rooms("ORDER BY archived, name")

    def names(self) -> list[str]:
        return [room.name for room in self.all()]

    def own(self, *, archived: bool, most: int) -> list[Room]:
        """The latest first."""
        return self._rooms(
            "WHERE source = '' AND archived = ? ORDER BY rank DESC, name LIMIT ?", archived, most
        )

    def count_open(self) -> int:
        return int(self._store.value("SELECT count(*) FROM rooms WHERE NOT archived"))

    def count_from(self, device: str) -> int:
        return int(self._store.value("SELECT count(*) FROM rooms WHERE source = ?", device))

    def learn(self, name: str, source: str = HERE) -> bool:
        """Says whether it is new."""
        return bool(self._store.run("INSERT OR IGNORE INTO rooms VALUES (?, 0, 0, ?)", name, source))

    def claim(self, name: str) -> None:
        self._store.run("UPDATE rooms SET source = '' WHERE name = ? AND source != ''", name)

    def put(self, room: Room) -> None:
        self._store.run(
            "INSERT INTO rooms VALUES (?, ?, ?, '')"
            " ON CONFLICT DO UPDATE SET archived = excluded.archived, rank = excluded.rank",
            *room,
        )

    def unused_from(self, device: str) -> list[str]:
        """Those with no entry, and no present seat of any other machine."""
        alone = "NOT EXISTS (SELECT 1 FROM members WHERE room = rooms.name AND present AND device != source)"
        return [room.name for room in self._rooms(f"WHERE source = ? AND {alone} AND {_NO_ENTRIES}", device)]

    def oldest_archived_from(self, device: str) -> list[str]:
        return [
            room.name for room in self._rooms("WHERE source = ? AND archived ORDER BY rank LIMIT 1", device)
        ]

    def archived_and_empty(self, before_rank: int) -> list[str]:
        return [
            room.name for room in self._rooms(f"WHERE archived AND rank < ? AND {_NO_ENTRIES}", before_rank)
        ]

    def remove(self, names: Iterable[str]) -> None:
        if listed := list(names):
            self._store.run(f"DELETE FROM members WHERE room IN {_LISTED}", json.dumps(listed))
            self._store.run(f"DELETE FROM rooms WHERE name IN {_LISTED}", json.dumps(listed))

    def count_members(self, device: str) -> int:
        return int(self._store.value("SELECT count(*) FROM members WHERE device = ?", device))

    def forget_members(self, device: str, *, but: list[str]) -> None:
        self._store.run(
            f"DELETE FROM members WHERE device = ? AND seat NOT IN {_LISTED}", device, json.dumps(but)
        )

    def _rooms(self, clause: str, *values: object) -> list[Room]:
        return list(map(Room._make, self._store.rows(f"{_ROOMS} {clause}", *values)))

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
