"""Joining with an invite: the newcomer's request, and the inviter's judgement of it.

The request proves the secret without showing it and is bound to the newcomer's keys, so a listener that
passes it on can neither use it nor change it.
"""

import hmac
import time
from dataclasses import dataclass

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Code, Frame, JoinRequest
from tieline_relay import limits
from tieline_relay.errors import MeshError, PeerFault, Unreachable
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, PublicKeys
from tieline_relay.membership import Membership, Standing
from tieline_relay.net.dial import dial
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.codes import code_id, routes, vouch
from tieline_relay.pairing.welcome import Admission, open_welcome
from tieline_relay.records import Role


@dataclass(frozen=True)
class Invite:
    secret: bytes
    host: str
    role: Role
    rooms: tuple[str, ...]
    expires_at: float
    token_life: float | None
    reusable: bool
    admitted: frozenset[DeviceId] = frozenset()

    def judge(self, request: JoinRequest, view: Membership, now: float) -> PublicKeys:
        """The keys to admit. A newcomer that missed its answer may ask again."""
        keys = PublicKeys.from_proto(request.keys)
        if not hmac.compare_digest(
            request.proof, vouch(self.secret, "join", request.mesh, keys.device.encode())
        ):
            raise TurnedAway(link_pb2.REASON_WRONG_CODE)
        if keys.device in self.admitted and view.current(keys.device):
            return keys
        if self.admitted and not self.reusable:
            raise TurnedAway(link_pb2.REASON_USED_CODE)
        if any(view.members[device].standing is Standing.REVOKED for device in self.admitted):
            raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
        if keys.device in view.members:
            raise TurnedAway(link_pb2.REASON_USED_CODE)
        # A request that reached a listener in time is good, however long its inviter slept.
        if now - min(request.held_ms / 1000, limits.JOIN_HOLD) >= self.expires_at:
            raise TurnedAway(link_pb2.REASON_EXPIRED_CODE)
        return keys


def request_for(code: Code, keys: DeviceKeys) -> JoinRequest:
    return JoinRequest(
        version=limits.LINK_VERSION,
        mesh=code.mesh.hex(),
        inviter=code.device.hex(),
        code=code_id(code.secret),
        keys=keys.public.to_proto(),
        proof=vouch(code.secret, "join", code.mesh.hex(), keys.device.encode()),
    )


async def join(code: Code, keys: DeviceKeys, ca_file: str = "") -> Admission | None:
    """Asks each listener in the code. None means that one holds the request for an inviter that is away."""
    opening = Frame(join=request_for(code, keys))
    failures: list[MeshError] = []
    held = False
    for listener in code.contacts[: limits.MAX_CODE_CONTACTS]:
        try:
            async with dial(routes(listener, ca_file), opening, "answer") as (_, frame):
                if frame.answer.HasField("welcome"):
                    return _admission(code, keys, frame.answer.welcome)
                held = True
        except MeshError as error:
            failures.append(error)
    refusals = [error for error in failures if not isinstance(error, Unreachable)]
    if refusals and not (held and all(map(passing, refusals))):
        raise refusals[0]
    if not held:
        raise Unreachable(
            f"Cannot reach {', '.join(map(str, failures))}. Check that it is up and its port open."
        )
    return None


def passing(error: MeshError) -> bool:
    """Whether asking again could give another answer."""
    return error.reason == link_pb2.REASON_BUSY if isinstance(error, TurnedAway) else True


def _admission(code: Code, keys: DeviceKeys, welcome: bytes) -> Admission:
    admission = open_welcome(keys, MeshId(code.mesh.hex()), welcome, time.time())
    issuer = admission.member.token.issuer
    if not issuer or issuer.device != code.device.hex():
        raise PeerFault("The token did not come from the machine that made the invite. Ask for a new invite.")
    return admission
