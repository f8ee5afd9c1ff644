"""The presence in a card: this node's seats and rooms for one peer, and a peer's for this node."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tieline import limits
from tieline.rules import names, text
from tieline.rules.roles import Party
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


class _Terms(NamedTuple):
    """All that a seat's part of a card depends on, of its reader."""

    role: str
    is_limited: bool
    rooms: frozenset[str]
    may_start: frozenset[str]  # The projects, of a limited reader.


@dataclass
class SeatCards:
    ctx: Context
    rooms: Rooms
    directory: Directory
    presence: Presence
    waiters: Waiters
    # For each device, the seats of its last card, with the roles under which they were believed.
    _heard: dict[str, tuple[list[Party], set[bytes]]] = field(default_factory=dict)

    def write(self, device: str) -> events.Presence:
        """Between a guest and anyone else, only shared rooms and the seats in them show."""
        reader = self.directory.host(device).party
        limited = not self.directory.shares(device, None)
        rooms = [
            events.RoomCard(name=name, archived=bool(archived), rank=rank)
            for name, archived, rank in self.rooms.to_tell()
            if not limited or self.directory.shares(device, name)
        ]
        card = events.Presence(rooms=rooms)
        if not limited:
            card.projects.extend(self.ctx.tables.projects.cards(limits.CARD_PROJECTS))
        self.presence.run_cards.write(card, device)
        may_start = frozenset(one.project for one in card.on_call if limited)
        terms = _Terms(reader.role, limited, frozenset(room.name for room in rooms), may_start)
        card.seats.extend(filter(None, self._seats(terms)))
        self.presence.trust.write(card, device)
        return card

    def _seats(self, terms: _Terms) -> Iterator[events.SeatCard | None]:
        """Only those that have changed are made anew. A task may end unannounced, so it is compared."""
        tables, in_calls = self.ctx.tables, self.presence.in_calls()
        away = tables.seats.away(unnamed_too=True, most=limits.CARD_GONE_SEATS)
        tasks = tables.tasks.marks(names.HERE, self.ctx.now())
        listed = [*tables.seats.names_present(), *(seat.name for seat in away)][: limits.CARD_SEATS]
        for name in listed:
            known, key = self.ctx.seats_told.setdefault(name, {}), (terms, tasks.get(name))
            if key not in known and (seat := tables.seats.get(name)):
                known[key] = self._seat(seat, terms, in_calls)
            yield known[key]

    def _seat(self, seat: Seat, terms: _Terms, in_calls: set[names.Place]) -> events.SeatCard | None:
        rooms = [room for room in self.rooms.of(seat) if room in terms.rooms]
        if terms.is_limited and not rooms:
            return None
        told = events.SeatCard(
            name=seat.name, named=bool(seat.named), away=seat.away, liveness=seat.liveness, rooms=rooms
        )
        if terms.role != "guest":
            self._add_state(told, seat, in_calls)
        if not terms.is_limited:
            self._add_work(told, seat, with_prompt=terms.role == "admin")
        run = self.ctx.tables.runs.of_seat(seat.name) if told.harness else None
        if run and (not terms.is_limited or run.project in terms.may_start):
            told.run.CopyFrom(self.presence.run_cards.card(run))
        return told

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
        rooms = self.ctx.tables.rooms
        rooms.remove(set(rooms.unused_from(device)) - {room.name for room in card.rooms})
        for room in card.rooms[: limits.PEER_ROOMS]:
            if names.is_name(room.name) and self.directory.shares(device, room.name):
                self._hear_room(device, room)
        if self.directory.shares(device, None):
            self.presence.seats.projects.hear(device, card.projects)
        gone = self._hear_seats(device, card)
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

    def _hear_seats(self, device: str, card: events.Presence) -> list[RemoteSeat]:
        """A seat that is present, and told of as in the last card, is passed over."""
        table, gone, heard = self.ctx.tables.remote_seats, [], set()
        parties = [self.directory.host(end).party for end in (names.HERE, device)]
        then, before = self._heard.pop(device, (parties, set()))
        before = before if then == parties else set()
        untold, places, has_grown = set(table.names_present_on(device)), limits.CARD_MEMBERS, False
        for told in card.seats[: limits.CARD_SEATS]:
            name, rooms = told.name, told.rooms
            del rooms[places:]
            places -= len(rooms)
            heard.add(data := told.SerializeToString())
            if not (name in untold and data in before) and names.is_seat(name) and name != names.OPERATOR:
                met = table.get(names.Place(device, name))
                seat = met or self._add(device, name)
                was_gone = seat.liveness == "gone"
                self._hear_seat(seat, told)
                self.presence.run_cards.hear_seat(seat.place, told)
                has_grown |= self._hear_places(seat, told) or not met
                if seat.liveness == "gone" and not was_gone:
                    gone.append(seat)
            untold.discard(name)
        for name in untold:
            if (left := table.get(names.Place(device, name))) and left.liveness != "gone":
                table.set_unknown(left)
        if has_grown:
            self._trim(device, card)
        self.ctx.store.after_commit(partial(self._heard.update, {device: (parties, heard)}))
        return gone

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
