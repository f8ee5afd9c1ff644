"""The roster: a grow-only set of signed records. It touches no socket, disk or clock.

A record enters once its signature checks against the root key or a token already here. Of a device's
listener records and bare retirements only the one that counts is kept, which no order of arrival can change.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Self

from google.protobuf.message import DecodeError

from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay import limits
from tieline_relay.errors import Forged, PeerFault
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId, RootKey, mesh_of, verify
from tieline_relay.membership import Facts, Membership, evaluate
from tieline_relay.records import (
    PURPOSE,
    ROLES,
    Naming,
    RecordId,
    Role,
    Signer,
    Token,
    are_addresses,
    is_host,
    record_id,
)

_NAME_COST = 512  # bytes of memory for each token or room that a record names, in the tables made from it


class Roster:
    def __init__(self, mesh: MeshId, records: Iterable[Record] = ()) -> None:
        self.mesh = mesh
        self.facts = Facts()
        self.records: dict[RecordId, Record] = {}  # each after the record that holds its signer's token
        self._holders: dict[RecordId, RecordId] = {}  # token -> itself, or the revocation that re-issues it
        self._signers: dict[RecordId, Token | None] = {}
        self._revocations: dict[RecordId, list[RecordId]] = {}  # token -> the records that name it
        self._retirements: dict[DeviceId, list[RecordId]] = {}  # an admin's, which list what it issued
        self._latest: dict[tuple[str, DeviceId], tuple[int, RecordId]] = {}
        self._waiting: dict[tuple[bytes, bytes], Record] = {}
        self._bytes = 0
        self._view: tuple[float, float, Membership] | None = None
        # These were taken before. In another order, the limits would turn other ones away.
        self._limited = False
        self.merge(records)
        self._limited = True

    @classmethod
    def found(cls, root: RootKey, first: DeviceKeys, host: str, now: float) -> Self:
        """A new mesh, whose first admin is `first`."""
        return cls(root.mesh, [Signer(root.mesh, root).token(first.public, host, Role.ADMIN, now)])

    def view(self, now: float) -> Membership:
        """The members at `now`: the very same object until a record arrives or a token runs out."""
        if self._view is None or not self._view[0] <= now < self._view[1]:
            ends = self.facts.deadlines()
            since = max((end for end in ends if end <= now), default=-math.inf)
            until = min((end for end in ends if end > now), default=math.inf)
            self._view = since, until, evaluate(self.facts, now)
        return self._view[2]

    @property
    def full(self) -> bool:
        return len(self.records) >= limits.MAX_RECORDS or self._bytes >= limits.MAX_ROSTER_BYTES

    def signer(self, keys: DeviceKeys, now: float) -> Signer:
        """Signs as this device, on its best token."""
        return Signer(self.mesh, keys, self.view(now).members[keys.device].token.id)

    def retirement(self, keys: DeviceKeys, now: float) -> Record:
        """The record with which this device leaves."""
        if self.view(now).members[keys.device].role is not Role.ADMIN:
            return self.signer(keys, now).retirement()
        tokens = self.facts.tokens.values()
        issued = [token.id for token in tokens if token.issuer and token.issuer.device == keys.device]
        issued += [
            it.id for given in self.facts.namings.values() for it in given if it.signer.device == keys.device
        ]
        return self.signer(keys, now).retirement(issued)

    def merge(self, records: Iterable[Record], *, strict: bool = False) -> list[Record]:
        """Takes what is new and sound, and returns it. A forged or malformed record is dropped.

        If `strict`, the first forgery among these raises Forged instead, and what was taken before it stays.
        """
        fresh = {(r.body, r.signature): r for r in records if record_id(r) not in self.records}
        waiting = self._waiting | fresh
        added: list[Record] = []
        progress = bool(fresh)
        while progress:
            before = len(added)
            for key, record in list(waiting.items()):
                try:
                    if not self._placeable(record):
                        continue
                    if self._take(record):
                        added.append(record)
                        self._view = None
                except (PeerFault, DecodeError) as error:
                    if strict and isinstance(error, Forged) and key in fresh:
                        raise
                del waiting[key]
            progress = len(added) > before
        small = [item for item in waiting.items() if item[1].ByteSize() <= limits.MAX_WAITING_BYTES]
        self._waiting = dict(small[-limits.MAX_WAITING_RECORDS :])
        return [record for record in added if record_id(record) in self.records]

    def sift(self, evidence: Sequence[Record]) -> list[Record]:
        """What is worth checking of a stranger's records: a few, and none that a cut token signed."""
        cut, sifted = self.facts.cut() if self.facts.revokers or self.facts.issued else (), []
        for record in evidence[: limits.MAX_EVIDENCE]:
            with suppress(DecodeError):
                if Statement.FromString(record.body).authority not in cut:
                    sifted.append(record)
        return sifted

    def missing_from(self, known: Collection[bytes]) -> list[Record]:
        return [record for name, record in self.records.items() if name not in known]

    def evidence(self, devices: Collection[DeviceId]) -> list[Record]:
        """The records that settle these devices' standing and addresses for one who has only the mesh id."""
        tokens = [token for token in self.facts.tokens.values() if token.device in devices]
        todo = [name for (_, device), (_, name) in self._latest.items() if device in devices]
        for token in tokens:
            todo.append(self._holders[token.id])
            for link in [token, *token.above()]:
                todo += self._revocations.get(link.id, []) + self._retirements.get(link.device, [])
        needed: set[RecordId] = set()
        while todo:
            name = todo.pop()
            if name not in needed and (signer := self._signers[name]):
                todo.append(self._holders[signer.id])
            needed.add(name)
        return [record for name, record in self.records.items() if name in needed]

    def _placeable(self, record: Record) -> bool:
        if record.ByteSize() > limits.MAX_RECORD_BYTES:
            raise PeerFault("a record is too large")
        statement = Statement.FromString(record.body)
        return not statement.authority or statement.authority in self.facts.tokens

    def _check(self, record: Record) -> tuple[Statement, Token | None]:
        """What a record says and who signed it."""
        statement = Statement.FromString(record.body)
        signer = self.facts.tokens.get(RecordId(statement.authority))
        if not signer and mesh_of(statement.root_key) != self.mesh:
            raise Forged("a record is signed by no key of this mesh")
        key = signer.keys.signing if signer else statement.root_key
        if not verify(key, PURPOSE, self.mesh, record.body, record.signature):
            raise Forged("a record's signature is wrong")
        return statement, signer

    def _take(self, record: Record) -> bool:
        name = record_id(record)
        if name in self.records:
            return False
        statement, signer = self._check(record)
        kind = _kind(statement)
        if signer and kind in ("listener", "retirement") and not statement.retirement.HasField("issued"):
            sound = record.ByteSize() <= limits.MAX_LISTENER_BYTES and are_addresses(
                statement.listener.addresses
            )
            if not sound or not self._supersedes(name, statement, signer):
                return False
        elif self._take_ruling(name, statement, signer):
            self._bytes += _cost(statement)
        else:
            return False
        self.records[name] = Record(body=record.body, signature=record.signature)
        self._signers[name] = signer
        return True

    def _supersedes(self, name: RecordId, statement: Statement, signer: Token) -> bool:
        slot = _kind(statement), signer.device
        rank = statement.listener.version, name
        if old := self._latest.get(slot):
            if rank < old:
                return False
            del self.records[old[1]], self._signers[old[1]]
        self._latest[slot] = rank
        if statement.HasField("listener"):
            self.facts.listeners[signer.device] = statement.listener
        else:
            self.facts.retired.add(signer.device)
        return True

    def _take_ruling(self, name: RecordId, statement: Statement, signer: Token | None) -> bool:
        """Applies a record that only an admin or the root may sign."""
        kind = _kind(statement)
        if signer and signer.role is not Role.ADMIN:
            return False
        if self._limited and self.full and not self._is_urgent(statement, signer):
            return False
        if kind == "token":
            self._grant(name, name, statement, signer)
        elif kind == "revocation":
            for token in map(RecordId, statement.revocation.tokens):
                self.facts.revokers.setdefault(token, set()).add(signer.device if signer else None)
                self._revocations.setdefault(token, []).append(name)
            self._reissue(name, statement, signer)
        elif kind == "naming":
            told = statement.naming
            if not signer or not is_host(told.host):
                return False
            naming = Naming(name, signer, told.host, told.version)
            self.facts.namings.setdefault(RecordId(told.token), []).append(naming)
        elif kind == "retirement" and signer:
            listed = set(statement.retirement.issued.tokens)
            self.facts.issued[signer.device] = listed & self.facts.issued.get(signer.device, listed)
            self.facts.retired.add(signer.device)
            self._retirements.setdefault(signer.device, []).append(name)
        else:
            self.facts.not_understood.add(signer.id if signer else None)
        return True

    def _is_urgent(self, statement: Statement, signer: Token | None) -> bool:
        """Whether a full roster takes it. There is a reserve for what puts a device out.

        Once that is spent, a revocation may only name tokens that it cuts, and each token is cut once.
        """
        cost = _cost(statement)
        in_reserve = self._bytes + cost <= limits.MAX_ROSTER_BYTES + limits.ROSTER_RESERVE_BYTES
        if _kind(statement) == "retirement":
            return in_reserve and signer is not None and signer.device not in self.facts.issued
        if _kind(statement) != "revocation":
            return False
        cuts = self.facts.cut_anew(map(RecordId, statement.revocation.tokens), signer)
        return bool(cuts) and (
            in_reserve or (not statement.revocation.reissued and cost < 2 * _NAME_COST * cuts)
        )

    def _reissue(self, holder: RecordId, revocation: Statement, revoker: Token | None) -> None:
        """Each new token hangs from the revoker's or from an earlier one of the list, never from outside."""
        issuers = {revoker.id if revoker else b""}
        # The first unsound one ends the list, so junk costs one check.
        with suppress(PeerFault, DecodeError):
            for record in revocation.revocation.reissued:
                statement, signer = self._check(record)
                allowed = statement.authority in issuers and (not signer or signer.role is Role.ADMIN)
                if not allowed or _kind(statement) != "token":
                    return
                self._grant(record_id(record), holder, statement, signer)
                issuers.add(record_id(record))

    def _grant(self, name: RecordId, holder: RecordId, statement: Statement, issuer: Token | None) -> None:
        token = Token.read(self.mesh, name, issuer, statement.token)
        if len(token.above()) >= limits.MAX_CHAIN:
            raise PeerFault("a token is too far from the root")
        self.facts.tokens.setdefault(name, token)
        self._holders.setdefault(name, holder)


def _cost(statement: Statement) -> int:
    """What a ruling counts for against the roster's limit of bytes."""
    names = statement.token.room_tags, statement.revocation.tokens, statement.retirement.issued.tokens
    cost = statement.ByteSize() + _NAME_COST * sum(map(len, names))
    with suppress(DecodeError):
        for record in statement.revocation.reissued:
            cost += _NAME_COST * len(Statement.FromString(record.body).token.room_tags)
    return cost


def _kind(statement: Statement) -> str:
    """The record's kind, or "" if this version cannot be sure of its meaning."""
    kind = statement.WhichOneof("kind") or ""
    unknown_role = kind == "token" and statement.token.role not in ROLES
    known_version = 1 <= statement.version <= limits.RECORD_VERSION
    return kind if known_version and not unknown_role else ""
