"""The mesh in words: for `tieline peers`, for a pairing's result, and for `tieline doctor`."""

import re
import sys
from dataclasses import dataclass

from tieline import version
from tieline.durations import spoken
from tieline.limits import CLOCK_DRIFT, LINE
from tieline.rules import entries, text
from tieline.services.mesh.device import Device
from tieline.services.mesh.enrolment import FATES, Enrolment
from tieline.services.mesh.hitches import explain
from tieline.services.mesh.listening import Listening
from tieline.services.mesh.restoring import CONFIRM, UNCONFIRMED
from tieline_proto import node_pb2 as api
from tieline_relay import limits
from tieline_relay.keys import DeviceId, fingerprint
from tieline_relay.membership import Member, Standing
from tieline_relay.records import Role

_CLONED = (
    "Two machines have used its keys within the last day. "
    "If the copy still does, run `tieline leave --clone` on it, and pair it anew."
)


def founded(host: str) -> list[str]:
    return [
        f"This machine has started a mesh, and is called {host} in it. `tieline rename NAME` changes that.",
        "Run `tieline recovery-key` and keep the key somewhere else.",
    ]


@dataclass
class Report:
    device: Device
    listening: Listening

    def peers(self) -> api.PeerList:
        notices = [finding.text + " " + finding.fix for finding in self._own_faults()]
        if not (enrolment := self.device.enrolment):
            return api.PeerList(
                this_machine=api.Peer(host=self.device.own_name, version=version.__version__), notices=notices
            )
        members = [m for m in enrolment.hub.view().devices.values() if m.device != enrolment.keys.device]
        members.sort(key=lambda member: (member.standing is not Standing.MEMBER, member.host))
        return api.PeerList(
            peers=[self.describe(enrolment, member) for member in members],
            this_machine=self.describe(enrolment, enrolment.me),
            notices=notices,
        )

    def describe(self, enrolment: Enrolment, member: Member) -> api.Peer:
        hub, now, expires_at = enrolment.hub, self.device.ctx.now(), member.token.expires_at
        rooms = self.device.ctx.tables.rooms.names() if member.role is Role.GUEST else []
        peer = api.Peer(
            host=member.host,
            role=member.role.value,
            fingerprint=fingerprint(member.device),
            standing=member.standing.value,
            awaited=member.awaited,
            version=_version(member),
            expires_at=entries.stamp(max(0, min(expires_at, limits.LAST_DATE))) if expires_at else None,
            addresses=[text.opening(at, LINE) for at in member.listener.addresses] if member.listener else [],
            rooms=sorted(room for room in rooms if room in member.rooms),
        )
        if member.device == enrolment.keys.device or member.role is Role.JOB:
            return peer
        state = hub.exchange.peer(member.device, now)
        peer.linked, peer.in_contact = state.linked, state.in_contact
        if state.heard_at is not None:
            peer.heard_at, peer.age_seconds = (
                entries.stamp(state.heard_at),
                max(0, round(now - state.heard_at)),
            )
        if member.standing is not Standing.MEMBER or member.awaited:
            return peer
        peer.backlog = hub.exchange.backlog(member.device)
        line = enrolment.dialler.lines.get(member.device)
        if link := hub.links.get(member.device):
            peer.skew_seconds = round(link.skew, 1)
        if link and state.linked:
            peer.transport = "ssh" if link.wire.where.lower().partition("://")[0] == "ssh" else "tls"
        elif state.in_contact:
            peer.transport = "carrier"
            peer.carriers.extend(
                sorted(hub.view().members[way].host for way in state.ways if way != member.device)
            )
        if state.cloned:
            peer.fault = _CLONED
        elif state.refusal:
            peer.fault = f"It takes no more for now: {text.opening(state.refusal, LINE)}"
        elif state.hitch:
            peer.fault = " ".join(explain(state.hitch, hub.view()))
        elif link and not state.linked:
            peer.fault = "Its link has stopped answering."
        elif line and line.problem and not link:
            peer.fault = f"Dialling it fails: {line.problem}"
        return peer

    async def paired(self, enrolment: Enrolment, newcomer: DeviceId, notices: list[str]) -> api.Paired:
        """Waits a moment for the first exchange, so that the next command knows the other side's seats."""
        hub, dialler = enrolment.hub, enrolment.dialler
        mine = newcomer == enrolment.keys.device
        await hub.within(
            limits.DIAL_TIME,
            lambda: (bool(hub.links) if mine else newcomer in hub.links) or not dialler.dialling,
        )
        await enrolment.settle(limits.SPREAD_TIME)
        member = hub.view().members[newcomer]
        if mine and hub.links and (inviter := member.token.issuer):
            # Its card may be coming by way of a carrier.
            await hub.within(
                limits.SPREAD_TIME,
                lambda: hub.exchange.peer(inviter.device, self.device.ctx.now()).in_contact,
            )
        return api.Paired(
            host=member.host,
            role=member.role.value,
            fingerprint=fingerprint(newcomer),
            peers=[self.describe(enrolment, other) for other in enrolment.others()],
            notices=notices,
        )

    def findings(self) -> list[api.Finding]:
        found, enrolment = self._own_faults(), self.device.enrolment
        if path := self.device.recovery.find(self.device.mesh):
            step = "Run `tieline recovery-key`, and keep what it prints somewhere else."
            whose = "" if self.device.recovery.holds(self.device.mesh) else " of an earlier mesh"
            found.append(_warning("recovery key", f"The recovery key{whose} is still in {path}.", step))
        if not enrolment:
            return [*found, api.Finding(check="mesh", level="ok", text="This machine is not paired.")]
        aside, others = enrolment.replication.set_aside(), enrolment.others()
        hub, now, linked = enrolment.hub, self.device.ctx.now(), 0
        for member in others:
            peer, check = self.describe(enrolment, member), f"peer {member.host}"
            hitch = hub.exchange.peer(member.device, now).hitch
            linked += peer.linked
            if peer.fault == _CLONED:
                found.append(
                    api.Finding(check=check, level="fault", text=f"{peer.host} was cloned.", fix=_CLONED)
                )
            elif peer.awaited:
                about = f"{peer.host} was admitted, and has not come yet."
                found.append(_warning(check, about, "Start its node. If it gave up, it lapses by itself."))
            elif hitch:
                cause, fix = explain(hitch, hub.view())
                held_up = "" if hitch.at == member.device else f"Mail for {peer.host} is held up: "
                found.append(_warning(check, held_up + cause, fix))
            elif not peer.in_contact:
                about = f"{peer.host} is out of contact, {_last_heard(peer)}. {peer.fault}".strip()
                found.append(_warning(check, about, _to_reach(peer)))
            elif abs(peer.skew_seconds) > CLOCK_DRIFT:
                about = f"The clock of {peer.host} is {spoken(abs(peer.skew_seconds))} off this one."
                found.append(_warning(check, about, "Set both clocks from the network."))
            if member.device in aside:
                count, reason = aside[member.device]
                about = f"{count} of the events from {peer.host} were set aside, the last because {reason}."
                found.append(_warning(check, about, "They are tried again after each upgrade here."))
        about = f"This machine is {enrolment.me.host}, linked with {linked} of {len(others)}."
        return [*found, api.Finding(check="mesh", level="ok", text=about)] if others or not found else found

    def _own_faults(self) -> list[api.Finding]:
        faults = []
        if self.listening.fault:
            faults.append(("listener", self.listening.fault, "Until then the node keeps trying."))
        if enrolment := self.device.enrolment:
            if (standing := enrolment.me.standing) is not Standing.MEMBER:
                faults.append(("mesh", f"This machine {FATES[standing]}.", "Pair it again with a new code."))
            elif enrolment.hub.view().needs_upgrade:
                faults.append(
                    ("mesh", "The roster has a record from a newer tieline.", "Upgrade this machine.")
                )
            elif self.device.tables.is_unconfirmed():
                faults.append(("mesh", UNCONFIRMED, CONFIRM))
            if enrolment.spool_fault:
                about = f"This machine carries only in memory, as {enrolment.spool_fault}."
                faults.append(("spool", about, "Then restart the node."))
        return [api.Finding(check=check, level="fault", text=about, fix=fix) for check, about, fix in faults]


def _version(member: Member) -> str | None:
    """It is the device's own word."""
    told = member.listener.software if member.listener else ""
    return told if re.fullmatch(r"[0-9A-Za-z.+!-]{1,32}", told) else None


def _last_heard(peer: api.Peer) -> str:
    if peer.heard_at:
        return f"last heard {spoken(peer.age_seconds)} ago"
    # When a relay was heard is not stored.
    return "not heard since this node started" if peer.role == Role.RELAY else "never heard"


def _warning(check: str, about: str, fix: str) -> api.Finding:
    return api.Finding(check=check, level="warning", text=about, fix=fix)


def _to_reach(peer: api.Peer) -> str:
    step = "Start its node, then run `tieline sync`."
    if sys.platform == "darwin" and peer.fault:
        step += (
            ' If it runs, macOS may be keeping this one off the network, which shows as "No route to host": '
            "allow Python and your terminal under System Settings, Privacy & Security, Local Network."
        )
    return step
