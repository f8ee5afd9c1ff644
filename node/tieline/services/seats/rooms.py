"""Rooms, and which local seats are in them."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound, TooLarge
from tieline.rules import names
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.store.remote import AnySeat
from tieline.store.rooms import Room
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

MAIN = "main"


@dataclass
class Rooms:
    ctx: Context
    journal: Journal

    def of(self, seat: AnySeat) -> list[str]:
        return self.ctx.tables.rooms.of(seat.place)

    def default(self, seat: Seat) -> str | None:
        """Where its entries go when they name no room: the one it chose or started in, if still there."""
        own = self.of(seat)
        return next((room for room in (seat.default_room, MAIN, *own) if room in own), None)

    def holds(self, seat: AnySeat, room: str) -> bool:
        return self.ctx.tables.rooms.holds(seat.place, room)

    def known(self, typed: str) -> str:
        room = names.checked(typed, "room")
        if not self.ctx.tables.rooms.get(room):
            near = names.near(room, (each.name for each in self.ctx.tables.rooms.all() if not each.archived))
            raise NotFound(f"No room is named {room}. {near} `tieline rooms create {room}` makes it.")
        return room

    def open(self, typed: str) -> str:
        room = self.known(typed)
        if (known := self.ctx.tables.rooms.get(room)) and known.archived:
            raise Conflict(f"The room {room} is archived. `tieline rooms create {room}` opens it again.")
        return room

    def check_member(self, seat: Seat, room: str) -> None:
        if seat.name != names.OPERATOR and not (self.holds(seat, room) or names.is_job(seat.name)):
            raise Invalid(f"You are not in the room {room}. Run `tieline rooms join {room}` first.")

    def learn(self, room: str) -> None:
        """Makes a room that a seat's settings name, if there is none."""
        if not self.ctx.tables.rooms.get(room):
            self._check_limit()
            self.ctx.tables.rooms.learn(room)
            self.ctx.card_is_stale()

    def hear(self, device: str, room: str) -> None:
        """Makes a room known that another machine names, as far as that machine's quota allows."""
        table = self.ctx.tables.rooms
        if table.get(room):
            return
        if table.count_from(device) >= limits.PEER_ROOMS:
            if not (oldest := table.oldest_archived_from(device)):
                return
            table.remove(oldest)
        table.learn(room, device)

    def to_tell(self) -> list[Room]:
        """No machine passes on another's rooms, so each room counts against the one that names it."""
        own = self.ctx.tables.rooms.own
        return own(archived=False, most=limits.CARD_ROOMS) + own(archived=True, most=limits.CARD_ROOMS)

    def join(self, seat: Seat, room: str) -> None:
        if self.ctx.tables.rooms.join(seat.place, room):
            self.ctx.tables.rooms.claim(room)
            self.ctx.card_is_stale(seat.name)

    def change(self, seat: Seat, request: api.RoomsRequest) -> api.RoomList:
        action = request.action.strip().lower()
        if action == "create":
            self.join(seat, self._create(names.checked(request.room, "room")))
        elif action == "join":
            self.join(seat, self.open(request.room))
        elif action == "default":
            self.join(seat, room := self.open(request.room))
            self.ctx.tables.seats.set_default_room(seat, room)
        elif action == "leave":
            self.ctx.tables.rooms.leave(seat.place, self.known(request.room))
            self.ctx.card_is_stale(seat.name)
        elif action == "archive":
            if (room := self.known(request.room)) == MAIN:
                raise Invalid("New seats start in main, so it cannot be archived. Leave it instead.")
            self._set(room, archived=True)
        elif action not in ("", "list"):
            raise Invalid(
                f"{action[: limits.NAME]!r} is not an action. Use create, join, leave, archive or default."
            )
        table, default = self.ctx.tables.rooms, self.default(seat)
        return api.RoomList(
            rooms=[
                api.Room(
                    name=name,
                    archived=bool(archived),
                    seats=table.headcount(name),
                    joined=self.holds(seat, name),
                    default=name == default,
                )
                for name, archived, _ in table.all()
            ]
        )

    def _create(self, room: str) -> str:
        known = self.ctx.tables.rooms.get(room)
        if not known or known.archived:
            self._check_limit()
            self._set(room, archived=False)
        return room

    def _check_limit(self) -> None:
        if self.ctx.tables.rooms.count_open() >= limits.CARD_ROOMS:
            raise TooLarge(
                f"A mesh is limited to {limits.CARD_ROOMS:,} open rooms.",
                fix="Use one that exists, or free one with `tieline rooms archive ROOM`.",
            )

    def _set(self, room: str, *, archived: bool) -> None:
        known = self.ctx.tables.rooms.get(room)
        rank = max(self.journal.tick(), known.rank + 1 if known else 0)
        self.ctx.tables.rooms.put(Room(room, archived, rank))
        self.ctx.tables.rooms.claim(room)
        self.journal.note("room", f"The room {room} was {'archived' if archived else 'made'}.")
        self.ctx.card_is_stale()
