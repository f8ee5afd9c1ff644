"""Turns a request into an entry: its type, room and addressees. All that can be refused is refused here."""

from dataclasses import dataclass

from tieline import durations, limits
from tieline.errors import Conflict, Forbidden, Invalid, TooLarge
from tieline.profiles import choosing
from tieline.rules import choices, entries, names, tasks, text, waking
from tieline.rules.names import Place
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.mail.asks import Asks
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.seats.rooms import Rooms
from tieline.store.entries import Filed
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Address, Entry


@dataclass
class Drafting:
    ctx: Context
    seats: Seats
    rooms: Rooms
    directory: Directory
    entries: Entries
    presence: Presence
    asks: Asks

    def draft(self, seat: Seat, request: api.SendRequest, *, reply: bool = False, own: bool = False) -> Entry:
        kind = entries.checked_type(request.type) if request.type or not (reply or request.direct) else ""
        text.check(request.text, request.tldr)
        if home := self.ctx.home:
            for path in request.attach[: limits.ATTACHMENTS]:
                choosing.check_file(home.main, home.profile, path)
        if request.room and request.direct:
            raise Invalid("A direct entry has no room. Give a room or --direct, not both.")
        parent = self.entries.find(seat, request.re) if request.re or reply else None
        old = self.entries.find(seat, request.replaces) if request.replaces else None
        if old:
            self.asks.check_own(seat, old, "replace")
        room = self._room(seat, request, parent or old)
        places = [seat.place] if own else self._addressees(seat, request, room, parent, old, reply)
        if not kind and not parent and len(places) == 1:
            parent = self.ctx.tables.entries.latest_owed(seat.name, places[0], self.ctx.now())
        entry = Entry(
            seat=seat.name,
            type=kind or ("ANSWER" if reply or (parent and parent.state == "open") else "REQUEST"),
            text=request.text,
            tldr=request.tldr.strip(),
            room=room or "",
            to=[Address(device=device, seat=name) for device, name in places],
            re=parent.id if parent else "",
            thread=(parent.thread or parent.id) if parent else "",
            lifetime=durations.checked(request.expires),
            replaces=old.id if old else "",
            routine=request.routine,
            any=request.any,
            interrupt=request.interrupt,
            new=request.new,
            choices=choices.checked(request.choices),
        )
        choices.check_offer(entry)
        if parent and seat.name == names.OPERATOR:
            entry.text = choices.meant(self.entries.body(parent).choices, entry.text)
        if entry.new and not (entry.type in entries.ASKS and any(map(self.ctx.tables.on_call.at, places))):
            raise Invalid("--new is for an ask to a project that is on call. `tieline agents` lists those.")
        answers_an_ask = parent is not None and self.entries.state(parent) == "open"
        brings_more = request.attach or request.HasField("branch") or request.outcome
        if text.is_acknowledgement(entry.text) and not answers_an_ask and not brings_more:
            entry.hush = Reason.ACKNOWLEDGEMENT
        self.chain(seat, entry)
        return entry

    def chain(self, seat: Seat, entry: Entry) -> None:
        """Passes on the row of wake-ups that led to the entry, and hushes it at the loop limit."""
        settings, now = self.ctx.settings, self.ctx.now()
        if settings.loop_limit:
            row = waking.recent(seat.wake_ups, now, settings.loop_window)
            entry.chain.extend(max(0.0, now - at) for at in row)
            if len(row) >= settings.loop_limit and not entry.hush:
                entry.hush = Reason.LOOP

    def one_seat(self, sender: Seat, typed: str) -> Place:
        """The seat that a direct entry or a call goes to. A project will do if it has just one."""
        return self._one_of(sender, typed, self.directory.resolve(typed))

    def _one_of(self, sender: Seat, typed: str, places: list[Place]) -> Place:
        if names.is_project(places[0].seat):
            found = self._seats(sender, places, None)
            if len(found) != 1:
                choice = names.listed(self.directory.name(seat.place) for seat in found) or "none is here"
                raise Conflict(
                    f"This goes to one seat, and {typed.strip()} is a project. Name one: {choice}."
                )
            return found[0].place
        return places[0]

    def check_reach(self, sender: Seat, place: Place, room: str | None) -> None:
        name = self.directory.name(place)
        if place == sender.place:
            raise Invalid(f"{name} is you, and no seat gets its own entries. Address another.")
        if not self.directory.is_member(place.device):
            raise Conflict(f"The machine of {name} is no longer in the mesh. Pair it again to reach it.")
        if not self.directory.shares(place.device, room):
            what = f"The room {room}" if room else "A direct entry or call"
            raise Forbidden(
                f"{what} cannot reach {name}: a guest exchanges only its own rooms. Use one of those."
            )

    def _room(self, seat: Seat, request: api.SendRequest, follows: Filed | None) -> str | None:
        if request.direct or (follows and not follows.room and not request.room):
            return None
        if follows and follows.room and not request.room:
            return self.rooms.open(follows.room)
        if request.room:
            self.rooms.check_member(seat, room := self.rooms.open(request.room))
            return room
        if seat.name == names.OPERATOR:
            return None if request.to else "main"
        if not (default := self.rooms.default(seat)):
            raise Invalid("You are in no room. Run `tieline rooms join main`, or send with --direct.")
        return default

    def _addressees(
        self,
        seat: Seat,
        request: api.SendRequest,
        room: str | None,
        parent: Filed | None,
        old: Filed | None,
        reply: bool,
    ) -> list[Place]:
        typed = [name for names_ in request.to for name in names_.split(",") if name.strip()]
        if request.to and not typed:
            raise Invalid("The addressee's name is empty. Name a seat, or leave out --to to broadcast.")
        if len(typed) > limits.ADDRESSEES:
            raise TooLarge(f"An entry is limited to {limits.ADDRESSEES} addressees. Broadcast it to a room.")
        is_ask = request.type.strip().upper() in entries.ASKS
        if request.any:
            places = self._pool(seat, typed, room)
        elif typed and room:
            groups = [self._project_or_seat(seat, name, room) for name in typed]
            if is_ask:
                groups = [self._with_one_on_call(group, parent) for group in groups]
            places = [place for group in groups for place in group]
        elif typed:
            named = ((name, self.directory.resolve(name)) for name in typed)
            places = [
                self._on_call(found, request.type, parent) or self._one_of(seat, name, found)
                for name, found in named
            ]
        elif parent and (reply or not room):
            if parent.kind == "notice":
                raise Invalid(f"{parent.id} is a notice from the node. It needs no reply.")
            own = parent.sender == seat.place
            places = (
                self.entries.addressees(parent.author, self.entries.body(parent)) if own else [parent.sender]
            )
        elif parent and is_ask and names.is_run(parent.sender.seat) and parent.sender != seat.place:
            # A run hears no broadcast, so a follow-up goes where its first ask went.
            places = [parent.sender.project]
        else:
            places = self.entries.addressees(old.author, self.entries.body(old)) if old else []
        if not places and not room:
            raise Invalid("A direct entry needs an addressee. Name a seat with --to.")
        if len(places := list(dict.fromkeys(places))) > limits.ADDRESSEES:
            raise TooLarge(f"That reaches more than {limits.ADDRESSEES} addresses. Broadcast it to a room.")
        for place in places:
            self.check_reach(seat, place, room)
        return places

    def _project_or_seat(self, sender: Seat, typed: str, room: str) -> list[Place]:
        """Of a project's machines, those that the room reaches and where another seat sits."""
        places = self.directory.resolve(typed)
        reached = [place for place in places if self.directory.shares(place.device, room)] or places
        if len(reached) == 1:
            return reached
        on_call = self.ctx.tables.on_call.at
        return [p for p in reached if on_call(p) or self._seats(sender, [p], room)] or reached[:1]

    def _with_one_on_call(self, places: list[Place], parent: Filed | None) -> list[Place]:
        """An ask starts one agent, on however many machines its project is on call."""
        spare = self._on_call_among(places, parent)[1:]
        return [place for place in places if place not in spare]

    def _on_call_among(self, places: list[Place], parent: Filed | None) -> list[Place]:
        """The best first: for a follow-up, the machine that has the conversation."""
        found = self.directory.on_call_among(places)
        if parent:
            parties = [parent.sender, *self.entries.addressees(parent.author, self.entries.body(parent))]
            had = {party.project for party in parties}
            found.sort(key=lambda place: place not in had)
        return found

    def _on_call(self, places: list[Place], kind: str, parent: Filed | None) -> Place | None:
        """A direct ask may go to a project that is on call, as it then reaches a seat of its own."""
        if kind.strip().upper() not in ("", *entries.ASKS):
            return None
        return next(iter(self._on_call_among(places, parent)), None)

    def _seats(self, sender: Seat, places: list[Place], room: str | None) -> list[AnySeat]:
        found = (
            self.seats.observed(seat) for place in places for seat in self.directory.seats_at(place, room)
        )
        return [seat for seat in found if not seat.away and seat.place != sender.place]

    def _pool(self, sender: Seat, typed: list[str], room: str | None) -> list[Place]:
        """Where the queue will look for a free agent."""
        if not typed:
            raise Invalid("--any picks among the addressees. Name a project or seats with --to.")
        places = [place for name in typed for place in self.directory.resolve(name)]
        places = [place for place in places if self.directory.shares(place.device, room)] or places
        usable = (place for place in places if names.is_project(place.seat) or tasks.is_agent(place.seat))
        if not (pool := [place for place in usable if place != sender.place]):
            raise Invalid("--any picks another agent, never a shell or a person. Name a project, or agents.")
        return pool
