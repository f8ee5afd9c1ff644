"""What a newcomer is handed: its token and enough of the roster to dial. A link brings the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from tieline_proto.link_pb2 import Welcome
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceKeys, MeshId, PublicKeys, labelled
from tieline_relay.membership import Member
from tieline_relay.records import RecordId
from tieline_relay.roster import Roster


@dataclass(frozen=True)
class Admission:
    roster: Roster
    member: Member
    rooms: list[str]


def seal_welcome(
    roster: Roster, token: Record, newcomer: PublicKeys, rooms: Sequence[str], now: float
) -> bytes:
    """`token` need not be in the roster yet, but its signer's is."""
    view = roster.view(now)
    present = filter(None, map(view.current, view.members))
    listeners = {member.device for member in present if member.listener and member.listener.addresses}
    issuer = roster.facts.tokens[RecordId(Statement.FromString(token.body).authority)].device
    welcome = Welcome(records=[*roster.evidence({issuer, *listeners}), token], rooms=rooms)
    return newcomer.seal(labelled("welcome", roster.mesh, b""), welcome.SerializeToString())


def open_welcome(keys: DeviceKeys, mesh: MeshId, sealed: bytes, now: float) -> Admission:
    try:
        welcome = Welcome.FromString(keys.open(labelled("welcome", mesh, b""), sealed))
    except DecodeError as error:
        raise PeerFault("the welcome is malformed") from error
    roster = Roster(mesh, welcome.records)
    member = roster.view(now).members.get(keys.device)
    if not member:
        raise PeerFault("the welcome holds no token for this machine")
    if member.awaited:
        roster.merge([roster.signer(keys, now).listener(0, [], b"")])
        member = roster.view(now).members[keys.device]
    return Admission(roster, member, [room for room in welcome.rooms if room in member.rooms])
