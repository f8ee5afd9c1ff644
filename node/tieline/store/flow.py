"""The page's walks through the entries. They only read."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict, dataclass
from enum import Enum
from typing import NamedTuple

from tieline.rules.names import Place
from tieline.store.table import Owner

# A reply is as routine as the exchange that it belongs to. The operator's own part never is.
_FOLDS = """
(e.routine OR e.thread IS NOT NULL AND (SELECT routine FROM entries WHERE id = e.thread) IS 1)
AND e.seat != 'operator' AND NOT (e.type IN ('QUESTION', 'REQUEST')
  AND EXISTS (SELECT 1 FROM addressees WHERE seq = e.seq AND +seat = 'operator'))
"""
_MEANT = "entry = e.id AND meant AND reason IS NOT 'broadcast'"
_CONCERNS = f"""
(e.author = :device AND e.seat = :seat OR (e.seq, :device, :seat) IN addressees
  OR :device = '' AND EXISTS (SELECT 1 FROM inbox WHERE seat = :seat AND {_MEANT})
  OR EXISTS (SELECT 1 FROM receipts WHERE device = :device AND seat = :seat AND {_MEANT}))
"""
_IN_PROJECT = "seat >= :project || '#' AND seat < :project || '$'"
_CONCERNS_PROJECT = f"""
({_IN_PROJECT} OR EXISTS (SELECT 1 FROM addressees a WHERE a.seq = e.seq AND {_IN_PROJECT})
  OR EXISTS (SELECT 1 FROM inbox WHERE {_IN_PROJECT} AND {_MEANT})
  OR EXISTS (SELECT 1 FROM receipts WHERE {_IN_PROJECT} AND {_MEANT}))
"""
_ADDRESSED = "EXISTS (SELECT 1 FROM addressees a WHERE a.seq = e.seq AND a.device = :device)"
_NOTE = f"(type IN ('FACT', 'ANSWER') AND NOT {_ADDRESSED})"
_OWN = "e.author = '' AND lane IS NOT NULL AND (targets IS NULL OR instr(targets, :device))"


class Bound(Enum):
    """Sorts of entries that are bound for a device."""

    WAKING = f"{_OWN} AND NOT {_NOTE}"
    NOTES = f"{_OWN} AND {_NOTE}"  # They wake nobody there.
    FOREIGN = f"received_at > :heard AND e.author NOT IN ('', :device) AND NOT is_history AND {_ADDRESSED}"


@dataclass(frozen=True)
class Filter:
    match: str = ""  # A query of the word index.
    type: str = ""  # Or CALL.
    room: str | None = ""  # None stands for direct entries.
    place: Place | None = None
    project: str = ""  # On any machine.
    unfolded: bool = False


class Passed(NamedTuple):
    seq: int
    folds: bool
    author: str
    seat: str
    received_at: float


class Walks(Owner):
    def matching(self, wanted: Filter, low: int, high: int, *, forward: bool) -> Generator[Passed]:
        """Reads no further than it is asked to. Close it before the next write."""
        source, key = "entries e NOT INDEXED", "e.seq"
        if wanted.match:
            source, key = "search CROSS JOIN entries e ON e.seq = search.rowid", "search.rowid"
        tests = {
            "search MATCH :match": wanted.match,
            # A call is one row, which opens into its transcript.
            "e.kind IN ('message', 'notice', 'ring', 'voicemail')": not wanted.match,
            "e.kind NOT IN ('message', 'notice')": wanted.type == "CALL",
            "e.type = :type AND e.kind = 'message'": wanted.type not in ("", "CALL"),
            "e.room IS :room": wanted.room != "",
            _CONCERNS: wanted.place,
            _CONCERNS_PROJECT: wanted.project,
        }
        where = " AND ".join(test for test, applies in tests.items() if applies)
        folds = "0" if wanted.match or wanted.unfolded else _FOLDS
        sql = (
            f"SELECT e.seq, {folds}, e.author, e.seat, e.received_at"
            f" FROM {source} WHERE {key} BETWEEN :low AND :high AND {where}"
            f" ORDER BY {key} {'ASC' if forward else 'DESC'}"
        )
        values = asdict(wanted) | {"low": low, "high": high} | (wanted.place or Place("", ""))._asdict()
        with closing(self._store.connection.execute(sql, values)) as rows:
            yield from map(Passed._make, rows)

    def bound_for(self, device: str, sort: Bound, first: int, heard_at: float, most: int) -> list[int]:
        """Journal positions from `first` on, the latest first."""
        found = self._store.connection.execute(
            "SELECT seq FROM entries e NOT INDEXED CROSS JOIN journal USING (seq)"
            f" WHERE seq >= :first AND {sort.value} ORDER BY seq DESC LIMIT :most",
            {"first": first, "device": device, "heard": heard_at, "most": most},
        )
        return [seq for (seq,) in found]
