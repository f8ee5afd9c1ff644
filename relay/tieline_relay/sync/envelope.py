"""Sealing, checking and opening parcels and cards."""

import hashlib
import secrets
from collections.abc import Iterable
from operator import gt

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from google.protobuf.message import DecodeError

from tieline_proto.lanes_pb2 import Card, Contents, Envelope, Header, Mark, Parcel, SealedContents
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, PublicKeys, labelled
from tieline_relay.limits import ENVELOPE_VERSION
from tieline_relay.sync import limits
from tieline_relay.sync.limits import LANES, MAX_NUMBER, TAG_BYTES, TRAIL_MARKS

_PURPOSE, _KEY_PURPOSE = "envelope", "envelope key"
_NONCE_BYTES = 12


def read_header(envelope: Envelope, mesh: MeshId) -> Header:
    """The header, well formed and within bounds. Its signature is not yet checked."""
    sizes = len(envelope.header), len(envelope.signature), envelope.ByteSize()
    if any(map(gt, sizes, (limits.HEADER_BYTES, limits.SIGNATURE_BYTES, limits.ENVELOPE_BYTES))):
        raise PeerFault("an envelope is too large")
    try:
        header = Header.FromString(envelope.header)
    except DecodeError as error:
        raise PeerFault("an envelope's header is malformed") from error
    if not 1 <= header.protocol <= ENVELOPE_VERSION or header.mesh != mesh:
        raise PeerFault("an envelope is of an unknown version or another mesh")
    if not (_sound_parcel(header.parcel) if header.HasField("parcel") else _sound_card(header.card)):
        raise PeerFault("an envelope's header is out of bounds")
    return header


def sound_marks(marks: Iterable[Mark]) -> bool:
    return all(mark.position < MAX_NUMBER and len(mark.tag) <= TAG_BYTES for mark in marks)


def _sound_parcel(parcel: Parcel) -> bool:
    return (
        parcel.lane in LANES
        and 0 < parcel.epoch < MAX_NUMBER
        and parcel.after.position < parcel.upto.position
        and sound_marks((parcel.after, parcel.upto))
    )


def _sound_card(card: Card) -> bool:
    return (
        0 < card.version < MAX_NUMBER
        and len(card.boot) <= TAG_BYTES
        and len(LANES) <= len(card.cursors) <= limits.MAX_CURSORS
        and all(cursor.lane == lane for lane, cursor in enumerate(card.cursors))
        and all(
            cursor.epoch < MAX_NUMBER and len(cursor.trail) <= TRAIL_MARKS and sound_marks(cursor.trail)
            for cursor in card.cursors
        )
    )


def as_proof(envelope: Envelope) -> Envelope:
    """Enough to show a sender what it once signed."""
    return Envelope(header=envelope.header, signature=envelope.signature)


class Sealer:
    """It keeps one key for each recipient, in memory only. Each envelope has that key, sealed, in it."""

    def __init__(self, keys: DeviceKeys, mesh: MeshId) -> None:
        self._keys = keys
        self._mesh = mesh
        # Each key, as it is sealed and ready for use
        self._ours: dict[DeviceId, tuple[bytes, AESGCM]] = {}
        self._theirs: dict[DeviceId, tuple[bytes, AESGCM]] = {}

    def seal(self, recipient: PublicKeys, header: Header, contents: Contents) -> Envelope:
        """`header` comes with its parcel or card, and the rest of it is filled in here."""
        header.protocol, header.mesh = ENVELOPE_VERSION, self._mesh
        header.sender, header.recipient = self._keys.device, recipient.device
        sealed = self._encrypt(recipient, header, contents.SerializeToString())
        header.digest = hashlib.sha256(sealed).digest()
        signed = header.SerializeToString()
        return Envelope(header=signed, signature=self._keys.sign(_PURPOSE, self._mesh, signed), sealed=sealed)

    def open(self, sender: PublicKeys, header: Header, envelope: Envelope) -> Contents:
        signed = sender.verify(_PURPOSE, self._mesh, envelope.header, envelope.signature)
        if not signed or hashlib.sha256(envelope.sealed).digest() != header.digest:
            raise PeerFault("an envelope is not as its sender signed it")
        try:
            return Contents.FromString(self._decrypt(sender, header, envelope.sealed))
        except DecodeError as error:
            raise PeerFault("an envelope's contents are malformed") from error

    def own(self, proof: Envelope) -> Header:
        """The header of an envelope that this device signed."""
        if not self._keys.public.verify(_PURPOSE, self._mesh, proof.header, proof.signature):
            raise PeerFault("a carrier's proof was not signed here")
        return read_header(proof, self._mesh)

    def _encrypt(self, recipient: PublicKeys, header: Header, plain: bytes) -> bytes:
        if recipient.device not in self._ours:
            key = AESGCM.generate_key(256)
            self._ours[recipient.device] = (
                recipient.seal(self._context(_KEY_PURPOSE, header), key),
                AESGCM(key),
            )
        sealed_key, cipher = self._ours[recipient.device]
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encrypted = cipher.encrypt(nonce, plain, self._context(_PURPOSE, header))
        return SealedContents(key=sealed_key, nonce=nonce, encrypted=encrypted).SerializeToString()

    def _decrypt(self, sender: PublicKeys, header: Header, sealed: bytes) -> bytes:
        if header.protocol == 1:
            return self._keys.open(self._context(_PURPOSE, header), sealed)
        parts = SealedContents.FromString(sealed)
        try:
            known = self._theirs.get(sender.device)
            if known is None or known[0] != parts.key:
                key = self._keys.open(self._context(_KEY_PURPOSE, header), parts.key)
                known = self._theirs[sender.device] = parts.key, AESGCM(key)
            return known[1].decrypt(parts.nonce, parts.encrypted, self._context(_PURPOSE, header))
        except (InvalidTag, ValueError) as error:
            raise PeerFault("an envelope's contents do not fit its key") from error

    def _context(self, purpose: str, header: Header) -> bytes:
        """Names the sender, so that no device can sign another's sealed bytes as its own."""
        return labelled(purpose, self._mesh, f"{header.sender}\0{header.recipient}".encode())
