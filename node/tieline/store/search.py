"""The index of words. It trails the entries, so that a send does not pay for it."""

from collections.abc import Sequence

from tieline.rules.names import OPERATOR
from tieline.store.table import Owner


class WordIndex(Owner):
    def reached(self) -> int:
        """The journal position up to which entries are indexed."""
        return int(self._store.meta("indexed") or 0)

    def add(self, texts: Sequence[tuple[int, str]]) -> None:
        self._store.run_many("INSERT INTO search (rowid, text) VALUES (?, ?)", texts)
        if texts:
            self._store.set_meta("indexed", texts[-1][0])

    def remove(self, seq: int) -> None:
        if seq <= self.reached():
            self._store.run("DELETE FROM search WHERE rowid = ?", seq)

    def find(self, query: str, seat: str, rooms: Sequence[str], most: int, *, direct_too: bool) -> list[int]:
        """Journal positions, the latest first."""
        return self._store.column(
            "SELECT seq FROM entries JOIN search ON search.rowid = seq WHERE search MATCH ?1"
            " AND (instr(?2, ' ' || room || ' ')"
            " OR ?3 AND room IS NULL AND (?4 = ?5 OR (?4, entries.rank, id) IN parties))"
            " ORDER BY search.rowid DESC LIMIT ?6",
            *(query, f" {' '.join(rooms)} ", direct_too, seat, OPERATOR, most),
        )
