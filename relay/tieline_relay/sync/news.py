"""Which roster records go into an envelope. Mail waits for a revocation, and for no other record."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tieline_proto.lanes_pb2 import Note
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay.keys import digest
from tieline_relay.limits import MAX_NEW_RECORDS, MAX_RECORDS
from tieline_relay.records import RecordId, record_id
from tieline_relay.roster import Roster
from tieline_relay.sync.limits import MAX_ROSTERS, RECORD_BYTES
from tieline_relay.sync.peer import Peer


class News(NamedTuple):
    for_card: list[Record]
    for_parcel: list[Record] | None  # None while cards have yet to bring a revocation


class RosterNews:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._ranks: dict[RecordId, int] | None = None
        self._states: dict[bytes, list[RecordId]] = {}  # the roster's ids of late, by their digest
        self.roster_changed()

    def roster_changed(self) -> None:
        self._ranks = None
        self._digest = digest_of(self._roster.records)
        self._states.pop(self._digest, None)
        self._states[self._digest] = list(self._roster.records)
        if len(self._states) > MAX_ROSTERS:
            del self._states[next(iter(self._states))]

    def tell(self, peer: Peer, note: Note) -> None:
        """Says which records this device holds."""
        if peer.its_records == self._digest:
            note.records_digest = self._digest
        else:
            note.record_ids.extend(self._roster.records)

    def hear(self, peer: Peer, note: Note) -> None:
        """Learns which records the peer holds. Under a digest that is not known here, it may hold none."""
        before = peer.its_records
        if not note.records_digest or note.records_digest != before:
            ids = self._states.get(note.records_digest) or note.record_ids[: 2 * MAX_RECORDS]
            peer.record.record_ids[:], peer.its_records = ids, digest_of(ids)
        if peer.its_records != before and self.for_peer(peer).for_card:
            peer.card = None

    def for_peer(self, peer: Peer) -> News:
        return News([], []) if peer.its_records == self._digest else self.beyond(peer.record.record_ids)

    def beyond(self, known: Iterable[bytes]) -> News:
        held = set(known)
        missing = self._roster.missing_from(held)
        if len(_fitting(missing)) == len(missing):
            return News(missing, missing)
        if self._ranks is None:
            self._ranks = self._rank()
        vital, other = (
            [
                record
                for name, record in self._roster.records.items()
                if name not in held and self._ranks.get(name) == rank
            ]
            for rank in (0, 1)
        )
        return News(_fitting(vital + other), vital if len(_fitting(vital)) == len(vital) else None)

    def _rank(self) -> dict[RecordId, int]:
        """0 for what cuts tokens and what places its signer, 1 for the rest, none for a cut token's word."""
        facts = self._roster.facts
        cut, ranks, signers = facts.cut(), {}, set()
        for name, record in self._roster.records.items():
            statement = Statement.FromString(record.body)
            if statement.authority not in cut:
                cuts = statement.HasField("revocation") or statement.retirement.HasField("issued")
                ranks[name] = 0 if cuts else 1
                if not ranks[name] and (signer := facts.tokens.get(RecordId(statement.authority))):
                    signers.add(signer.device)
        return ranks | dict.fromkeys(map(record_id, self._roster.evidence(signers)), 0)


def digest_of(ids: Iterable[bytes]) -> bytes:
    return digest(b"".join(sorted(ids)))


def _fitting(records: Sequence[Record]) -> list[Record]:
    size = 0
    for count, record in enumerate(records):
        if size >= RECORD_BYTES or count == MAX_NEW_RECORDS:
            return list(records[:count])
        size += record.ByteSize()
    return list(records)
