"""A slip: one request of a job, sealed to the machine that it is for, and its answer.

The slip holds a key of its own for the answer. So a listener can neither read nor forge one, and neither can
another job that has the same secret.
"""

import hashlib
import secrets
from collections.abc import Iterable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Slip
from tieline_relay.errors import PeerFault
from tieline_relay.jobs import limits
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, PublicKeys, digest, labelled
from tieline_relay.limits import LINK_VERSION
from tieline_relay.membership import Member, Standing
from tieline_relay.net.wire import TurnedAway
from tieline_relay.roster import Roster

_PURPOSE = "slip"
_KEY_BYTES, _NONCE_BYTES = 32, 12


def keys_of(secret: bytes) -> DeviceKeys:
    return DeviceKeys(hashlib.shake_256(labelled("job", "", secret)).digest(DeviceKeys.SECRET_BYTES))


def scope(machine: str, project: str = "") -> str:
    """What a job's token lists, as a hash, for each machine and each project that it may write to."""
    return f"{project}@{machine}"


def scopes(targets: Iterable[link_pb2.Target]) -> set[str]:
    return {scope(one.machine.hex(), project) for one in targets for project in ("", one.project)}


def slip_id(slip: Slip) -> bytes:
    return digest(slip.job.encode() + slip.signature)


def enquiry(keys: DeviceKeys, mesh: MeshId, machine: DeviceId) -> Slip:
    """A slip with nothing in it asks for the machine's public keys."""
    return _signed(keys, mesh, machine, b"")


def write(keys: DeviceKeys, mesh: MeshId, machine: PublicKeys, request: bytes) -> tuple[Slip, bytes]:
    """The slip, and the key that opens its answer."""
    key = secrets.token_bytes(_KEY_BYTES)
    sealed = machine.seal(labelled(_PURPOSE, mesh, keys.device.encode()), key + request)
    return _signed(keys, mesh, machine.device, sealed), key


def judge(roster: Roster, slip: Slip, now: float) -> Member:
    """The job behind a slip. One that reached a listener in time is good, however long its machine slept."""
    view = roster.view(now)
    job = view.jobs.get(DeviceId(slip.job))
    signed = slip.machine.encode() + b"\0" + slip.sealed
    if not job or not job.keys.verify(_PURPOSE, roster.mesh, signed, slip.signature):
        raise TurnedAway(link_pb2.REASON_STRANGER)
    if view.needs_upgrade:
        raise TurnedAway(link_pb2.REASON_UPGRADE)
    if job.standing not in (Standing.MEMBER, Standing.EXPIRED):
        raise TurnedAway(link_pb2.REASON_CLOSED_CODE)
    if job.token.expired(now - min(slip.held_ms / 1000, limits.HOLD)):
        raise TurnedAway(link_pb2.REASON_EXPIRED_CODE)
    if scope(slip.machine) not in job.rooms or not view.current(DeviceId(slip.machine)):
        raise TurnedAway(link_pb2.REASON_NOT_A_MEMBER)
    return job


def read(keys: DeviceKeys, slip: Slip) -> tuple[bytes, bytes]:
    """The request, and the key for its answer."""
    plain = keys.open(labelled(_PURPOSE, slip.mesh, slip.job.encode()), slip.sealed)
    if len(plain) < _KEY_BYTES:
        raise PeerFault("a slip has no key")
    return plain[_KEY_BYTES:], plain[:_KEY_BYTES]


def seal_answer(key: bytes, answer: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, answer, None)


def open_answer(key: bytes, sealed: bytes) -> bytes:
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError) as error:
        raise PeerFault("its answer is not from the machine that was asked") from error


def _signed(keys: DeviceKeys, mesh: MeshId, machine: DeviceId, sealed: bytes) -> Slip:
    signature = keys.sign(_PURPOSE, mesh, machine.encode() + b"\0" + sealed)
    return Slip(
        version=LINK_VERSION,
        mesh=mesh,
        job=keys.device,
        machine=machine,
        sealed=sealed,
        signature=signature,
    )
