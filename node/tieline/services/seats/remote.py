"""The presence in a card: this node's seats and rooms for one peer, and a peer's for this node."""

from collections.abc import Iterable
from dataclasses import dataclass

from tieline import limits
from tieline.rules import names, text
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.presence import FOREVER, Presence
from tieline.services.seats.rooms import MAIN, Rooms
from tieline.services.seats.waiters import Waiters
from tieline.store.remote import RemoteSeat
from tieline.store.rooms import Room
from tieline.store.seats import Seat
from tieline_proto import events_pb2 as events

_LIVENESS = ("live", "unknown", "gone")
_ACTIVITIES = ("idle", "busy", "in_call", "needs_user")


@dataclass
class SeatCards:
    ctx: Context
    rooms: Rooms
    directory: Directory
    presence: Presence
    waiters: Waiters

    def write(self, device: str) -> events.Presence:
        """Between a guest and anyone else, only shared rooms and the seats in them show."""
        reader = self.directory.host(device).party
        limited = not self.directory.shares(device, None)
        rooms = [
            events.RoomCard(name=name, archived=bool(archived), rank=rank)
            for name, archived, rank in self.rooms.to_tell()
            if not limited or self.directory.shares(device, name)
        ]
        shared, in_calls = {room.name for room in rooms}, self.presence.in_calls()
        away = self.ctx.tables.seats.away(unnamed_too=True, most=limits.CARD_GONE_SEATS)
        card = events.Presence(rooms=rooms)
        if not limited:
            card.projects.extend(self.ctx.tables.projects.cards(limits.CARD_PROJECTS))
        for seat in [*self.ctx.tables.seats.present(), *away][: limits.CARD_SEATS]:
            seat_rooms = [room for room in self.rooms.of(seat) if room in shared]
            if seat_rooms or not limited:
                told = card.seats.add(
                    name=seat.name,
                    named=bool(seat.named),
                    away=seat.away,
                    liveness=seat.liveness,
                    rooms=seat_rooms,
                )
                if not reader.is_guest:
                    self._add_state(told, seat, in_calls)
                if not limited:
                    self._add_work(told, seat, with_prompt=reader.role == "admin")
        self.presence.run_cards.write(card, device)
        self.presence.trust.write(card, device)
        return card

    def _add_state(self, told: events.SeatCard, seat: Seat, in_calls: set[names.Place]) -> None:
        told.harness = seat.harness
        told.activity = self.presence.activity(seat, in_calls)
        told.wakeable = self.waiters.is_wakeable(seat)
        told.awaits.extend(self.waiters.awaits.get(seat.place, ()))
        told.headless = bool(seat.headless)
        told.quiet = seat.quiet_until > self.ctx.now()

    def _add_work(self, told: events.SeatCard, seat: Seat, *, with_prompt: bool) -> None:
        """Nothing of this passes between a guest and anyone else."""
        told.busy_reason = seat.busy_reason
        told.focus = seat.focus
        told.branch = seat.branch
        told.edits.extend(sorted(self.ctx.tables.edits.of(seat.name, limits.CARD_EDITS)))
        told.task = self.presence.task(seat) or ""
        told.doing = self.presence.doing(seat) if with_prompt else ""
        told.files.extend(seat.files.splitlines())

    def hear(self, device: str, card: events.Presence) -> list[RemoteSeat]:
        """Gives the seats that have just gone."""
        table, gone = self.ctx.tables.remote_seats, []
        rooms = self.ctx.tables.rooms
        rooms.remove(set(rooms.unused_from(device)) - {room.name for room in card.rooms})
        places, has_grown = limits.CARD_MEMBERS, False
        for room in card.rooms[: limits.PEER_ROOMS]:
            if names.is_name(room.name) and self.directory.shares(device, room.name):
                self._hear_room(device, room)
        if self.directory.shares(device, None):
            self.presence.seats.projects.hear(device, card.projects)
        known = {seat.name: seat for seat in table.present_on(device)}
        for told in card.seats[: limits.CARD_SEATS]:
            if names.is_seat(told.name) and told.name != names.OPERATOR:
                met = known.pop(told.name, None) or table.get(names.Place(device, told.name))
                seat = met or self._add(device, told.name)
                del told.rooms[places:]
                places -= len(told.rooms)
                was_gone = seat.liveness == "gone"
                self._hear_seat(seat, told)
                has_grown |= self._hear_places(seat, told) or not met
                if seat.liveness == "gone" and not was_gone:
                    gone.append(seat)
        for seat in known.values():
            if seat.liveness != "gone":
                table.set_unknown(seat)
        if has_grown:
            self._trim(device, card)
        self.presence.run_cards.hear(device, card)
        self.presence.trust.hear(device, card)
        self.ctx.store.after_commit(self.ctx.card_heard.fire)
        return gone

    def meet(self, device: str, name: str) -> RemoteSeat:
        """A seat whose entry outruns its machine's card can still be replied to."""
        table = self.ctx.tables.remote_seats
        if seat := table.get(names.Place(device, name)):
            return seat
        self.forget(table.beyond(device, limits.PEER_SEATS - 1))
        return self._add(device, name)

    def forget(self, seats: Iterable[RemoteSeat]) -> None:
        for seat in seats:
            self.ctx.tables.rooms.set_rooms(seat.place, ())
            self.ctx.tables.remote_seats.remove(seat)
            self.waiters.awaits.pop(seat.place, None)

    def _trim(self, device: str, card: events.Presence) -> None:
        """Past a quota, frees what the device's earlier cards left."""
        tables = self.ctx.tables
        self.forget(tables.remote_seats.beyond(device, limits.PEER_SEATS))
        if tables.rooms.count_members(device) > limits.PEER_MEMBERS:
            tables.rooms.forget_members(device, but=[told.name for told in card.seats[: limits.CARD_SEATS]])

    def _add(self, device: str, name: str) -> RemoteSeat:
        seat = RemoteSeat(name, names.project_of(name), seen_at=self.ctx.now(), device=device)
        self.ctx.tables.remote_seats.add(seat)
        return seat

    def _hear_room(self, device: str, room: events.RoomCard) -> None:
        self.rooms.hear(device, room.name)
        may_archive = not self.directory.host(device).party.is_guest and room.name != MAIN
        known = self.ctx.tables.rooms.get(room.name)
        if may_archive and known and known.rank < room.rank < 2**62:
            self.ctx.tables.rooms.put(Room(room.name, room.archived, room.rank))
            self.ctx.card_is_stale()

    def _hear_seat(self, seat: RemoteSeat, told: events.SeatCard) -> None:
        # A seat that is away drops out of cards without a word, so it is never held to be live.
        believed = ("gone",) if told.away else _LIVENESS
        heard = RemoteSeat(
            seat.name,
            seat.project,
            named=told.named,
            away=told.away,
            harness=names.slug(told.harness[: limits.NAME]),
            liveness=told.liveness if told.liveness in believed else "unknown",
            activity=told.activity if told.activity in _ACTIVITIES else "unknown",
            wakeable=told.wakeable and not told.away,
            headless=told.headless,
            edits="\n".join(text.opening(path, limits.LINE) for path in told.edits[: limits.CARD_EDITS]),
            task=told.task if names.is_entry_id(told.task) else "",
            branch=text.opening(told.branch, limits.SUBJECT),
            quiet_until=FOREVER if told.quiet else 0,
            busy_reason=text.opening(told.busy_reason, limits.LINE),
            focus=text.opening(told.focus, limits.LINE),
            doing=text.opening(told.doing, limits.LINE),
            files="\n".join(text.opening(path, limits.LINE) for path in told.files[: limits.FOCUS_FILES]),
        )
        self.waiters.awaits.pop(seat.place, None)
        if awaits := list(filter(names.is_entry_id, told.awaits[: limits.ADDRESSEES])):
            self.waiters.awaits[seat.place] = awaits
        self.ctx.tables.remote_seats.replace(seat, heard, self.ctx.now())

    def _hear_places(self, seat: RemoteSeat, told: events.SeatCard) -> bool:
        """Says whether the seat's rooms have changed."""
        rooms = {room for room in told.rooms[: limits.CARD_ROOMS] if self.directory.shares(seat.device, room)}
        if rooms == set(self.rooms.of(seat)):
            return False
        self.ctx.tables.rooms.set_rooms(seat.place, rooms, present=not told.away)
        return True
