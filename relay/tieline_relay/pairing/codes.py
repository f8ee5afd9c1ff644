"""The strings that people carry between machines: pairing codes, jobs' secrets and the recovery key."""

import base64
import hmac
import re
import secrets
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice

from google.protobuf.message import DecodeError

from tieline_proto.link_pb2 import Code, Contact, Target
from tieline_relay import limits
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceId, RootKey, digest, labelled
from tieline_relay.net.dial import Direct
from tieline_relay.records import are_addresses

_CHECK_BYTES = 4
_START = re.compile(r"(invite|offer|recovery|job)([0-9]+)x")
_MOST_STARTS = 16  # tried in one pasted text


class Kind(StrEnum):
    INVITE = "invite"
    OFFER = "offer"
    RECOVERY = "recovery"
    JOB = "job"


_USES = {
    Kind.INVITE: "an invite. Give it to `tieline join` on the new machine.",
    Kind.OFFER: "an offer. Give it to `tieline adopt` on an admin's machine.",
    Kind.RECOVERY: "a recovery key. Keep it for `tieline revoke --recovery-key`.",
    Kind.JOB: "a job's secret. Give it to the job as TIELINE_JOB, and run `tieline send` or `ask` there.",
}
_SOURCES = {
    Kind.INVITE: "a pairing code. Get one from `tieline invite HOST` on an admin's machine.",
    Kind.OFFER: "a pairing code. Get one from `tieline offer` or `tieline relay` on the other machine.",
    Kind.RECOVERY: "a recovery key. Give the file that holds what `tieline recovery-key` printed.",
    Kind.JOB: "a job's secret. Get one from `tieline invite NAME --job PROJECT` on an admin's machine.",
}


def _write(kind: Kind, payload: bytes, version: int = limits.CODE_VERSION) -> str:
    """One word of letters and digits, so that a double click selects it and no shell needs it quoted."""
    checked = payload + digest(kind.encode() + payload)[:_CHECK_BYTES]
    return f"{kind}{version}x{base64.b32encode(checked).decode().rstrip('=').lower()}"


def _read(kind: Kind, text: str) -> bytes:
    """It may be wrapped or quoted, and have other words around it. Its check bytes say where it ends."""
    letters = re.sub(r"[^a-z0-9]", "", text.lower())
    starts = list(islice(_START.finditer(letters), _MOST_STARTS))
    ours = [start for start in starts if start[1] == kind]
    known = [start for start in ours if start[2] in map(str, range(1, limits.CODE_VERSION + 1))]
    payloads = {payload for start in known for payload in _payloads(kind, start)}
    if len(payloads) == 1:
        return payloads.pop()
    if payloads:
        raise Refused("That text holds several codes. Give only the one that is meant for this machine.")
    if known:
        raise Refused("The code is cut short or mistyped. Copy all of it again.")
    if ours:
        raise Refused("That code comes from a newer tieline. Upgrade tieline on this machine.")
    raise Refused(f"That is {_USES[Kind(starts[0][1])]}" if starts else f"That is not {_SOURCES[kind]}")


def _payloads(kind: Kind, start: re.Match[str]) -> Iterator[bytes]:
    following = start.string[start.end() : start.end() + limits.MAX_CODE_LETTERS]
    digits = re.split("[0189]", following, maxsplit=1)[0]
    decoded = base64.b32decode(digits + "a" * (-len(digits) % 8), casefold=True)
    for end in range(len(decoded)):
        payload, check = decoded[:end], decoded[end : end + _CHECK_BYTES]
        checks = check == digest(kind.encode() + payload)[:_CHECK_BYTES]
        if checks and start.string.startswith(_write(kind, payload, int(start[2])), start.start()):
            yield payload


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
    kind: Kind,
    secret: bytes,
    device: DeviceId,
    expires_at: float,
    contacts: list[Contact],
    mesh: str = "",
    targets: Iterable[Target] = (),
) -> str:
    code = Code(
        secret=secret,
        device=bytes.fromhex(device),
        mesh=bytes.fromhex(mesh),
        expires=round(expires_at),
        contacts=contacts[: limits.MAX_CODE_CONTACTS],
        targets=targets,
    )
    return _write(kind, code.SerializeToString())


def read_code(kind: Kind, text: str) -> Code:
    try:
        code = Code.FromString(_read(kind, text))
    except DecodeError as error:
        raise Refused(f"That is not {_SOURCES[kind]}") from error
    if not code.secret or not all(are_addresses(listener.addresses) for listener in code.contacts):
        raise Refused(f"That is not {_SOURCES[kind]}")
    return code


def write_recovery_key(root: RootKey) -> str:
    return _write(Kind.RECOVERY, root.secret)


def read_recovery_key(text: str) -> RootKey:
    secret = _read(Kind.RECOVERY, text)
    if len(secret) != RootKey.SECRET_BYTES:
        raise Refused(f"That is not {_SOURCES[Kind.RECOVERY]}")
    return RootKey(secret)
