"""From the names that people type to seats, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise

from tieline import limits
from tieline.errors import Conflict, NotFound
from tieline.rules import names, projects, roles, tasks
from tieline.rules.names import HERE, OPERATOR, Place
from tieline.rules.tracing import Contact
from tieline.services.context import Context
from tieline.services.peers import Host
from tieline.store.journal import Audience
from tieline.store.remote import AnySeat
from tieline_proto.events_pb2 import Address


@dataclass
class Directory:
    ctx: Context

    def host(self, device: str) -> Host:
        return self.ctx.store.steady(self._host, device)

    def name(self, place: Place) -> str:
        """As a reader on this machine must type it."""
        return names.written(place.seat, self.host(place.device).name if place.device else "")

    def place(self, author: str, address: Address) -> Place:
        device = address.device or author
        return Place(HERE if device == self.host(HERE).device else device, address.seat)

    def contact(self, device: str) -> Contact | None:
        if device == HERE:
            return None
        host = self.host(device)
        silent_for = None if host.heard_at is None else max(0.0, self.ctx.now() - host.heard_at)
        return Contact(host.name, host.in_contact, host.has_path, silent_for, host.hitch)

    def in_contact(self, device: str) -> bool:
        return device == HERE or self.host(device).in_contact

    def on_call_among(self, places: Iterable[Place]) -> list[Place]:
        """Those that are on call. First come those where this machine may start an agent, and now."""
        found = [one for one in map(self.ctx.tables.on_call.at, places) if one]
        found.sort(key=lambda one: (not one.may_start, not self.in_contact(one.device)))
        return [one.place for one in found]

    def is_member(self, device: str) -> bool:
        return device == HERE or self.host(device).standing == "member"

    def shares(self, device: str, room: str | None) -> bool:
        """Whether an entry in that room, or a direct one, can go to the device."""
        if device == HERE:
            return True
        return self.is_member(device) and roles.shared(room, self.host(HERE).party, self.host(device).party)

    def may_have(self, device: str, audience: Audience) -> bool:
        """Whether an event of this node's goes to the device, or did while it was in the mesh."""
        host = self.host(device)
        is_named = (
            audience.targets is None
            or device in audience.targets
            or (audience.admins and host.role == "admin")
        )
        return is_named and roles.shared(audience.room, self.host(HERE).party, host.party)

    def guests_in(self, room: str) -> list[str]:
        """The other guests' machines that read the room."""
        hosts = map(self.host, self.ctx.peers.hosts() if room else ())
        return sorted(host.name for host in hosts if host.party.is_guest and self.shares(host.device, room))

    def seat(self, place: Place) -> AnySeat | None:
        tables = self.ctx.tables
        return tables.remote_seats.get(place) if place.device else tables.seats.get(place.seat)

    def of_project(self, project: str) -> list[AnySeat]:
        """Those that are present, on any machine of the mesh."""
        tables = self.ctx.tables
        found: list[AnySeat] = [*tables.seats.of_project(project), *tables.remote_seats.of_project(project)]
        return [seat for seat in found if self.is_member(seat.device)]

    def seats_at(self, place: Place, room: str | None) -> list[AnySeat]:
        """The seats that an address reaches: for a project, those in the room if it has any there."""
        tables = self.ctx.tables
        if not names.is_project(place.seat):
            return [seat] if (seat := self.seat(place)) else []
        there = [seat for seat in self._reached(names.project_of(place.seat)) if seat.device == place.device]
        return [seat for seat in there if room and tables.rooms.holds(seat.place, room)] or there

    def seats_in(self, room: str) -> list[AnySeat]:
        found: list[AnySeat] = [
            *self.ctx.tables.seats.in_room(room),
            *self.ctx.tables.remote_seats.in_room(room),
        ]
        reached = {device for device in {seat.device for seat in found} if self.shares(device, room)}
        return [seat for seat in found if seat.device in reached]

    def resolve(self, typed: str) -> list[Place]:
        """One seat, or a project's place on each machine that should get the entry."""
        name = names.parse(typed)
        device = self.device(name.host) if name.host else None
        if name.project == OPERATOR and not name.id:
            return [Place(device or HERE, OPERATOR)]
        tables = self.ctx.tables
        if name.id:
            seat_name = f"{name.project}#{name.id}"
            found = self._on(device, [tables.seats.get(seat_name), *tables.remote_seats.by_name(seat_name)])
            found = [seat for seat in found if seat.liveness != "gone"] or found
            places = [seat.place for seat in found if seat.device == HERE] or [seat.place for seat in found]
            if len(places) > 1:
                raise Conflict(
                    f"{typed.strip()} is on several machines. Use {' or '.join(map(self.name, places))}."
                )
        else:
            on_call = self._on_call(device, name.project)
            found = self._on(device, self._reached(name.project))
            found = found if name.host else self._of_one_repository(name.project, found)
            if not found and not on_call:
                # With no seat present, the entry waits on one machine: this one if the project has been here.
                here = tables.seats.any_of_project(name.project)
                found = self._on(device, [here, *tables.remote_seats.ever_of_project(name.project)])[:1]
            if not on_call and all(tasks.is_shell(seat.name) for seat in found):
                found += self._last_agent(name.project, device)
            places = sorted({Place(seat.device, f"{name.project}#") for seat in found} | on_call)
        if not places and device and self._may_have_news(device):
            return [Place(device, f"{name.project}#{name.id}")]
        if not places:
            raise self._unknown(name, device)
        return places

    def _reached(self, project: str) -> list[AnySeat]:
        """The present seats that a project's name stands for, on any machine. A run takes no other work."""
        tables = self.ctx.tables
        found: list[AnySeat] = [*tables.seats.addressable(project), *tables.remote_seats.addressable(project)]
        return [seat for seat in found if not names.is_run(seat.name)]

    def _last_agent(self, project: str, device: str | None) -> list[AnySeat]:
        """Where an agent last sat, the next is likelier to than where only a shell has."""
        tables = self.ctx.tables
        past = self._on(
            device, [tables.seats.last_agent(project), *tables.remote_seats.ever_of_project(project)]
        )
        agents = (seat for seat in past if not tasks.is_shell(seat.name))
        return [*islice((seat for seat in agents if self.is_same_project(project, HERE, seat.device)), 1)]

    def is_same_project(self, project: str, one: str, other: str) -> bool:
        """Two machines may have given one name to unrelated repositories."""
        repository = self.ctx.tables.projects.repository
        return projects.are_related(repository(one, project), repository(other, project)) is not False

    def _of_one_repository(self, project: str, seats: list[AnySeat]) -> list[AnySeat]:
        """A bare name means the repository that has it here, if one does."""
        devices = {seat.device for seat in seats}
        kept = sorted(each for each in devices if each == HERE or self.is_same_project(project, HERE, each))
        if not all(self.is_same_project(project, *pair) for pair in pairwise(kept)):
            choice = " or ".join(names.written(project, self.host(each).name) for each in kept)
            raise Conflict(f"{project} names unrelated repositories on several machines. Use {choice}.")
        return [seat for seat in seats if seat.device in kept]

    def _host(self, device: str) -> Host:
        if device == HERE:
            return self.ctx.peers.me()
        known = self.ctx.peers.hosts().get(device) or self.ctx.peers.jobs().get(device)
        return known or Host(device, f"device-{device[:8]}", standing="left")

    def _on(self, device: str | None, seats: Iterable[AnySeat | None]) -> list[AnySeat]:
        """With no device named, those of any but a guest, which could take any project's name."""
        known = [seat for seat in seats if seat and self.is_member(seat.device)]
        if device is not None:
            return [seat for seat in known if seat.device == device]
        return [seat for seat in known if not (seat.device and self.host(seat.device).party.is_guest)]

    def _on_call(self, device: str | None, project: str) -> set[Place]:
        """With no device named, only where this machine may start an agent."""
        found = [one for one in self.ctx.tables.on_call.of_project(project) if self.is_member(one.device)]
        if device is not None:
            return {one.place for one in found if one.device == device}
        return {one.place for one in found if one.may_start and self.shares(one.device, None)}

    def _may_have_news(self, device: str) -> bool:
        """Whether a seat may have started there that this machine has not heard of."""
        contact = self.contact(device)
        return contact is not None and not (
            contact.in_contact and (contact.silent_for or 0) < limits.FRESH_CARD
        )

    def device(self, typed: str) -> str:
        hosts = {device: self.host(device) for device in (HERE, *self.ctx.peers.hosts())}
        members = {host.name: device for device, host in hosts.items() if self.is_member(device)}
        if typed in members:
            return members[typed]
        if len(twins := sorted(name for name in members if name.rpartition("-")[0] == typed)) > 1:
            raise Conflict(f"Several machines are named {typed}. Use {' or '.join(twins)}.")
        for host in hosts.values():
            if host.name == typed:
                raise NotFound(
                    f"{typed} is no longer in the mesh ({host.standing}). Pair it again to reach it."
                )
        raise NotFound(f"No machine is named {typed}. {names.near(typed, members)}")

    def _unknown(self, name: names.Typed, device: str | None) -> NotFound:
        present: list[AnySeat] = [*self.ctx.tables.seats.present(), *self.ctx.tables.remote_seats.present()]
        seats = [seat for seat in present if device in (None, seat.device) and self.is_member(seat.device)]
        places = [seat.place if name.id else Place(seat.device, f"{seat.project}#") for seat in seats]
        wanted = names.written(f"{name.project}#{name.id}", name.host)
        near = names.near(wanted, map(self.name, places))
        if meant := [self.name(seat.place) for seat in seats if seat.name.endswith(f"#{name.project}")]:
            near = f"Did you mean {names.listed(meant, 3)}?"
        what = "seat" if name.id else "project"
        step = "`tieline agents` lists the seats, each once its session has started."
        return NotFound(f"No {what} is known as {wanted}. {near} {step}")
