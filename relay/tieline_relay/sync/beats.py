"""A beat says that a card still stands, in a fortieth of its bytes.

Each card has a secret in its sealed part, and a beat is a date authenticated with it. So only the card's
writer can make one, and a carrier that keeps a card back cannot pass an older one off as current.
"""

import hmac

from tieline_proto.lanes_pb2 import Beat
from tieline_relay.keys import DeviceId
from tieline_relay.sync.limits import MAX_NUMBER, TAG_BYTES


def make(recipient: DeviceId, version: int, secret: bytes, at: float) -> Beat:
    seconds = int(min(max(at, 0), MAX_NUMBER))
    return Beat(device=bytes.fromhex(recipient), version=version, at=seconds, proof=_proof(secret, seconds))


def device_of(beat: Beat) -> DeviceId:
    return DeviceId(beat.device.hex())


def is_true(beat: Beat, secret: bytes) -> bool:
    return bool(secret) and hmac.compare_digest(beat.proof, _proof(secret, beat.at))


def _proof(secret: bytes, at: int) -> bytes:
    return hmac.digest(secret, at.to_bytes(8), "sha256")[:TAG_BYTES]
