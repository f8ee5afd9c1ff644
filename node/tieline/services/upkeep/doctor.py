"""The node's checks for `tieline doctor`. A fault loses or blocks mail now; a warning may later."""

import asyncio
import shutil
from dataclasses import dataclass
from datetime import datetime

from tieline import settings
from tieline.durations import spoken
from tieline.errors import TielineError, Unavailable
from tieline.home import Home
from tieline.rules import names
from tieline.services.context import Context
from tieline.services.mesh.mesh import Mesh
from tieline.services.oncall.projects import Projects
from tieline.services.operator.notify.targets import Targets
from tieline.services.seats.local import Seats
from tieline.services.seats.waiters import Waiters
from tieline.services.upkeep.machine import Machine
from tieline.store import file
from tieline_proto import node_pb2 as api

_DISK_FAULT, _DISK_WARNING = 16 << 20, 512 << 20  # Bytes free.
_TOKEN_WARNING = 7 * 86_400.0
_RESTORE = "Run `tieline down`, then `tieline restore FILE` with your latest backup."


@dataclass
class Doctor:
    home: Home
    ctx: Context
    seats: Seats
    waiters: Waiters
    mesh: Mesh
    machine: Machine
    targets: Targets
    on_call: Projects

    async def examine(self, port_fault: str) -> api.Findings:
        found = [*self._node(port_fault), await self._store(), disk(self.home), *self._seats()]
        found += self.on_call.findings()
        found += self._peers(await self.mesh.peers(api.Empty()), self.mesh.findings())
        found += self.targets.findings()
        return api.Findings(findings=found, ok=all(finding.level != "fault" for finding in found))

    def _node(self, port_fault: str) -> list[api.Finding]:
        info = self.machine.info()
        found = [_ok("node", f"tieline {info.version} runs as process {info.pid}, in {info.home}.")]
        if port_fault:
            found.append(from_refusal("page", Unavailable(port_fault)))
        try:
            settings.load(self.home.config, {})
        except TielineError as error:
            found.append(from_refusal("settings", error))
        if info.triage_fault:
            about = f"Triage fails, so every seat is woken: {info.triage_fault}"
            found.append(_warning("triage", about, "See `tieline triage`."))
        return found

    async def _store(self) -> api.Finding:
        store = self.ctx.store
        try:
            await store.write(lambda: store.set_meta("probe", self.ctx.now()))
        except Unavailable as error:
            return from_refusal("store", error)
        if damage := await asyncio.to_thread(file.damage, store.path):
            return api.Finding(check="store", level="fault", text=f"It is damaged: {damage}.", fix=_RESTORE)
        return _ok("store", f"It is sound, takes writes, and holds {_size(file.size(store))}.")

    def _seats(self) -> list[api.Finding]:
        """A plain shell is not meant to be woken, and a seat in its turn has no listener until that ends."""
        agents = [s for s in self.seats.present() if s.holder and s.liveness == "live" and not s.headless]
        if deaf := [s.name for s in agents if s.activity == "idle" and not self.waiters.is_wakeable(s)]:
            fix = "Run `tieline install` and restart the session, or have it run `tieline wait`."
            return [_warning("seats", f"Nothing can wake {names.listed(deaf)}.", fix)]
        about = (
            f"Each of {len(agents)} live can be woken, or is in its turn." if agents else "No agent is live."
        )
        return [_ok("seats", about)]

    def _peers(self, listing: api.PeerList, troubles: list[api.Finding]) -> list[api.Finding]:
        found, troubled = list(troubles), {finding.check for finding in troubles}
        for peer in listing.peers:
            if peer.in_contact and peer.standing == "member" and f"peer {peer.host}" not in troubled:
                found.append(_in_contact(peer))
        for peer in (listing.this_machine, *listing.peers):
            if peer.expires_at and peer.standing == "member":
                left = datetime.fromisoformat(peer.expires_at).timestamp() - self.ctx.now()
                if left < _TOKEN_WARNING:
                    about = f"The token of {peer.host} expires in {spoken(left)}."
                    fix = f"Before then, run `tieline leave` on {peer.host} and pair it with a new code."
                    found.append(_warning(f"token {peer.host}", about, fix))
        return found


def disk(home: Home) -> api.Finding:
    free = shutil.disk_usage(home.path).free
    about = f"{_size(free)} is free where {home.path} lies."
    if free >= _DISK_WARNING:
        return _ok("disk", about)
    level = "fault" if free < _DISK_FAULT else "warning"
    return api.Finding(check="disk", level=level, text=about, fix="Free some space, or run `tieline prune`.")


def from_refusal(check: str, refusal: TielineError) -> api.Finding:
    """A refusal with no fix of its own has its next step in its words."""
    fix = refusal.fix or "Do as that says, and run `tieline doctor` again."
    return api.Finding(check=check, level="fault", text=refusal.cause, fix=fix)


def _in_contact(peer: api.Peer) -> api.Finding:
    check = f"peer {peer.host}"
    if peer.fault and peer.linked:
        return _warning(check, peer.fault, f"Run `tieline doctor` on {peer.host}.")
    if not peer.linked:
        return _ok(check, f"In contact through a carrier, and last heard {spoken(peer.age_seconds)} ago.")
    return _ok(check, f"Linked, and its clock is {abs(peer.skew_seconds):.1f} s off this one.")


def _size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def _ok(check: str, about: str) -> api.Finding:
    return api.Finding(check=check, level="ok", text=about)


def _warning(check: str, about: str, fix: str) -> api.Finding:
    return api.Finding(check=check, level="warning", text=about, fix=fix)
