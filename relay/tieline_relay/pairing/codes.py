"""The strings that people carry between machines: pairing codes and the recovery key."""

import base64
import binascii
import hmac
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum

from google.protobuf.message import DecodeError

from tieline_proto.link_pb2 import Code, Contact
from tieline_relay import limits
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceId, RootKey, digest, labelled
from tieline_relay.net.dial import Direct

_CHECK_BYTES = 4
_FORM = re.compile(r"(invite|offer|recovery)([0-9]+)x([a-z0-9]*)")


class Kind(StrEnum):
    INVITE = "invite"
    OFFER = "offer"
    RECOVERY = "recovery"


_USES = {
    Kind.INVITE: "an invite. Give it to `tieline join` on the new machine.",
    Kind.OFFER: "an offer. Give it to `tieline adopt` on an admin's machine.",
    Kind.RECOVERY: "a recovery key. Keep it for `tieline revoke --recovery-key`.",
}
_SOURCES = {
    Kind.INVITE: "a pairing code. Get one from `tieline invite HOST` on an admin's machine.",
    Kind.OFFER: "a pairing code. Get one from `tieline offer` or `tieline relay` on the other machine.",
    Kind.RECOVERY: "a recovery key. Give the file that holds what `tieline recovery-key` printed.",
}


def _write(kind: Kind, payload: bytes, version: int = limits.CODE_VERSION) -> str:
    """One word of letters and digits, so that a double click selects it and no shell needs it quoted."""
    checked = payload + digest(kind.encode() + payload)[:_CHECK_BYTES]
    return f"{kind}{version}x{base64.b32encode(checked).decode().rstrip('=').lower()}"


def _read(kind: Kind, text: str) -> bytes:
    match = _FORM.search(re.sub(r"[^a-z0-9]", "", text.lower()))
    if not match:
        raise Refused(f"That is not {_SOURCES[kind]}")
    if match[1] != kind:
        raise Refused(f"That is {_USES[Kind(match[1])]}")
    if match[2] not in map(str, range(1, limits.CODE_VERSION + 1)):
        raise Refused("That code comes from a newer tieline. Upgrade tieline on this machine.")
    with suppress(binascii.Error):
        checked = base64.b32decode(match[3] + "=" * (-len(match[3]) % 8), casefold=True)
        if _write(kind, checked[:-_CHECK_BYTES], int(match[2])) == match[0]:
            return checked[:-_CHECK_BYTES]
    raise Refused("The code is cut short or mistyped. Copy all of it again.")


def new_secret() -> bytes:
    return secrets.token_bytes(limits.CODE_SECRET_BYTES)


def code_id(secret: bytes) -> bytes:
    """Names a code to a machine that must not learn its secret."""
    return digest(labelled("code", "", secret))


def vouch(secret: bytes, purpose: str, mesh: str, data: bytes) -> bytes:
    return hmac.digest(secret, labelled(purpose, mesh, data), "sha256")


def contact(addresses: Iterable[str], certificate: bytes) -> Contact:
    pin = digest(certificate) if certificate else b""
    return Contact(pin=pin, addresses=list(addresses)[: limits.MAX_CODE_ADDRESSES])


def routes(listener: Contact, ca_file: str) -> list[Direct]:
    addresses = listener.addresses[: limits.MAX_CODE_ADDRESSES]
    return [Direct(address, pin=listener.pin, ca_file=ca_file) for address in addresses]


def write_code(
    kind: Kind, secret: bytes, device: DeviceId, expires_at: float, contacts: list[Contact], mesh: str = ""
) -> str:
    code = Code(
        secret=secret,
        device=bytes.fromhex(device),
        mesh=bytes.fromhex(mesh),
        expires=round(expires_at),
        contacts=contacts[: limits.MAX_CODE_CONTACTS],
    )
    return _write(kind, code.SerializeToString())


def read_code(kind: Kind, text: str) -> Code:
    try:
        return Code.FromString(_read(kind, text))
    except DecodeError as error:
        raise Refused(f"That is not {_SOURCES[kind]}") from error


def write_recovery_key(root: RootKey) -> str:
    return _write(Kind.RECOVERY, root.secret)


def read_recovery_key(text: str) -> RootKey:
    secret = _read(Kind.RECOVERY, text)
    if len(secret) != RootKey.SECRET_BYTES:
        raise Refused(f"That is not {_SOURCES[Kind.RECOVERY]}")
    return RootKey(secret)
