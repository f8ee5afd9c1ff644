"""Adoption: the newcomer listens and shows a code, and an admin dials it."""

import asyncio
import hmac
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Adoption, Code, Frame, Meet, Newcomer
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.errors import PeerFault, Unreachable
from tieline_relay.keys import DeviceKeys, MeshId, PublicKeys
from tieline_relay.net.dial import Route, dial
from tieline_relay.net.wire import TurnedAway, Wire, check_version
from tieline_relay.pairing.codes import code_id, vouch
from tieline_relay.pairing.welcome import Admission, open_welcome


@dataclass(frozen=True)
class Offer:
    secret: bytes
    expires_at: float
    taken_by: MeshId | None = None


class Offers(Protocol):
    """The newcomer's side."""

    def now(self) -> float: ...

    def offered(self, code: bytes) -> tuple[Offer, DeviceKeys, Newcomer] | None: ...

    def adopted(self, offer: Offer, admission: Admission) -> list[Record]:
        """Enters the mesh for good, and returns the records that say where this device listens."""


async def be_adopted(wire: Wire, meet: Meet, offers: Offers) -> None:
    check_version(meet.version)
    _, _, newcomer = _standing(offers, meet.code, meet.mesh)
    await wire.write(Frame(newcomer=newcomer))
    adoption = (await wire.expect("adoption")).adoption
    offer, keys, _ = _standing(offers, meet.code, adoption.mesh)  # another admin may have been quicker
    if not hmac.compare_digest(adoption.proof, vouch(offer.secret, "adopt", adoption.mesh, adoption.welcome)):
        raise TurnedAway(link_pb2.REASON_WRONG_CODE)
    admission = open_welcome(keys, MeshId(adoption.mesh), adoption.welcome, offers.now())
    await wire.write(Frame(records=link_pb2.Records(records=offers.adopted(offer, admission))))


def _standing(offers: Offers, code: bytes, mesh: str) -> tuple[Offer, DeviceKeys, Newcomer]:
    found = offers.offered(code)
    if not found:
        raise TurnedAway(link_pb2.REASON_WRONG_CODE)
    # The mesh that took the offer may ask again, as it may have missed the answer.
    if found[0].taken_by not in (None, mesh):
        raise TurnedAway(link_pb2.REASON_USED_CODE)
    if offers.now() >= found[0].expires_at:
        raise TurnedAway(link_pb2.REASON_USED_CODE if found[0].taken_by else link_pb2.REASON_EXPIRED_CODE)
    return found


async def adopt(
    code: Code,
    routes: Sequence[Route],
    grant: Callable[[PublicKeys, Newcomer], tuple[MeshId, bytes]],
    mesh: MeshId | None = None,
) -> list[Record]:
    """The admin's side. `grant` returns a sealed welcome. Returns what the newcomer says of its listener."""
    opening = Frame(meet=Meet(version=limits.LINK_VERSION, code=code_id(code.secret), mesh=mesh or ""))
    try:
        async with dial(routes, opening, "newcomer") as (wire, frame), asyncio.timeout(limits.DIAL_TIME):
            keys = PublicKeys.from_proto(frame.newcomer.keys)
            if keys.device != code.device.hex():
                raise PeerFault(f"{wire.where} is not the machine that made this code. Ask for a new one.")
            mesh, welcome = grant(keys, frame.newcomer)
            proof = vouch(code.secret, "adopt", mesh, welcome)
            await wire.write(Frame(adoption=Adoption(mesh=mesh, welcome=welcome, proof=proof)))
            return list((await wire.expect("records")).records.records)
    except (Unreachable, TimeoutError) as error:
        where = str(error) or "it any more"
        raise Unreachable(
            f"Cannot reach {where}. Check that it is up and can be reached from here."
        ) from error
