"""An admin's side of an adoption: dialling a machine or relay that has made an offer."""

from dataclasses import dataclass

from tieline.errors import Conflict, Invalid, Unavailable
from tieline.services.mesh.device import Device, host_name
from tieline.services.mesh.enrolment import Enrolment
from tieline.services.mesh.report import Report, founded
from tieline.services.mesh.terms import Terms
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Newcomer
from tieline_relay.errors import MeshError, Refused
from tieline_relay.keys import DeviceId, MeshId, PublicKeys
from tieline_relay.net.dial import Route
from tieline_relay.net.ssh import Tunnel
from tieline_relay.pairing import codes, offers
from tieline_relay.pairing.welcome import seal_welcome
from tieline_relay.records import Role, RoomTags
from tieline_relay.revoking import plan_revocation

_RELAY = "relay"


@dataclass
class Adopting:
    device: Device
    report: Report

    async def adopt(self, request: api.AdoptRequest) -> api.Paired:
        code = codes.read_code(codes.Kind.OFFER, request.code)
        self.device.check_may_admit()
        host = request.host and host_name(request.host)
        terms = Terms.asked(request, self.device.mailroom.rooms)
        if any(own.code == code for own in self.device.tables.identities()):
            raise Invalid("This machine made that offer. Run `tieline adopt` on the other one.")
        tunnel = Tunnel(request.ssh, request.remote_command, request.ssh_agent) if request.ssh else None
        routes: list[Route] = [tunnel] if tunnel else []
        for contact in code.contacts[:1]:
            routes += codes.routes(contact, self.device.ctx.settings.ca_file)
        notices = [] if self.device.enrolment else founded(self.device.own_name)
        newcomer = DeviceId(code.device.hex())
        granted = False

        def grant(keys: PublicKeys, told: Newcomer) -> tuple[MeshId, bytes]:
            nonlocal granted
            name = self._name(keys.device, told, host, over_ssh=bool(tunnel))
            if told.relay and terms.role is not Role.MEMBER:
                raise Invalid(
                    f"That code is a relay's, which cannot be made {terms.role}. Leave out the role."
                )
            welcome = self._admit(keys, name, terms._replace(role=Role.RELAY) if told.relay else terms)
            granted = True
            return welcome

        try:
            records = await offers.adopt(code, routes, grant, self.device.mesh)
        except MeshError as error:
            if not granted:
                raise
            name = self.device.enrolled().hub.view().members[newcomer].host
            raise Unavailable(
                f"The adoption broke off ({error}).",
                fix=f"{name} may hold a token: run this again, or `tieline revoke {name}`.",
            ) from error
        enrolment = self.device.enrolled()
        if tunnel:
            self.device.tables.add_tunnel(newcomer, tunnel)
            enrolment.dialler.tunnels[newcomer] = tunnel
        enrolment.hub.learn(records)
        enrolment.dialler.review()
        notices += self._replace_relay(enrolment, newcomer)
        return await self.report.paired(enrolment, newcomer, notices)

    def _name(self, newcomer: DeviceId, told: Newcomer, host: str, *, over_ssh: bool) -> str:
        """A code does not show what it admits, so only naming a machine lets in one that can read mail."""
        if told.relay:
            return host or _RELAY
        if over_ssh:
            return host or host_name(told.host)
        if self.device.enrolment and (known := self.device.enrolment.hub.view().current(newcomer)):
            return known.host
        if host in ("", _RELAY):
            raise Invalid(
                "That code is not a relay's, but a machine's, which would read your mail.",
                fix="If you mean to admit it, give it a name of its own with --host NAME.",
            )
        return host

    def _admit(self, keys: PublicKeys, name: str, terms: Terms) -> tuple[MeshId, bytes]:
        """The token is in the roster before it is handed over, so whoever holds it can be revoked."""
        hub, now = self.device.admin().hub, self.device.ctx.now()
        known = hub.view().current(keys.device)
        if known and (known.role, known.rooms) != (terms.role, RoomTags.named(hub.roster.mesh, terms.rooms)):
            raise Conflict(f"{known.host} was adopted on other terms. Give the same, or see `tieline role`.")
        # The same offer again is a retry, and changes nothing.
        if not (token := known and hub.roster.records.get(known.token.id)):
            signer = hub.roster.signer(hub.keys, now)
            ends = now + terms.token_life if terms.token_life else None
            token = signer.token(keys, name, terms.role, now, rooms=terms.rooms, expires_at=ends)
            hub.publish([token])
        return hub.roster.mesh, seal_welcome(hub.roster, token, keys, terms.rooms, now)

    def _replace_relay(self, enrolment: Enrolment, newcomer: DeviceId) -> list[str]:
        """A relay that lost its disk comes back as a new device. The old one would be dialled for ever."""
        hub, notices = enrolment.hub, []
        new = hub.view().members[newcomer]
        taken = set(new.listener.addresses if new.listener and new.role is Role.RELAY else ())
        for old in enrolment.others():
            silent = old.role is Role.RELAY and old.device != newcomer and old.device not in hub.links
            if silent and old.listener and taken.intersection(old.listener.addresses):
                try:
                    hub.publish(
                        [plan_revocation(hub.roster, hub.keys, old.device, [], self.device.ctx.now()).record]
                    )
                    notices.append("The relay that had this address before is revoked.")
                except Refused as refusal:
                    notices.append(f"The relay that had this address before is still listed. {refusal}")
        return notices
