"""Taking a device out of the mesh: another by revoking it, or this one by leaving."""

import asyncio
import re
import time
from dataclasses import dataclass

from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import names
from tieline.services.mesh.device import Device
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.report import Report
from tieline.services.mesh.syncing import Syncing
from tieline_proto import node_pb2 as api
from tieline_relay import limits
from tieline_relay.keys import fingerprint
from tieline_relay.membership import Member, Membership, Standing
from tieline_relay.pairing.codes import read_recovery_key
from tieline_relay.revoking import plan_revocation


@dataclass
class Parting:
    device: Device
    report: Report
    syncing: Syncing

    async def revoke(self, request: api.RevokeRequest) -> api.Revoked:
        root = read_recovery_key(request.recovery_key) if request.recovery_key else None
        # The recovery key also works in a mesh that a thief has halted with a record that nobody understands.
        enrolment = self.device.enrolled() if root else self.device.member()
        hub, view = enrolment.hub, enrolment.hub.view()
        target = _by_fingerprint(view, request.host) or _by_name(view, request.host)
        keep = {_kept(view, typed).device for typed in request.keep}
        if target.standing is Standing.REVOKED and not keep and not root:
            return api.Revoked(notices=[f"{target.host} was revoked already."])
        plan = plan_revocation(hub.roster, hub.keys, target.device, keep, time.time(), root)
        hub.publish([plan.record])
        enrolment.dialler.hurry()
        await enrolment.settle(limits.SPREAD_TIME)

        notices = []
        if plan.cut:
            again = " ".join(f"--keep {fingerprint(member.device)}" for member in plan.cut[:3])
            notices.append(
                f"What {target.host} admitted is cut with it. To keep any, run this again with {again}"
            )
        if unaware := [member.host for member in enrolment.others() if not hub.exchange.idle(member.device)]:
            notices.append(
                f"Not known to have heard yet: {names.listed(unaware)}. Each does at its next sync."
            )
        after = hub.view().members
        return api.Revoked(
            revoked=[self.report.describe(enrolment, after[member.device]) for member in (target, *plan.cut)],
            kept=[self.report.describe(enrolment, member) for member in plan.kept],
            notices=notices,
        )

    async def leave(self, request: api.LeaveRequest) -> api.Done:
        if not self.device.enrolment and self.device.tables.identities():
            self.device.tables.forget_mesh()
            self.device.store.empty_log()
            return api.Done(notices=["The pairing that was under way is given up."])
        enrolment, notices = self.device.enrolled(), []
        host, company = enrolment.me.host, enrolment.others()
        if company and not request.clone:
            await self.syncing.run(enrolment, limits.LEAVE_TIME, patient=False)
        if self.device.enrolment is not enrolment:
            raise Conflict("This machine has left meanwhile. See `tieline peers`.")
        if company and not (request.force or request.clone) and self._has_parked():
            raise Conflict(
                "Entries for other machines are parked until a seat's budget refills. "
                "Wait for them to go, or add --force to give them up."
            )
        members = enrolment.hub.view().members
        if company and (
            unsent := names.listed(members[device].host for device in enrolment.replication.unsent())
        ):
            handed_over = enrolment.hub.links and all(map(enrolment.hub.exchange.idle, enrolment.hub.links))
            if not (handed_over or request.force or request.clone):
                raise Conflict(
                    f"Entries for {unsent} are only on this machine. "
                    "Run `tieline sync` until it succeeds, or add --force to give them up."
                )
            notices.append(f"What had not reached {unsent}, or a carrier, stays on this machine.")
        enrolment.give_up("this machine left the mesh")
        if company and not request.clone and not await self._retire(enrolment):
            notices.append(f"No other machine could be told. Run `tieline revoke {host}` on an admin's.")
        if self.device.enrolment is enrolment:
            self.device.exit()
        if self.device.recovery.find(None):
            notices.append("The mesh's recovery key is still here. `tieline recovery-key` hands it over.")
        return api.Done(notices=notices)

    def _has_parked(self) -> bool:
        parked = (event.entry for event in self.device.mailroom.ctx.tables.parked.latest())
        return any(entry.room or any(to.device for to in entry.to) for entry in parked)

    async def _retire(self, enrolment: Enrolment) -> bool:
        """Whether any peer heard. Each link's last frame carries the record."""
        hub, links = enrolment.hub, list(enrolment.hub.links.values())
        hub.publish([hub.roster.signer(hub.keys, time.time()).retirement()])
        await asyncio.gather(*(link.ended.wait() for link in links))
        return any(link.hung_up for link in links)


def _by_fingerprint(view: Membership, typed: str) -> Member | None:
    digits = re.sub(r"[\s:-]", "", typed.lower())
    found = [
        m for device, m in view.members.items() if digits in (device, fingerprint(device).replace("-", ""))
    ]
    return found[0] if len(found) == 1 else None


def _kept(view: Membership, typed: str) -> Member:
    if not (member := _by_fingerprint(view, typed)):
        raise Invalid(
            f"No device has the fingerprint {typed[:40]!r}. Copy it from `tieline peers` on that machine."
        )
    return member


def _by_name(view: Membership, typed: str) -> Member:
    host = names.checked(typed, "host")
    found = view.named(host)
    if not found:
        known = (member.host for member in view.members.values())
        raise NotFound(f"No machine is named {host}. {names.near(host, known)}")
    if len(found) > 1:
        raise Conflict(
            f"Several machines are named {host}. Name one of {names.listed(m.host for m in found)}."
        )
    return found[0]
