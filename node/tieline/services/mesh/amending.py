"""`tieline rename` and `tieline role`: changing a machine of the mesh without pairing it again."""

from dataclasses import dataclass

from tieline.errors import Conflict, Invalid
from tieline.rules import names
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.enrolment import FATES, Enrolment
from tieline.services.mesh.report import Report
from tieline.services.mesh.revoking import find_member
from tieline.services.mesh.terms import Terms
from tieline_proto import node_pb2 as api
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.amending import plan_naming, plan_role
from tieline_relay.membership import Member, Standing
from tieline_relay.records import Role, RoomTags


@dataclass
class Amending:
    device: Device
    report: Report

    async def rename(self, request: api.RenameRequest) -> api.Amended:
        name = host_name(request.name)
        if not self.device.enrolment:
            raise Invalid(f"This machine is in no mesh. `tieline up --host {name}` names it.")
        enrolment, target = self._find(request.host)
        hub = enrolment.hub
        if target.host == name:
            return self._told(enrolment, target, [f"It is called {name} already."])
        if any(it.standing is Standing.MEMBER and it != target for it in hub.view().named(name)):
            raise Conflict(
                f"Another machine is called {name}. Choose another name, or rename that one first."
            )
        record = plan_naming(hub.roster, hub.keys, target.device, name, self.device.ctx.now())
        told = f"{target.host} is called {name} now, so its seats are PROJECT@{name}."
        return await self._publish(enrolment, target, record, [told])

    async def set_role(self, request: api.RoleRequest) -> api.Amended:
        if not request.role.strip():
            raise Invalid("Name a role: admin, member or guest.")
        enrolment, target = self._find(request.host)
        hub = enrolment.hub
        if target.role not in (Role.ADMIN, Role.MEMBER, Role.GUEST):
            raise Invalid(f"{target.host} is a {target.role}, which can have no other role.")
        terms = Terms.asked(
            api.InviteRequest(role=request.role, rooms=request.rooms), self.device.mailroom.rooms
        )
        if (target.role, target.rooms) == (terms.role, RoomTags.named(hub.roster.mesh, terms.rooms)):
            return self._told(enrolment, target, [f"{target.host} has that role already."])
        record = plan_role(
            hub.roster, hub.keys, target.device, terms.role, terms.rooms, self.device.ctx.now()
        )
        shares = f", and shares only {names.listed(terms.rooms)}" if terms.rooms else ""
        notices = [f"{target.host} has the role {terms.role} now{shares}."]
        if terms.rooms:
            notices.append("Its older seats need `tieline rooms join ROOM`.")
        below = (
            it for it in enrolment.others() if any(up.device == target.device for up in it.token.above())
        )
        if admitted := names.listed(member.host for member in below):
            notices.append(f"What it admitted stays, as if this machine had admitted it: {admitted}.")
        return await self._publish(enrolment, target, record, notices)

    def _find(self, typed: str) -> tuple[Enrolment, Member]:
        enrolment = self.device.member()
        self.device.check_confirmed()
        target = find_member(enrolment.hub.view(), typed) if typed else enrolment.me
        if target.standing is not Standing.MEMBER:
            raise Conflict(f"{target.host} {FATES[target.standing]}. Only a member can be changed.")
        if not enrolment.hub.view().current(target.device):
            raise Invalid(f"{target.host} is no machine. Revoke it, and make a new one.")
        return enrolment, target

    async def _publish(
        self, enrolment: Enrolment, target: Member, record: Record, notices: list[str]
    ) -> api.Amended:
        enrolment.hub.publish([record])
        enrolment.dialler.hurry()
        await enrolment.settle(limits.SPREAD_TIME)
        if unaware := [it.host for it in enrolment.others() if not enrolment.hub.exchange.idle(it.device)]:
            notices.append(
                f"Not known to have heard yet: {names.listed(unaware)}. Each does at its next sync."
            )
        return self._told(enrolment, target, notices)

    def _told(self, enrolment: Enrolment, target: Member, notices: list[str]) -> api.Amended:
        machine = self.report.describe(enrolment, enrolment.hub.view().members[target.device])
        return api.Amended(machine=machine, notices=notices)
