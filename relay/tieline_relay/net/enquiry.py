"""Asking who now listens at an address, when it is not the device or the certificate in the roster.

A machine that slept while its only relay was replaced has no link over which to learn of the new one. The
answer is signed records, sealed to the asker, so the connection that brings it needs no trust.
"""

import time

from google.protobuf.message import DecodeError

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Enquiry, Frame
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, labelled
from tieline_relay.net.dial import Direct, dial
from tieline_relay.net.wire import TurnedAway
from tieline_relay.roster import Roster

_PURPOSE = "enquiry"


def enquiry(keys: DeviceKeys, mesh: MeshId) -> Enquiry:
    signature = keys.sign(_PURPOSE, mesh, keys.device.encode())
    return Enquiry(version=limits.LINK_VERSION, mesh=mesh, device=keys.device, signature=signature)


async def enquire(keys: DeviceKeys, roster: Roster, addresses: list[str], ca_file: str) -> list[Record]:
    """Records that nobody has checked yet."""
    mesh = roster.mesh
    routes = [
        Direct(at, ca_file=ca_file, trusting=trusting) for at in addresses for trusting in (True, False)
    ]
    async with dial(routes, Frame(enquiry=enquiry(keys, mesh)), "introduction") as (_, frame):
        try:
            told = link_pb2.Records.FromString(keys.open(labelled(_PURPOSE, mesh, b""), frame.introduction))
        except DecodeError as error:
            raise PeerFault("an introduction is malformed") from error
        return roster.sift(told.records)


def introduce(roster: Roster, me: DeviceId, asked: Enquiry) -> Frame:
    member = roster.view(time.time()).members.get(DeviceId(asked.device))
    if not member or not member.keys.verify(_PURPOSE, roster.mesh, asked.device.encode(), asked.signature):
        raise TurnedAway(link_pb2.REASON_STRANGER)
    # One that is out of the mesh learns that, and nothing else.
    about = {member.device, me} if roster.view(time.time()).current(member.device) else {member.device}
    told = link_pb2.Records(records=roster.evidence(about)).SerializeToString()
    return Frame(introduction=member.keys.seal(labelled(_PURPOSE, roster.mesh, b""), told))
