"""`tieline revoke`: cutting another device out of the mesh, and saying what goes with it."""

import re
from dataclasses import dataclass

from tieline.errors import Conflict, Invalid, NotFound
from tieline.rules import names
from tieline.services.mesh.device import Device
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.report import Report
from tieline_proto import node_pb2 as api
from tieline_relay import limits
from tieline_relay.keys import fingerprint
from tieline_relay.membership import Member, Membership, Standing
from tieline_relay.pairing.codes import read_recovery_key
from tieline_relay.records import Role
from tieline_relay.revoking import plan_revocation


@dataclass
class Revoking:
    device: Device
    report: Report

    async def revoke(self, request: api.RevokeRequest) -> api.Revoked:
        root = read_recovery_key(request.recovery_key) if request.recovery_key else None
        # The recovery key also works in a mesh that a thief has halted with a record that nobody understands.
        enrolment = self.device.enrolled() if root else self.device.member()
        hub, view = enrolment.hub, enrolment.hub.view()
        target = find_member(view, request.host)
        keep = {_kept(view, typed).device for typed in request.keep}
        if target.standing is Standing.REVOKED and not keep and not root:
            return api.Revoked(notices=[f"{target.host} was revoked already."])
        plan = plan_revocation(hub.roster, hub.keys, target.device, keep, self.device.ctx.now(), root)
        losses = self._losses(enrolment, [target, *plan.cut])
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
        after = hub.view().devices
        return api.Revoked(
            revoked=[self.report.describe(enrolment, after[member.device]) for member in (target, *plan.cut)],
            kept=[self.report.describe(enrolment, member) for member in plan.kept],
            notices=notices + losses + self._same_invite(enrolment, target),
        )

    def _losses(self, enrolment: Enrolment, fallen: list[Member]) -> list[str]:
        """Asked before the revocation, which empties the spool."""
        hub, members = enrolment.hub, enrolment.hub.view().members
        losses = []
        if relays := [member.host for member in fallen if member.role is Role.RELAY]:
            losses.append(
                f"What {names.listed(relays)} held is sent again by its senders, if they still can."
            )
        if not (nodes := [member for member in fallen if member.role is not Role.RELAY]):
            return losses
        hosts = names.listed(member.host for member in nodes)
        losses.append(f"Mail from {hosts} that has not arrived yet is dropped, wherever it waits.")
        carried = {to for node in nodes for to, _ in enrolment.spool.lanes_from(hub.roster.mesh, node.device)}
        if waiting := sorted(members[device].host for device in carried if device in members):
            losses.append(f"This machine was carrying some for {names.listed(waiting)}.")
        return losses

    def _same_invite(self, enrolment: Enrolment, target: Member) -> list[str]:
        """Whoever had the code of a reusable invite may have joined with it more than once."""
        if not target.token.suffixed:
            return []
        invite = next(
            (it for it in self.device.tables.invites().values() if target.device in it.admitted), None
        )
        if invite:
            lead = "Its reusable invite is closed. Still in the mesh by the same invite"
            others = [member for member in enrolment.others() if member.device in invite.admitted]
        else:  # Only the inviter knows for sure.
            lead = f"Still in the mesh by a reusable invite for {target.token.host}"
            others = [m for m in enrolment.others() if m.token.suffixed and m.token.host == target.token.host]
        if not others:
            return ["Its reusable invite is closed."] if invite else []
        return [f"{lead}: {', '.join(member.host for member in others)}. Revoke any that you do not know."]


def find_member(view: Membership, typed: str) -> Member:
    return _by_fingerprint(view, typed) or _by_name(view, typed)


def _by_fingerprint(view: Membership, typed: str) -> Member | None:
    digits = re.sub(r"[\s:-]", "", typed.lower())
    found = [
        m for device, m in view.devices.items() if digits in (device, fingerprint(device).replace("-", ""))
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
        known = (member.host for member in view.devices.values())
        raise NotFound(f"No machine is named {host}. {names.near(host, known)}")
    if len(found) > 1:
        raise Conflict(
            f"Several machines are named {host}. Name one of {names.listed(m.host for m in found)}."
        )
    return found[0]
