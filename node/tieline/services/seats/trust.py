"""What other machines may cause on this one, and what they say that it may not cause on them."""

from collections.abc import Iterable
from dataclasses import dataclass

from tieline.errors import Invalid, NotFound
from tieline.rules import authority, names
from tieline.rules.authority import EVERY_PROJECT, Power
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.peers import Host
from tieline.store.entries import Filed
from tieline_proto import events_pb2 as events
from tieline_proto import node_pb2 as api

_TOLD = (Power.WAKE, Power.INTERRUPT)  # A send's forecast depends on these.


@dataclass
class Trust:
    ctx: Context
    journal: Journal

    def may(self, device: str, power: Power, project: str = EVERY_PROJECT) -> bool:
        if device == HERE:
            return True
        host = self.ctx.store.steady(self._host, device)
        return host is not None and authority.may(self._device(host), power, project)

    def behind(self, filed: Filed) -> str:
        """The device by whose powers an entry acts. A job's entry is written here, with none of ours."""
        if filed.author or not names.is_job(filed.seat):
            return filed.author
        seat = self.ctx.tables.seats.get(filed.seat)
        return seat.holder if seat else filed.seat

    def job_named(self, name: str) -> str | None:
        return next(
            (host.device for host in self._members() if (host.role, host.name) == ("job", name)), None
        )

    def is_denied(self, power: Power, *, by: str) -> bool:
        """Whether that machine denies the power to this one, as far as is known."""
        return by != HERE and power in self.ctx.tables.trust.denials(by)

    def write(self, card: events.Presence, device: str) -> None:
        card.denies.extend(power for power in _TOLD if not self.may(device, power))

    def hear(self, device: str, card: events.Presence) -> None:
        self.ctx.tables.trust.set_denials(device, {power for power in _TOLD if power in card.denies})

    def holders(self, power: Power, project: str = EVERY_PROJECT) -> list[Host]:
        """The other machines that hold the power."""
        return [host for host in self._members() if authority.may(self._device(host), power, project)]

    def grant_start(self, project: str, devices: Iterable[str]) -> None:
        """These take the place of the devices that were granted the project before."""
        assert project != EVERY_PROJECT
        self.ctx.tables.trust.grant_only(project, Power.START, [one for one in devices if one != HERE])
        self.ctx.card_is_stale()

    def change(self, request: api.TrustRequest) -> Host:
        allow, deny = ({*map(authority.power_named, typed)} for typed in (request.allow, request.deny))
        if both := allow & deny:
            raise Invalid(f"{min(both)} is both allowed and denied. Choose one.")
        host = self._named(request.host)
        if Power.APPROVE in allow and host.party.is_guest:
            raise Invalid(
                f"{host.name} is a guest, and a guest reads no dialogs. Pair it as a member for that."
            )
        if host.role == "job" and (beyond := allow & {Power.APPROVE, Power.INTERRUPT}):
            raise Invalid(f"{host.name} is a job's secret, which cannot {min(beyond)}.")
        for power in sorted(allow | deny):
            self.ctx.tables.trust.choose(host.device, power, allowed=power in allow)
            self.journal.note("trust", f"{host.name} is {'allowed' if power in allow else 'denied'} {power}.")
        self.ctx.card_is_stale()
        return host

    def table(self, typed: str = "") -> api.TrustTable:
        return api.TrustTable(machines=map(self._row, [self._named(typed)] if typed else self._members()))

    def _row(self, host: Host) -> api.Trusted:
        device = self._device(host)
        return api.Trusted(
            host=host.name,
            role=host.role,
            wake=authority.may(device, Power.WAKE),
            interrupt=authority.may(device, Power.INTERRUPT),
            approve=authority.may(device, Power.APPROVE),
            start=authority.may(device, Power.START),
            projects=sorted(project for _, project in device.choices if project != EVERY_PROJECT),
        )

    def _host(self, device: str) -> Host | None:
        return self.ctx.peers.hosts().get(device) or self.ctx.peers.jobs().get(device)

    def _device(self, host: Host) -> authority.Device:
        table = self.ctx.tables.trust
        return authority.Device(
            host.role, host.standing, host.device == table.adopter(), table.of(host.device)
        )

    def _members(self) -> list[Host]:
        known = [*self.ctx.peers.hosts().values(), *self.ctx.peers.jobs().values()]
        members = [host for host in known if host.standing == "member"]
        return sorted(members, key=lambda host: host.name)

    def _named(self, typed: str) -> Host:
        name, members = names.slug(typed), {host.name: host for host in self._members()}
        if name == self.ctx.peers.me().name:
            raise Invalid(f"{name} is this machine. To change what it may cause on another, run this there.")
        if name not in members:
            step = names.near(name, members) if members else "`tieline invite` pairs one."
            raise NotFound(f"No other machine of the mesh is named {name!r}. {step}")
        return members[name]
