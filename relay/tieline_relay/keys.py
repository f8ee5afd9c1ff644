"""A device's keys, the mesh's root key, and the ids made from them."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import NewType, Self

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from tieline_proto import mesh_pb2
from tieline_relay.errors import PeerFault

DeviceId = NewType("DeviceId", str)
MeshId = NewType("MeshId", str)

_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_MLKEM_PUBLIC_BYTES = 1184


def labelled(purpose: str, mesh: str, data: bytes) -> bytes:
    """What is really signed or hashed, so that bytes made for one purpose or mesh serve no other."""
    return f"tieline\0{purpose}\0{mesh}\0".encode() + data


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def mesh_of(root_key: bytes) -> MeshId:
    return MeshId(digest(labelled("mesh", "", root_key)).hex())


def fingerprint(device: DeviceId) -> str:
    """A device's id as people compare it."""
    return "-".join(device[at : at + 4] for at in range(0, 20, 4))


def verify(key: bytes, purpose: str, mesh: MeshId, data: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, labelled(purpose, mesh, data))
    except (InvalidSignature, ValueError):
        return False
    return True


@dataclass(frozen=True, repr=False)
class PublicKeys:
    signing: bytes
    sealing: bytes

    @classmethod
    def from_proto(cls, message: mesh_pb2.PublicKeys) -> Self:
        keys = cls(message.signing, message.sealing)
        try:
            Ed25519PublicKey.from_public_bytes(keys.signing)
            _ = keys._sealer
        except ValueError as error:
            raise PeerFault("a device's public keys are malformed") from error
        return keys

    def to_proto(self) -> mesh_pb2.PublicKeys:
        return mesh_pb2.PublicKeys(signing=self.signing, sealing=self.sealing)

    @cached_property
    def device(self) -> DeviceId:
        """The id covers both keys, so no token can pair a device's name with another sealing key."""
        return DeviceId(digest(labelled("device", "", self.signing + self.sealing)).hex())

    @cached_property
    def _sealer(self) -> hpke.MLKEM768X25519PublicKey:
        return hpke.MLKEM768X25519PublicKey(
            MLKEM768PublicKey.from_public_bytes(self.sealing[:_MLKEM_PUBLIC_BYTES]),
            X25519PublicKey.from_public_bytes(self.sealing[_MLKEM_PUBLIC_BYTES:]),
        )

    def verify(self, purpose: str, mesh: MeshId, data: bytes, signature: bytes) -> bool:
        return verify(self.signing, purpose, mesh, data, signature)

    def seal(self, info: bytes, plain: bytes) -> bytes:
        """Only this device can open the result. It says nothing of who sealed it: sign it too."""
        return _SUITE.encrypt(plain, self._sealer, info)


class DeviceKeys:
    """A device's private keys, all derived from `secret`."""

    SECRET_BYTES = 128

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._signer = Ed25519PrivateKey.from_private_bytes(secret[:32])
        lattice = MLKEM768PrivateKey.from_seed_bytes(secret[32:96])
        curve = X25519PrivateKey.from_private_bytes(secret[96:])
        self._opener = hpke.MLKEM768X25519PrivateKey(lattice, curve)
        self.public = PublicKeys(
            self._signer.public_key().public_bytes_raw(),
            lattice.public_key().public_bytes_raw() + curve.public_key().public_bytes_raw(),
        )
        self.device = self.public.device

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(cls.SECRET_BYTES))

    def sign(self, purpose: str, mesh: MeshId, data: bytes) -> bytes:
        return self._signer.sign(labelled(purpose, mesh, data))

    def open(self, info: bytes, sealed: bytes) -> bytes:
        try:
            return _SUITE.decrypt(sealed, self._opener, info)
        except (InvalidTag, ValueError) as error:
            raise PeerFault("the bytes were not sealed to this device") from error


class RootKey:
    """The key above every token of a mesh, which users know as the recovery key."""

    SECRET_BYTES = 32

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._signer = Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._signer.public_key().public_bytes_raw()
        self.mesh = mesh_of(self.public)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(cls.SECRET_BYTES))

    def sign(self, purpose: str, mesh: MeshId, data: bytes) -> bytes:
        return self._signer.sign(labelled(purpose, mesh, data))
