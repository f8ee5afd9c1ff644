"""Joining with an invite: the newcomer's request, and the inviter's judgement of it.

The request proves the secret without showing it and is bound to the newcomer's keys, so a listener that
passes it on can neither use it nor change it.
"""

import asyncio
import hmac
from dataclasses import dataclass

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Code, Contact, Frame, JoinRequest
from tieline_relay import limits
from tieline_relay.errors import MeshError, PeerFault, Unreachable
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, PublicKeys
from tieline_relay.membership import Membership, Standing
from tieline_relay.net.dial import dial
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.codes import code_id, routes, vouch
from tieline_relay.pairing.welcome import Admission, open_welcome
from tieline_relay.records import Role

_MAY_ASK_AGAIN = Standing.MEMBER, Standing.LAPSED


@dataclass(frozen=True)
class Invite:
    secret: bytes  # empty once it is cancelled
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
        if not self.secret:
            raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
        if not hmac.compare_digest(
            request.proof, vouch(self.secret, "join", request.mesh, keys.device.encode())
        ):
            raise TurnedAway(link_pb2.REASON_WRONG_CODE)
        if keys.device in self.admitted and view.members[keys.device].standing in _MAY_ASK_AGAIN:
            return keys
        if self.admitted and not self.reusable:
            raise TurnedAway(link_pb2.REASON_USED_CODE)
        if request.withdrawn or self._is_closed(view):
            raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
        if keys.device in view.members:
            raise TurnedAway(link_pb2.REASON_USED_CODE)
        # A request that reached a listener in time is good, however long its inviter slept.
        if now - min(request.held_ms / 1000, limits.JOIN_HOLD) >= self.expires_at:
            raise TurnedAway(link_pb2.REASON_EXPIRED_CODE)
        return keys

    def is_open(self, view: Membership, now: float) -> bool:
        """Whether a new machine that asked now would be admitted."""
        spent = bool(self.admitted) and not self.reusable
        return bool(self.secret) and now < self.expires_at and not spent and not self._is_closed(view)

    def _is_closed(self, view: Membership) -> bool:
        """Whoever took a machine that came by this invite may have the code too."""
        return any(view.members[device].standing is Standing.REVOKED for device in self.admitted)


@dataclass(frozen=True)
class Withdrawal:
    heard: bool  # by every listener
    admission: Admission | None = None  # The inviter was quicker, so the newcomer has a mesh to leave.


def redacted(code: Code, keys: DeviceKeys) -> Code:
    """The code as a newcomer stores it: enough to ask with these keys, and of no use with any others."""
    if not code.secret:
        return code
    return Code(
        id=code_id(code.secret),
        proof=vouch(code.secret, "join", code.mesh.hex(), keys.device.encode()),
        device=code.device,
        mesh=code.mesh,
        expires=code.expires,
        contacts=code.contacts,
    )


def request_for(code: Code, keys: DeviceKeys, *, withdrawn: bool = False) -> JoinRequest:
    code = redacted(code, keys)
    return JoinRequest(
        version=limits.LINK_VERSION,
        mesh=code.mesh.hex(),
        inviter=code.device.hex(),
        code=code.id,
        keys=keys.public.to_proto(),
        proof=code.proof,
        withdrawn=withdrawn,
    )


async def join(code: Code, keys: DeviceKeys, now: float, ca_file: str = "") -> Admission | None:
    """Asks each listener in the code. None means that one holds the request for an inviter that is away."""
    opening = Frame(join=request_for(code, keys))
    failures: list[MeshError] = []
    held = False
    for listener in code.contacts[: limits.MAX_CODE_CONTACTS]:
        try:
            async with dial(routes(listener, ca_file), opening, "answer") as (_, frame):
                if frame.answer.HasField("welcome"):
                    return _admission(code, keys, frame.answer.welcome, now)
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


async def withdraw(code: Code, keys: DeviceKeys, now: float, ca_file: str = "") -> Withdrawal:
    """Takes a request back from each listener in the code."""
    opening = Frame(join=request_for(code, keys, withdrawn=True))

    async def tell(listener: Contact) -> Withdrawal:
        try:
            async with dial(routes(listener, ca_file), opening, "answer") as (_, frame):
                return Withdrawal(True, _admission(code, keys, frame.answer.welcome, now))
        except MeshError as error:
            return Withdrawal(not passing(error))

    answers = await asyncio.gather(*map(tell, code.contacts[: limits.MAX_CODE_CONTACTS]))
    admissions = [answer.admission for answer in answers if answer.admission]
    return Withdrawal(all(answer.heard for answer in answers), next(iter(admissions), None))


def passing(error: MeshError) -> bool:
    """Whether asking again could give another answer."""
    mendable = link_pb2.REASON_BUSY, link_pb2.REASON_VERSION
    return error.reason in mendable if isinstance(error, TurnedAway) else True


def _admission(code: Code, keys: DeviceKeys, welcome: bytes, now: float) -> Admission:
    admission = open_welcome(keys, MeshId(code.mesh.hex()), welcome, now)
    issuer = admission.member.token.issuer
    if not issuer or issuer.device != code.device.hex():
        raise PeerFault("The token did not come from the machine that made the invite. Ask for a new invite.")
    return admission
