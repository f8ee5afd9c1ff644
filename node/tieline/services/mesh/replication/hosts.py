"""The roster and the exchange, as the rest of the node sees them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from tieline.services.mesh.hitches import explain
from tieline.services.mesh.restoring import CONFIRM, UNCONFIRMED
from tieline.services.peers import Host, Progress
from tieline_relay.jobs.slips import scope
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member
from tieline_relay.records import Role
from tieline_relay.sync.exchange import Exchange


class MeshPeers(Mapping[str, Host]):
    """A host is made when it is asked for, so a send costs the same in a mesh of any size."""

    def __init__(
        self, exchange: Exchange, now: Callable[[], float], is_unconfirmed: Callable[[], bool]
    ) -> None:
        self._exchange = exchange
        self._now = now
        self._is_unconfirmed = is_unconfirmed

    def me(self) -> Host:
        me = _host(self._members()[self._exchange.device], True, True, None)
        return replace(me, unconfirmed=True) if self._is_unconfirmed() else me

    def hosts(self) -> Mapping[str, Host]:
        return self

    def jobs(self) -> Mapping[str, Host]:
        jobs, here = self._exchange.roster.view(self._now()).jobs, scope(self._exchange.device)
        return {device: _host(job, False, False, None) for device, job in jobs.items() if here in job.rooms}

    def progress(self, device: str, lane: int, seq: int) -> Progress:
        progress = self._exchange.progress(DeviceId(device), lane, seq)
        return "delivered" if progress == "confirmed" else progress

    def __getitem__(self, device: str) -> Host:
        member = self._members()[DeviceId(device)]
        if not self._is_peer(member):
            raise KeyError(device)
        state = self._exchange.peer(member.device, self._now())
        host = _host(member, state.in_contact, state.path, state.heard_at)
        if self._is_unconfirmed():
            return replace(host, hitch=f"{UNCONFIRMED} {CONFIRM}")
        if state.hitch:
            return replace(
                host, hitch=" ".join(explain(state.hitch, self._exchange.roster.view(self._now())))
            )
        return host

    def __iter__(self) -> Iterator[str]:
        return (member.device for member in self._members().values() if self._is_peer(member))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _members(self) -> Mapping[DeviceId, Member]:
        return self._exchange.roster.view(self._now()).members

    def _is_peer(self, member: Member) -> bool:
        return member.role is not Role.RELAY and member.device != self._exchange.device


def _host(member: Member, in_contact: bool, path: bool, heard_at: float | None) -> Host:
    return Host(
        member.device,
        member.host,
        member.role.value,
        member.rooms,
        member.standing.value,
        in_contact,
        path,
        heard_at,
    )
