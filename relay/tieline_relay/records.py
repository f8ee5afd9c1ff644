"""The roster's records: what each says, and how one is signed."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NewType, Self

from tieline_proto import mesh_pb2
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, PublicKeys, RootKey, digest, labelled
from tieline_relay.limits import MAX_ADDRESSES, MAX_HOST, RECORD_VERSION

RecordId = NewType("RecordId", bytes)

PURPOSE = "record"
_ADDRESS = re.compile(r"[a-z0-9._:\[\]-]{1,261}")


class Role(StrEnum):
    """From the most trusted to the least."""

    ADMIN = "admin"
    MEMBER = "member"
    GUEST = "guest"
    RELAY = "relay"
    JOB = "job"


WIRE_ROLES = {
    Role.ADMIN: mesh_pb2.ROLE_ADMIN,
    Role.MEMBER: mesh_pb2.ROLE_MEMBER,
    Role.GUEST: mesh_pb2.ROLE_GUEST,
    Role.RELAY: mesh_pb2.ROLE_RELAY,
    Role.JOB: mesh_pb2.ROLE_JOB,
}
ROLES = {number: role for role, number in WIRE_ROLES.items()}


def is_host(name: str) -> bool:
    """Letters, digits and `._-` only, so a host name is safe wherever it is shown."""
    plain = all(char in "._-" or unicodedata.category(char)[0] in "LNM" for char in name)
    return plain and 0 < len(name) <= MAX_HOST and name == name.casefold()


def are_addresses(addresses: Sequence[str]) -> bool:
    """A few, each one word of the characters in `host:port`, so they are safe wherever they are shown."""
    return len(addresses) <= MAX_ADDRESSES and all(map(_ADDRESS.fullmatch, addresses))


def record_id(record: Record) -> RecordId:
    return RecordId(digest(record.body))


@dataclass(frozen=True)
class RoomTags:
    """A guest's rooms. Relays hold the roster too, so it has their hashes: ask `name in rooms`."""

    mesh: MeshId
    tags: frozenset[bytes]

    @classmethod
    def named(cls, mesh: MeshId, names: Iterable[str]) -> Self:
        return cls(mesh, frozenset(digest(labelled("room", mesh, name.encode())) for name in names))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.named(self.mesh, [name]).tags <= self.tags


@dataclass(frozen=True)
class Token:
    """A token whose signature has been checked. `issuer` is None if the root signed it."""

    id: RecordId
    issuer: "Token | None"
    keys: PublicKeys
    host: str
    suffixed: bool
    role: Role
    rooms: RoomTags
    admitted_at: float
    expires_at: float | None
    lapses_at: float | None = None

    @classmethod
    def read(cls, mesh: MeshId, name: RecordId, issuer: "Token | None", token: mesh_pb2.Token) -> Self:
        if not is_host(token.host):
            raise PeerFault("a token has a malformed host name")
        role = ROLES[token.role]
        return cls(
            name,
            issuer,
            PublicKeys.from_proto(token.keys),
            token.host,
            token.suffixed,
            role,
            RoomTags(mesh, frozenset(token.room_tags)),
            token.admitted_ms / 1000,
            token.expires_ms / 1000 if token.expires_ms and role is not Role.ADMIN else None,
            token.lapses_ms / 1000 or None,
        )

    @property
    def device(self) -> DeviceId:
        return self.keys.device

    def above(self) -> list["Token"]:
        """Its issuer's token, that one's issuer's, and so on up to the root."""
        return [self.issuer, *self.issuer.above()] if self.issuer else []

    def expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at


@dataclass(frozen=True)
class Naming:
    """A naming whose signature has been checked."""

    id: RecordId
    signer: Token
    host: str
    version: int


@dataclass(frozen=True)
class Signer:
    """Makes records: with the root key, or with a device's key and the id of that device's token."""

    mesh: MeshId
    key: DeviceKeys | RootKey
    authority: RecordId | None = None

    def token(
        self,
        keys: PublicKeys,
        host: str,
        role: Role,
        now: float,
        *,
        rooms: Iterable[str] = (),
        expires_at: float | None = None,
        lapses_at: float | None = None,
        suffixed: bool = False,
    ) -> Record:
        scope = RoomTags.named(self.mesh, rooms)
        terms = Token(RecordId(b""), None, keys, host, suffixed, role, scope, now, expires_at, lapses_at)
        return self.reissue(terms)

    def reissue(self, token: Token) -> Record:
        """The same grant, under this signer."""
        grant = mesh_pb2.Token(
            keys=token.keys.to_proto(),
            host=token.host,
            suffixed=token.suffixed,
            role=WIRE_ROLES[token.role],
            room_tags=sorted(token.rooms.tags),
            admitted_ms=round(token.admitted_at * 1000),
            expires_ms=round((token.expires_at or 0) * 1000),
            lapses_ms=round((token.lapses_at or 0) * 1000),
        )
        return self.sign(Statement(token=grant))

    def revocation(self, tokens: Iterable[RecordId], reissued: Iterable[Record] = ()) -> Record:
        return self.sign(Statement(revocation=mesh_pb2.Revocation(tokens=sorted(tokens), reissued=reissued)))

    def naming(self, token: RecordId, host: str, version: int) -> Record:
        return self.sign(Statement(naming=mesh_pb2.Naming(token=token, host=host, version=version)))

    def retirement(self, issued: Iterable[RecordId] | None = None) -> Record:
        """An admin lists the tokens that it has issued, so that a copy of its keys can add none."""
        listed = None if issued is None else mesh_pb2.Issued(tokens=sorted(issued))
        return self.sign(Statement(retirement=mesh_pb2.Retirement(issued=listed)))

    def listener(
        self, version: int, addresses: Iterable[str], certificate: bytes, software: str = ""
    ) -> Record:
        listener = mesh_pb2.Listener(
            version=version, addresses=addresses, certificate=certificate, software=software
        )
        return self.sign(Statement(listener=listener))

    def sign(self, statement: Statement) -> Record:
        statement.version = statement.version or RECORD_VERSION
        if isinstance(self.key, RootKey):
            statement.root_key = self.key.public
        else:
            statement.authority = self.authority or b""
        body = statement.SerializeToString()
        return Record(body=body, signature=self.key.sign(PURPOSE, self.mesh, body))
