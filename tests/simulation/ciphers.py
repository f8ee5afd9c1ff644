"""Cheap stand-ins for sealing and signing envelopes. They bind the same bytes and hide nothing."""

import hashlib
from contextlib import contextmanager
from functools import lru_cache
from unittest.mock import patch

from tieline_relay import roster
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceKeys, PublicKeys

_real_sign = DeviceKeys.sign
_verify_record = lru_cache(1_000)(roster.verify)


def _stamp(keys, *parts):
    return hashlib.sha256(keys.signing + b"".join(parts)).digest()


def _sign(self, purpose, mesh, data):
    return _stamp(self.public, data) if purpose == "envelope" else _real_sign(self, purpose, mesh, data)


def _verify(self, purpose, mesh, data, signature):
    return signature == _stamp(self, data)


def _seal(self, info, plain):
    return _stamp(self, info) + plain


def _open(self, info, sealed):
    if sealed[:32] != _stamp(self.public, info):
        raise PeerFault("the bytes were not sealed to this device")
    return sealed[32:]


@contextmanager
def stand_ins():
    with (
        patch.multiple(DeviceKeys, sign=_sign, open=_open),
        patch.multiple(PublicKeys, verify=_verify, seal=_seal),
        patch.object(roster, "verify", _verify_record),
    ):
        yield
