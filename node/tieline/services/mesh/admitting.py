"""An admin's side of pairing: making and redeeming invites, and adopting an offer."""

import time
from dataclasses import dataclass

from tieline import durations
from tieline.errors import Conflict, Invalid, Unavailable
from tieline.rules import entries
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.listening import Listening
from tieline.services.mesh.report import Report
from tieline_proto import link_pb2
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Contact, JoinRequest, Newcomer
from tieline_relay import limits
from tieline_relay.errors import MeshError, Refused, Unreachable
from tieline_relay.keys import DeviceId, MeshId, PublicKeys
from tieline_relay.net.dial import Route
from tieline_relay.net.ssh import Tunnel
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing import codes, offers
from tieline_relay.pairing.invites import Invite
from tieline_relay.pairing.welcome import seal_welcome
from tieline_relay.records import Role, Rooms
from tieline_relay.revoking import plan_revocation


@dataclass
class Admitting:
    device: Device
    listening: Listening
    report: Report

    def invite(self, request: api.InviteRequest) -> api.Code:
        self.device.check_may_admit()
        host, (role, rooms, life) = host_name(request.host), self._terms(request)
        expires_at = time.time() + (durations.checked(request.valid) or limits.CODE_LIFE)
        contacts = self._contacts()
        first = not self.device.enrolment
        hub = self.device.admin().hub
        invite = Invite(codes.new_secret(), host, role, rooms, expires_at, life, request.reusable)
        self.device.tables.add_invite(invite)
        notices = self.report.founding() if first else []
        if not request.reusable and any(hub.view().current(twin.device) for twin in hub.view().named(host)):
            notices.append(f"A machine is named {host} already. If this one joins, both get a suffix.")
        code = codes.write_code(
            codes.Kind.INVITE, invite.secret, hub.keys.device, expires_at, contacts, hub.roster.mesh
        )
        addresses = [address for contact in contacts for address in contact.addresses]
        return api.Code(code=code, expires_at=entries.stamp(expires_at), addresses=addresses, notices=notices)

    def redeem(self, request: JoinRequest, now: float) -> bytes:
        """The sealed welcome of a newcomer. Its token is on disk first, together with the use of the code."""
        enrolment, tables = self.device.enrolled(), self.device.tables
        roster, view = enrolment.hub.roster, enrolment.hub.view()
        invite = tables.invite(request.code)
        if not invite or request.mesh != roster.mesh:
            raise TurnedAway(link_pb2.REASON_WRONG_CODE)
        if not view.current(enrolment.keys.device):
            raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
        keys = invite.judge(request, view, now)
        if keys.device in invite.admitted:
            if not (token := roster.records.get(view.members[keys.device].token.id)):
                raise TurnedAway(link_pb2.REASON_USED_CODE)
            return seal_welcome(roster, token, keys, invite.rooms, now)
        if roster.full:
            raise TurnedAway(link_pb2.REASON_ROSTER_FULL)
        token = roster.signer(enrolment.keys, now).token(
            *(keys, invite.host, invite.role, now),
            rooms=invite.rooms,
            expires_at=now + invite.token_life if invite.token_life else None,
            suffixed=invite.reusable,
        )
        try:
            with self.device.store.transaction():
                tables.add_admission(request.code, keys.device)
                tables.save_records(roster.mesh, [token], [])
        except Unavailable as error:  # Not a refusal, which a listener would keep as the final answer.
            raise Unreachable(str(error)) from error
        enrolment.hub.learn([token])
        return seal_welcome(roster, token, keys, invite.rooms, now)

    async def adopt(self, request: api.AdoptRequest) -> api.Paired:
        code = codes.read_code(codes.Kind.OFFER, request.code)
        self.device.check_may_admit()
        host, (role, rooms, life) = request.host and host_name(request.host), self._terms(request)
        if any(own.code == code for own in self.device.tables.identities()):
            raise Invalid("This machine made that offer. Run `tieline adopt` on the other one.")
        tunnel = Tunnel(request.ssh, request.remote_command, request.ssh_agent) if request.ssh else None
        routes: list[Route] = [tunnel] if tunnel else []
        routes += [
            way for at in code.contacts[:1] for way in codes.routes(at, self.device.settings().ca_file)
        ]
        first = not self.device.enrolment
        newcomer = DeviceId(code.device.hex())
        granted: list[str] = []

        def grant(keys: PublicKeys, told: Newcomer) -> tuple[MeshId, bytes]:
            """The token is in the roster before it is handed over, so whoever holds it can be revoked."""
            if told.relay and role is not Role.MEMBER:
                raise Invalid(f"That code is a relay's, which cannot be made {role}. Leave out the role.")
            name, given = host or host_name(told.host), Role.RELAY if told.relay else role
            hub, now = self.device.admin().hub, time.time()
            known = hub.view().current(newcomer)
            if known and (known.role, known.rooms) != (given, Rooms.named(hub.roster.mesh, rooms)):
                raise Conflict(f"{known.host} was adopted on other terms. Give the same, or revoke it first.")
            # The same offer again is a retry, and changes nothing.
            if not (token := known and hub.roster.records.get(known.token.id)):
                signer, ends = hub.roster.signer(hub.keys, now), now + life if life else None
                hub.publish([token := signer.token(keys, name, given, now, rooms=rooms, expires_at=ends)])
            granted.append(hub.view().members[newcomer].host)
            return hub.roster.mesh, seal_welcome(hub.roster, token, keys, rooms, now)

        try:
            records = await offers.adopt(code, routes, grant, self.device.mesh)
        except MeshError as error:
            if not granted:
                raise
            step = f"{granted[0]} may hold a token: run this again, or `tieline revoke {granted[0]}`."
            raise Unavailable(f"{str(error).partition('. ')[0].rstrip('.')}. {step}") from error
        enrolment = self.device.enrolled()
        if tunnel:
            self.device.tables.add_tunnel(newcomer, tunnel)
            enrolment.dialler.tunnels[newcomer] = tunnel
        enrolment.hub.learn(records)
        enrolment.dialler.review()
        notices = (self.report.founding() if first else []) + self._replace_relay(enrolment, newcomer)
        return await self.report.paired(enrolment, newcomer, notices)

    def _terms(self, request: api.InviteRequest | api.AdoptRequest) -> tuple[Role, tuple[str, ...], float]:
        typed = request.role.strip().lower() or Role.MEMBER
        if typed not in (Role.ADMIN, Role.MEMBER, Role.GUEST):
            raise Invalid(f"{typed[:20]!r} is not a role. Use admin, member or guest.")
        role, life = Role(typed), durations.checked(request.token_expires)
        if role is Role.GUEST and not request.rooms:
            raise Invalid("A guest sees only the rooms that you name. Add --room ROOM.")
        if role is not Role.GUEST and request.rooms:
            raise Invalid("Only a guest is limited to rooms. Add --guest, or leave out --room.")
        if role is Role.ADMIN and life:
            raise Invalid("An admin's token never expires. Leave out --admin or --token-expires.")
        return role, tuple(sorted(set(map(self.device.mailroom.rooms.open, request.rooms)))), life

    def _contacts(self) -> list[Contact]:
        """Who takes the newcomer's request: this machine, then relays, then others that are linked."""
        contacts = list(filter(None, [self.listening.contact()]))
        if enrolment := self.device.enrolment:
            links = enrolment.hub.links
            for member in sorted(
                enrolment.others(), key=lambda m: (m.role != Role.RELAY, m.device not in links)
            ):
                if member.listener and member.listener.addresses and member.role is not Role.GUEST:
                    contacts.append(codes.contact(member.listener.addresses, member.listener.certificate))
        if not contacts:
            raise Invalid(
                self.listening.fault
                or "The new machine would have nothing to dial. Run `tieline up --listen 0.0.0.0:7447` first,"
                " or adopt a relay."
            )
        return contacts[: limits.MAX_CODE_CONTACTS]

    def _replace_relay(self, enrolment: Enrolment, newcomer: DeviceId) -> list[str]:
        """A relay that lost its disk comes back as a new device. The old one would be dialled for ever."""
        hub, notices = enrolment.hub, []
        new = hub.view().members[newcomer]
        taken = set(new.listener.addresses if new.listener and new.role is Role.RELAY else ())
        for old in enrolment.others():
            silent = old.role is Role.RELAY and old.device != newcomer and old.device not in hub.links
            if silent and old.listener and taken.intersection(old.listener.addresses):
                try:
                    hub.publish([plan_revocation(hub.roster, hub.keys, old.device, [], time.time()).record])
                    notices.append("The relay that had this address before is revoked.")
                except Refused as refusal:
                    notices.append(f"The relay that had this address before is still listed. {refusal}")
        return notices
