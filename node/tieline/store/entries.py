"""The index of entries, with whom each is addressed to. An entry's text is in the journal."""

from collections.abc import Iterable
from dataclasses import dataclass

from tieline.rules.names import HERE, Place
from tieline.store.database import Store
from tieline.store.table import Table

Edge = tuple[int, str]  # A place in history's order: a rank and an id.
END: Edge = (2**63 - 1, "")
_LATEST = "(rank, id) < (?, ?) ORDER BY rank DESC, id DESC LIMIT ?"


@dataclass(slots=True)
class Filed:
    seq: int
    id: str
    author: str
    seat: str
    type: str
    kind: str
    room: str | None
    re: str | None
    thread: str | None
    rank: int
    written_at: float
    received_at: float
    state: str
    replaced_by: str | None = None
    expires_at: float | None = None
    stalls_at: float | None = None
    copies: int = 0
    routine: bool = False
    redelivered: bool = False
    is_history: bool = False
    folder: str = ""
    outcome: str | None = None  # Set on an ANSWER that counts for its ask. A comment has none.

    @property
    def sender(self) -> Place:
        return Place(self.author, self.seat)

    @property
    def dated(self) -> float:
        """When it was written, as far as that can be believed: never after it arrived."""
        return min(self.written_at, self.received_at)


class EntryTable(Table[Filed]):
    """Owns `entries`, `addressees`, `parties` and `reported`."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "entries", Filed, ("seq",))

    def get(self, entry_id: str | None) -> Filed | None:
        return self._first("WHERE id = ?", entry_id) if entry_id else None

    def at(self, seq: int) -> Filed | None:
        return self._get(seq)

    def starting_with(self, digits: str) -> list[Filed]:
        return self._select("WHERE id >= ? AND id < ? LIMIT 50", digits, digits + "g")

    def written_at(self, moment: float) -> list[Filed]:
        return self._select("WHERE written_at BETWEEN ? AND ?", moment - 1e-6, moment + 1e-6)

    def span(self) -> tuple[int, int]:
        """The first and last journal position that holds an entry."""
        first, last = (self._store.value(f"SELECT {end}(seq) FROM entries") or 0 for end in ("min", "max"))
        return first, last

    def after(self, seq: int, most: int) -> list[Filed]:
        return self._select("WHERE seq > ? ORDER BY seq LIMIT ?", seq, most)

    def own_between(self, after: int, upto: int) -> list[Filed]:
        return self._select("WHERE seq > ? AND seq <= ? AND author = ''", after, upto)

    def unfinished_from(self, device: str) -> list[Filed]:
        """Its asks that are open, and whatever else of its own a seat here has yet to read."""
        return self._select(
            "WHERE author = ? AND (state = 'open' OR EXISTS (SELECT 1 FROM inbox WHERE entry = id AND unread)"
            " OR EXISTS (SELECT 1 FROM asides WHERE entry = id)"
            " OR EXISTS (SELECT 1 FROM project_mail WHERE entry = id))",
            device,
        )

    def answers(self, ask: str) -> list[Filed]:
        return self._select("WHERE re = ? AND type = 'ANSWER' ORDER BY seq", ask)

    def last_answer(self, ask: str) -> Filed | None:
        return self._first("WHERE re = ? AND type = 'ANSWER' ORDER BY seq DESC", ask)

    def answers_since(self, at: float, most: int = 1_000) -> list[Filed]:
        """Among the latest entries."""
        latest = "SELECT seq FROM entries ORDER BY seq DESC LIMIT ?"
        return self._select(
            f"WHERE seq IN ({latest}) AND type = 'ANSWER' AND received_at > ? AND NOT is_history", most, at
        )

    def count_between(self, after: int, upto: int) -> int:
        return int(self._store.value("SELECT count(*) FROM entries WHERE seq > ? AND seq <= ?", after, upto))

    def answers_between(self, after: int, upto: int, most: int) -> list[Filed]:
        return self._select(
            "WHERE seq > ? AND seq <= ? AND type = 'ANSWER' ORDER BY seq LIMIT ?", after, upto, most
        )

    def open_requests(self) -> list[Filed]:
        return self._select("INDEXED BY entries_open WHERE state = 'open' AND type = 'REQUEST' ORDER BY seq")

    def asks_to_a_person(self, *, anywhere: bool) -> list[Filed]:
        """The open ones, oldest first: to this machine's operator, or to any."""
        return self._select(
            "INDEXED BY entries_open WHERE state = 'open' AND (seat != 'operator' OR author != '') AND EXISTS"
            " (SELECT 1 FROM addressees a WHERE a.seq = entries.seq AND a.seat = 'operator'"
            " AND (? OR device = '')) ORDER BY seq",
            anywhere,
        )

    # These give the latest first.

    def in_room(self, room: str | None, before: Edge, most: int) -> list[Filed]:
        return self._select(f"WHERE room IS ? AND {_LATEST}", room, *before, most)

    def in_thread(self, root: str, before: Edge = END, most: int = -1) -> list[Filed]:
        """Without the entry that began it."""
        return self._select(f"WHERE thread = ? AND {_LATEST}", root, *before, most)

    def direct(self, seat: str, before: Edge, most: int) -> list[Filed]:
        return self._select(
            "JOIN parties ON entry = id WHERE parties.seat = ? AND (parties.rank, entry) < (?, ?)"
            " ORDER BY parties.rank DESC, entry DESC LIMIT ?",
            *(seat, *before, most),
        )

    def open_asks(self, seat: str, most: int) -> list[Filed]:
        return self._select(
            "WHERE state = 'open' AND author = '' AND seat = ? ORDER BY seq DESC LIMIT ?", seat, most
        )

    def expired(self, most: int) -> list[Filed]:
        return self._select("WHERE state = 'expired' ORDER BY seq DESC LIMIT ?", most)

    def call_steps(self, call: str) -> list[Filed]:
        """Those that change its state."""
        return self._select(
            "WHERE thread = ? AND kind NOT IN ('line', 'progress', 'message', 'notice')", call
        )

    def last_line(self, call: str) -> Filed | None:
        return self._first(
            "WHERE thread = ? AND kind IN ('line', 'progress') ORDER BY rank DESC, id DESC", call
        )

    def said_since(self, seat: str, since: int) -> list[Filed]:
        """What a seat's rooms said after a journal position."""
        return self._select(
            "JOIN members ON members.room = entries.room AND device = '' AND members.seat = ?1 WHERE seq > ?2"
            " AND NOT is_history ORDER BY seq",
            *(seat, since),
        )

    def latest_owed(self, seat: str, asker: Place, now: float) -> Filed | None:
        return self._first(
            "INDEXED BY entries_open JOIN inbox ON entry = id AND inbox.seat = ?"
            " WHERE state = 'open' AND author = ? AND entries.seat = ? AND owed"
            " AND coalesce(expires_at > ?, 1) ORDER BY seq DESC",
            *(seat, *asker, now),
        )

    def expiring(self, now: float) -> list[Filed]:
        return self._select("WHERE expires_at <= ? AND state IN ('open', 'plain') LIMIT 1000", now)

    def stalling(self, now: float) -> list[Filed]:
        return self._select("WHERE stalls_at <= ? LIMIT 1000", now)

    def watched(self, place: Place) -> list[Filed]:
        """This node's asks that may yet stall, and that the seat was meant to get."""
        got = "receipts WHERE device = ?1 AND" if place.device else "inbox WHERE ?1 = '' AND"
        return self._select(
            "INDEXED BY entries_watched WHERE stalls_at IS NOT NULL"
            f" AND EXISTS (SELECT 1 FROM {got} entry = id AND seat = ?2 AND meant)",
            *place,
        )

    def set_state(self, filed: Filed, state: str) -> None:
        self._set(filed, state=state, stalls_at=None)
        if state == "answered" and (filed.type, filed.kind) == ("REQUEST", "message"):
            last_answer = "SELECT max(received_at) FROM entries WHERE re = ?"
            self._store.run(
                f"UPDATE entries SET finished_at = ({last_answer}) WHERE seq = ?", filed.id, filed.seq
            )

    def answered_since(self, seat: str, since: float, most: int) -> list[Filed]:
        """The local seat's REQUESTs that are answered, the latest first."""
        return self._select(
            "INDEXED BY entries_finished WHERE seat = ? AND finished_at > ? AND state = 'answered'"
            " AND author = '' ORDER BY finished_at DESC, seq DESC LIMIT ?",
            *(seat, since, most),
        )

    def finished_since(self, since: float, most: int) -> list[Filed]:
        """The same, of every seat and machine."""
        return self._select(
            "INDEXED BY entries_finished_anywhere WHERE finished_at > ? AND state = 'answered'"
            " AND NOT routine ORDER BY finished_at DESC LIMIT ?",
            *(since, most),
        )

    def set_outcome(self, filed: Filed, outcome: str) -> None:
        self._set(filed, outcome=outcome)

    def set_kind(self, filed: Filed, kind: str) -> None:
        self._set(filed, kind=kind)

    def set_replaced_by(self, filed: Filed, entry_id: str) -> None:
        self._set(filed, replaced_by=entry_id)

    def set_stalls_at(self, filed: Filed, at: float | None) -> None:
        self._set(filed, stalls_at=at)

    def set_copies(self, filed: Filed, copies: int) -> None:
        self._set(filed, copies=copies)

    def pull_back(self, latest: float) -> None:
        self._store.run("UPDATE entries SET stalls_at = ?1 WHERE stalls_at > ?1", latest)

    def rank_anew(self, rank: int) -> int:
        """Moves the entries above this rank to just after it, in their order. Gives the last rank."""
        for filed in self._select("WHERE rank > ? ORDER BY rank, id", rank):
            rank += 1
            self._store.run(
                "UPDATE parties SET rank = ?1 WHERE rank = ?2 AND entry = ?3"
                " AND seat IN (SELECT seat FROM addressees WHERE seq = ?4 UNION SELECT ?5)",
                *(rank, filed.rank, filed.id, filed.seq, filed.seat),
            )
            self._set(filed, rank=rank)
        return rank

    def written_lately(self, seat: str, since: float) -> int:
        """How many of the latest entries are the seat's own."""
        latest = "SELECT author, seat FROM entries WHERE written_at > ? ORDER BY written_at DESC LIMIT 1000"
        return int(
            self._store.value(f"SELECT count(*) FROM ({latest}) WHERE author = '' AND seat = ?", since, seat)
        )

    def address(self, filed: Filed, addressees: Iterable[Place]) -> None:
        rows = [(filed.seq, *place) for place in addressees]
        self._store.run_many("INSERT OR IGNORE INTO addressees VALUES (?, ?, ?)", rows)

    def is_addressed_to(self, filed: Filed, device: str) -> bool:
        return bool(
            self._store.value("SELECT 1 FROM addressees WHERE seq = ? AND device = ?", filed.seq, device)
        )

    def add_parties(self, filed: Filed, places: Iterable[Place]) -> None:
        """The local seats that may read a direct entry."""
        rows = [(seat, filed.rank, filed.id) for device, seat in places if device == HERE]
        self._store.run_many("INSERT OR IGNORE INTO parties VALUES (?, ?, ?)", rows)

    def is_party(self, seat: str, filed: Filed) -> bool:
        sql = "SELECT 1 FROM parties WHERE seat = ? AND rank = ? AND entry = ?"
        return bool(self._store.value(sql, seat, filed.rank, filed.id))

    def report(self, filed: Filed, device: str) -> bool:
        """Whether this is the first bad news of the entry from that machine."""
        return bool(self._store.run("INSERT OR IGNORE INTO reported VALUES (?, ?)", filed.id, device))

    def remove(self, row: Filed) -> None:
        self._store.run("DELETE FROM addressees WHERE seq = ?", row.seq)
        self._store.run("DELETE FROM reported WHERE entry = ?", row.id)
        super().remove(row)

    def forget_orphans(self) -> None:
        self._delete_in_steps("parties", ("seat", "rank", "entry"), "entry NOT IN (SELECT id FROM entries)")
