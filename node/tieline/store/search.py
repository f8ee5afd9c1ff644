"""The index of words. It trails the entries, so that a send does not pay for it."""

from collections.abc import Sequence

from tieline.rules.names import OPERATOR
from tieline.store import steps
from tieline.store.table import Owner

_MERGE_PAGES = 16  # Written in one transaction.


class WordIndex(Owner):
    def reached(self) -> int:
        """The journal position up to which entries are indexed."""
        return int(self._store.meta("indexed") or 0)

    def add(self, rows: Sequence[tuple[int, str]]) -> None:
        """Each row is a journal position and what `words.indexed` gives."""
        self._store.run_many("INSERT INTO search (rowid, terms) VALUES (?, ?)", rows)
        if rows:
            self._store.set_meta("indexed", rows[-1][0])

    def put_back(self, seq: int, terms: str) -> None:
        """For an entry that returns to a position which the index may have passed."""
        if seq <= self.reached():
            self._store.run("INSERT INTO search (rowid, terms) VALUES (?, ?)", seq, terms)

    def remove(self, seq: int) -> None:
        """The entry's words leave the file, and the write-ahead log once that is emptied."""
        if seq <= self.reached():
            self._store.run("DELETE FROM search WHERE rowid = ?", seq)

    def remove_many(self, seqs: Sequence[int]) -> None:
        """Many times quicker than `remove`, but the words stay in the file until `compact`."""
        self._command("secure-delete", 0)
        self._store.run_many("DELETE FROM search WHERE rowid = ?", [(seq,) for seq in seqs])
        self._command("secure-delete", 1)

    async def compact(self) -> None:
        """Writes the index anew, in steps. A negative count starts the merge, and a positive one goes on."""

        def merge() -> None:
            self._merge(-_MERGE_PAGES)
            while self._merge(_MERGE_PAGES):
                steps.may_commit()

        await steps.write(self._store, merge)

    def find(self, query: str, seat: str, rooms: Sequence[str], most: int, *, direct_too: bool) -> list[int]:
        """Journal positions, the latest first."""
        return self._store.column(
            "SELECT seq FROM entries JOIN search ON search.rowid = seq WHERE search MATCH ?1"
            " AND (instr(?2, ' ' || room || ' ')"
            " OR ?3 AND room IS NULL AND (?4 = ?5 OR (?4, entries.rank, id) IN parties))"
            " ORDER BY search.rowid DESC LIMIT ?6",
            *(query, f" {' '.join(rooms)} ", direct_too, seat, OPERATOR, most),
        )

    def _merge(self, pages: int) -> bool:
        """Whether there was work to do. The command itself counts as one change."""
        before = self._store.changes()
        self._command("merge", pages)
        return self._store.changes() - before > 1

    def _command(self, name: str, value: int) -> None:
        self._store.run("INSERT INTO search (search, rank) VALUES (?, ?)", name, value)
