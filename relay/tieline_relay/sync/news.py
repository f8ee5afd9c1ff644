"""Which roster records go into an envelope. Mail waits for a revocation, and for no other record."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay.limits import MAX_NEW_RECORDS
from tieline_relay.records import RecordId, record_id
from tieline_relay.roster import Roster
from tieline_relay.sync.limits import RECORD_BYTES


class News(NamedTuple):
    for_card: list[Record]
    for_parcel: list[Record] | None  # None while cards have yet to bring a revocation


class RosterNews:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._ranks: dict[RecordId, int] | None = None

    def roster_changed(self) -> None:
        self._ranks = None

    def for_peer(self, known: Iterable[bytes]) -> News:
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


def _fitting(records: Sequence[Record]) -> list[Record]:
    size = 0
    for count, record in enumerate(records):
        if size >= RECORD_BYTES or count == MAX_NEW_RECORDS:
            return list(records[:count])
        size += record.ByteSize()
    return list(records)
