"""A newcomer's side of an adoption: making an offer, and answering the admin that takes it."""

from dataclasses import dataclass

from tieline import durations
from tieline.errors import Conflict, Invalid
from tieline.rules import entries
from tieline.services.mesh.device import Device
from tieline.services.mesh.listening import Listening
from tieline.store.roster import Identity
from tieline_proto import link_pb2
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Newcomer
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceKeys
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing import codes
from tieline_relay.pairing.offers import Offer
from tieline_relay.pairing.welcome import Admission
from tieline_relay.records import Role


def offer(device: Device, listening: Listening, request: api.OfferRequest) -> api.Code:
    device.check_free()
    contacts = [] if request.tunnel else list(filter(None, [listening.contact()]))
    if not contacts and not request.tunnel:
        raise Invalid(
            listening.fault
            or "An admin would have nothing to dial. Run `tieline up --listen 0.0.0.0:7447` first."
        )
    keys = DeviceKeys.generate()
    expires_at = device.ctx.now() + (durations.checked(request.valid) or limits.CODE_LIFE)
    code = codes.write_code(codes.Kind.OFFER, codes.new_secret(), keys.device, expires_at, contacts)
    device.tables.save_identity("offer", Identity(keys, None, codes.read_code(codes.Kind.OFFER, code)))
    return api.Code(
        code=code,
        expires_at=entries.stamp(expires_at),
        addresses=[address for contact in contacts for address in contact.addresses],
        host=device.own_name if device.ctx.settings.host else None,
        notices=[f"This machine will be called what the admin gives as --host, such as {device.own_name}."],
    )


@dataclass
class Adoptee:
    """Implements `Offers`, for the listener."""

    device: Device

    def now(self) -> float:
        return self.device.ctx.now()

    def offered(self, code: bytes) -> tuple[Offer, DeviceKeys, Newcomer] | None:
        """A member keeps the offer that admitted it, so that its admin can ask again."""
        for identity in self.device.tables.identities():
            keys, made = identity.keys, identity.code
            if made.device.hex() == keys.device and codes.code_id(made.secret) == code:
                newcomer = Newcomer(keys=keys.public.to_proto(), host=self.device.own_name)
                return Offer(made.secret, made.expires, identity.mesh), keys, newcomer
        return None

    def adopted(self, offer: Offer, admission: Admission) -> list[Record]:
        if admission.member.role is Role.RELAY:
            raise PeerFault("a node was given the role of a relay")
        if not offer.taken_by and (identity := self.device.tables.identity("offer")):
            try:
                self.device.enter(identity.keys, admission.roster, admission.rooms, identity.code)
            except Conflict as error:
                raise TurnedAway(link_pb2.REASON_USED_CODE) from error
        enrolment = self.device.enrolled()
        enrolment.hub.learn(list(admission.roster.records.values()))
        return enrolment.hub.roster.evidence([enrolment.keys.device])
