"""The presence in a card: this node's seats and rooms for one peer, and a peer's for this node."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tieline import limits
from tieline.rules import names, text
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import FOREVER, Presence
from tieline.services.seats.rooms import Rooms
from tieline.services.wake.waking import Waking
from tieline.store.tables import Seat
from tieline_proto import events_pb2 as events

_LIVENESS = ("live", "unknown", "gone")
_ACTIVITIES = ("idle", "busy", "in_call", "needs_user")


@dataclass
class Cards:
    ctx: Context
    seats: Seats
    rooms: Rooms
    directory: Directory
    presence: Presence
    waking: Waking
    on_gone: list[Callable[[Seat], None]] = field(default_factory=list)

    def write(self, device: str) -> events.Presence:
        """Between a guest and anyone else, only shared rooms and the seats in them show."""
        limited = not self.directory.shares(device, None)
        rooms = [
            events.RoomCard(name=name, archived=bool(archived), rank=rank)
            for name, archived, rank in self.ctx.store.rows("SELECT name, archived, rank FROM rooms")
            if not limited or self.directory.shares(device, name)
        ]
        shared, in_calls = {room.name for room in rooms}, self.presence.in_calls()
        away = self.ctx.tables.seats.select(
            "WHERE named IN (0, 1) AND device = '' AND away_from IS NOT NULL"
            " ORDER BY named DESC, seen_at DESC LIMIT ?",
            limits.CARD_GONE_SEATS,
        )
        card = events.Presence(rooms=rooms)
        for seat in [*self.seats.present(), *away][: limits.CARD_SEATS]:
            seat_rooms = [room for room in self.rooms.of(seat) if room in shared]
            if seat_rooms or not limited:
                card.seats.add(
                    name=seat.name,
                    named=bool(seat.named),
                    away=seat.away_from is not None,
                    harness=seat.harness,
                    liveness=seat.liveness,
                    activity=self.presence.activity(seat, in_calls),
                    wakeable=self.waking.is_wakeable(seat),
                    headless=bool(seat.headless),
                    quiet=seat.quiet_until > self.ctx.now(),
                    busy_reason=seat.busy_reason,
                    focus=seat.focus,
                    doing="" if limited else self.presence.doing(seat),
                    files=seat.files.splitlines(),
                    rooms=seat_rooms,
                )
        return card

    def hear(self, device: str, card: events.Presence) -> None:
        for room in card.rooms[: limits.CARD_ROOMS]:
            if names.is_name(room.name) and self.directory.shares(device, room.name):
                self._hear_room(device, room)
        present = "INDEXED BY seats_present WHERE device = ? AND away_from IS NULL"
        known = {seat.name: seat for seat in self.ctx.tables.seats.select(present, device)}
        for told in card.seats[: limits.CARD_SEATS]:
            if names.is_seat(told.name) and told.name != names.OPERATOR:
                self._hear_seat(
                    known.pop(told.name) if told.name in known else self.meet(device, told.name), told
                )
        for seat in known.values():
            if seat.liveness != "gone":
                self.ctx.tables.seats.update(seat, liveness="unknown", away_from=0, wakeable=False)
        self.ctx.store.after_commit(self.ctx.card_heard.fire)

    def meet(self, device: str, name: str) -> Seat:
        """A seat whose entry outruns its machine's card can still be replied to."""
        if not (seat := self.ctx.tables.seats.get(device, name)):
            seat = Seat(device, name, names.project_of(name), seen_at=self.ctx.now())
            self.ctx.tables.seats.add(seat)
        return seat

    def _hear_room(self, device: str, room: events.RoomCard) -> None:
        self.rooms.learn(room.name)
        may_archive = self.directory.host(device).role != "guest" and room.name != "main"
        newer = "UPDATE rooms SET archived = ?1, rank = ?2 WHERE name = ?3 AND rank < ?2"
        if (
            may_archive
            and room.rank < 2**62
            and self.ctx.store.run(newer, room.archived, room.rank, room.name)
        ):
            self.ctx.card_is_stale()

    def _hear_seat(self, seat: Seat, told: events.SeatCard) -> None:
        was_gone = seat.liveness == "gone"
        # A seat that is away drops out of cards without a word, so it is never held to be live.
        believed = ("gone",) if told.away else _LIVENESS
        changed = self.ctx.tables.seats.update(
            seat,
            named=told.named,
            away_from=0 if told.away else None,
            harness=names.slug(told.harness[: limits.NAME]),
            liveness=told.liveness if told.liveness in believed else "unknown",
            activity=told.activity if told.activity in _ACTIVITIES else "busy",
            wakeable=told.wakeable and not told.away,
            headless=told.headless,
            quiet_until=FOREVER if told.quiet else 0,
            busy_reason=text.opening(told.busy_reason, limits.LINE),
            focus=text.opening(told.focus, limits.LINE),
            doing=text.opening(told.doing, limits.LINE),
            files="\n".join(text.opening(path, limits.LINE) for path in told.files[: limits.FOCUS_FILES]),
        )
        if changed:
            self.ctx.tables.seats.update(seat, seen_at=self.ctx.now())
        rooms = {room for room in told.rooms[: limits.CARD_ROOMS] if self.directory.shares(seat.device, room)}
        if rooms != set(self.rooms.of(seat)):
            self.ctx.store.run("DELETE FROM members WHERE device = ? AND seat = ?", *seat.place)
            self.ctx.store.run_many(
                "INSERT INTO members SELECT ?, ?, name, ? FROM rooms WHERE name = ?",
                [(*seat.place, not told.away, room) for room in rooms],
            )
        for callback in self.on_gone if seat.liveness == "gone" and not was_gone else ():
            callback(seat)
