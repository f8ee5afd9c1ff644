"""Rooms, and which local seats are in them."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound, TooLarge
from tieline.rules import names
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.store.tables import Seat
from tieline_proto import node_pb2 as api

MAIN = "main"


@dataclass
class Rooms:
    ctx: Context
    journal: Journal

    def of(self, seat: Seat) -> list[str]:
        return self.ctx.store.column(
            "SELECT room FROM members JOIN rooms ON name = room"
            " WHERE device = ? AND seat = ? AND NOT archived ORDER BY room",
            *seat.place,
        )

    def holds(self, seat: Seat, room: str) -> bool:
        return bool(
            self.ctx.store.value(
                "SELECT 1 FROM members WHERE device = ? AND seat = ? AND room = ?", *seat.place, room
            )
        )

    def known(self, typed: str) -> str:
        room = names.checked(typed, "room")
        if self._archived(room) is None:
            near = names.near(room, self.ctx.store.column("SELECT name FROM rooms WHERE NOT archived"))
            raise NotFound(f"No room is named {room}. {near} `tieline rooms create {room}` makes it.")
        return room

    def open(self, typed: str) -> str:
        room = self.known(typed)
        if self._archived(room):
            raise Conflict(f"The room {room} is archived. `tieline rooms create {room}` opens it again.")
        return room

    def check_member(self, seat: Seat, room: str) -> None:
        if seat.name != names.OPERATOR and not self.holds(seat, room):
            raise Invalid(f"You are not in the room {room}. Run `tieline rooms join {room}` first.")

    def learn(self, room: str) -> None:
        """Makes a room known that a setting, a token or another machine names."""
        if self.ctx.store.run("INSERT OR IGNORE INTO rooms VALUES (?, 0, 0)", room):
            self.ctx.card_is_stale()

    def join(self, seat: Seat, room: str) -> None:
        if self.ctx.store.run("INSERT OR IGNORE INTO members VALUES (?, ?, ?, 1)", *seat.place, room):
            self.ctx.card_is_stale()

    def change(self, seat: Seat, request: api.RoomsRequest) -> api.RoomList:
        action = request.action.strip().lower()
        if action == "create":
            self.join(seat, self._create(names.checked(request.room, "room")))
        elif action == "join":
            self.join(seat, self.open(request.room))
        elif action == "leave":
            self.ctx.store.run(
                "DELETE FROM members WHERE device = ? AND seat = ? AND room = ?",
                *seat.place,
                self.known(request.room),
            )
            self.ctx.card_is_stale()
        elif action == "archive":
            if (room := self.known(request.room)) == MAIN:
                raise Invalid("New seats start in main, so it cannot be archived. Leave it instead.")
            self._set(room, archived=True)
        elif action not in ("", "list"):
            raise Invalid(f"{action[: limits.NAME]!r} is not an action. Use create, join, leave or archive.")
        listing = self.ctx.store.rows(
            "SELECT name, archived, (SELECT count(*) FROM members WHERE room = name AND present)"
            " FROM rooms ORDER BY archived, name"
        )
        return api.RoomList(
            rooms=[
                api.Room(name=name, archived=bool(archived), seats=seats, joined=self.holds(seat, name))
                for name, archived, seats in listing
            ]
        )

    def _create(self, room: str) -> str:
        archived = self._archived(room)
        if archived is None and self.ctx.store.value("SELECT count(*) FROM rooms") >= limits.CARD_ROOMS:
            raise TooLarge(f"A mesh is limited to {limits.CARD_ROOMS:,} rooms. Use one that exists.")
        if archived != 0:
            self._set(room, archived=False)
        return room

    def _set(self, room: str, *, archived: bool) -> None:
        last = self.ctx.store.value("SELECT rank FROM rooms WHERE name = ?", room) or 0
        rank = max(self.journal.tick(), last + 1)
        self.ctx.store.run("INSERT OR REPLACE INTO rooms VALUES (?, ?, ?)", room, archived, rank)
        self.journal.note("room", f"The room {room} was {'archived' if archived else 'made'}.")
        self.ctx.card_is_stale()

    def _archived(self, room: str) -> int | None:
        archived: int | None = self.ctx.store.value("SELECT archived FROM rooms WHERE name = ?", room)
        return archived
