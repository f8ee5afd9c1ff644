"""`tieline leave`: taking this machine out of its mesh, with nothing lost unasked."""

import asyncio
from dataclasses import dataclass

from tieline.errors import Conflict
from tieline.rules import names
from tieline.services.mesh.device import Device
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.joining import Joining
from tieline.services.mesh.syncing import Syncing
from tieline_proto import node_pb2 as api
from tieline_relay import limits
from tieline_relay.records import Role


@dataclass
class Leaving:
    device: Device
    joining: Joining
    syncing: Syncing

    async def leave(self, request: api.LeaveRequest) -> api.Done:
        notices = [] if request.clone else await self.joining.withdraw()
        if not self.device.enrolment and (notices or self.device.tables.identities()):
            self.device.forget_mesh()
            return api.Done(notices=notices or ["The pairing that was under way is given up."])
        enrolment = self.device.enrolled()
        host, mesh = enrolment.me.host, enrolment.hub.roster.mesh
        tells = bool(enrolment.others()) and not request.clone
        if tells:
            await self.syncing.run(enrolment, limits.LEAVE_TIME, patient=False)
        if self.device.enrolment is not enrolment:
            raise Conflict("This machine has left meanwhile. See `tieline peers`.")
        if tells and not request.force:
            self._check_nothing_is_lost(enrolment)
        if enrolment.others() and (unsent := _unsent_for(enrolment)):
            notices.append(f"What had not reached {unsent}, or a carrier, stays on this machine.")
        enrolment.give_up("this machine left the mesh")
        self.device.remember_progress()
        if tells and not await self._retire(enrolment):
            notices.append(f"No other machine could be told. Run `tieline revoke {host}` on an admin's.")
        if self.device.enrolment is enrolment:
            self.device.exit(for_good=not request.clone)
        if self.device.recovery.holds(mesh):
            notices.append("The mesh's recovery key is still here. `tieline recovery-key` hands it over.")
        return api.Done(notices=notices)

    def _check_nothing_is_lost(self, enrolment: Enrolment) -> None:
        staying = [
            other for other in enrolment.others() if other.role is not Role.RELAY and not other.awaited
        ]
        if enrolment.me.role is Role.ADMIN and staying and all(it.role is not Role.ADMIN for it in staying):
            raise Conflict(
                "This machine is the only admin, so the mesh could admit and revoke nobody without it.",
                fix="First pair another with --admin, or add --force.",
            )
        parked = (event.entry for event in self.device.ctx.tables.parked.latest())
        if any(entry.room or any(to.device for to in entry.to) for entry in parked):
            raise Conflict(
                "Entries for other machines are parked until a seat's budget refills.",
                fix="Wait for them to go, or add --force to give them up.",
            )
        if unsent := _unsent_for(enrolment):
            raise Conflict(
                f"Entries for {unsent} are only on this machine.",
                fix="See why in `tieline peers`. Wait for them to go, or add --force to give them up.",
            )

    async def _retire(self, enrolment: Enrolment) -> bool:
        """Whether any peer heard. Each link's last frame carries the record."""
        hub, links = enrolment.hub, list(enrolment.hub.links.values())
        hub.publish([hub.roster.retirement(hub.keys, self.device.ctx.now())])
        await asyncio.gather(*(link.ended.wait() for link in links))
        return any(link.hung_up for link in links)


def _unsent_for(enrolment: Enrolment) -> str:
    members = enrolment.hub.view().members
    return names.listed(members[device].host for device in enrolment.replication.unsent())
