"""Small tables that count or time things. Losing one would lose no mail."""

from collections.abc import Iterable

from tieline.rules.names import Place
from tieline.store.table import Owner


class Buckets(Owner):
    """What each seat or device has spent of a budget."""

    def spent(self, owner: str) -> tuple[float, float]:
        """The amount, and when it was reckoned."""
        found = self._store.rows("SELECT spent, at FROM buckets WHERE owner = ?", owner)
        return (found[0][0], found[0][1]) if found else (0.0, 0.0)

    def spend(self, owner: str, spent: float, now: float) -> None:
        self._store.run("INSERT OR REPLACE INTO buckets VALUES (?, ?, ?)", owner, spent, now)

    def pull_back(self, now: float) -> None:
        self._store.run("UPDATE buckets SET at = ?1 WHERE at > ?1", now)


class Holds(Owner):
    """Devices whose wake-ups wait for the rest of their backlog."""

    def begin(self, device: str, until: float) -> None:
        self._store.run("INSERT OR IGNORE INTO holds VALUES (?, ?)", device, until)

    def pull_back(self, latest: float) -> None:
        self._store.run("UPDATE holds SET until = ?1 WHERE until > ?1", latest)

    def end(self, device: str) -> bool:
        return bool(self._store.run("DELETE FROM holds WHERE device = ?", device))


class Twins(Owner):
    """Who was lately sent each text. A recipient's name is its own, or its project's."""

    def add(self, seat: str, digest: bytes, entry: str, at: float, to: Iterable[tuple[Place, str]]) -> None:
        self._store.run_many(
            "INSERT OR REPLACE INTO twins VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(seat, digest, *place, name, entry, at) for place, name in to],
        )

    def since(self, seat: str, digest: bytes, at: float, most: int) -> dict[Place, tuple[str, str]]:
        """Each recipient's name and entry."""
        found = self._store.rows(
            "SELECT device, recipient, name, entry FROM twins"
            " WHERE seat = ? AND digest = ? AND at > ? LIMIT ?",
            *(seat, digest, at, most),
        )
        return {Place(device, recipient): (name, entry) for device, recipient, name, entry in found}

    def forget_before(self, at: float) -> None:
        self._store.run("DELETE FROM twins WHERE at < ?", at)


class Edits(Owner):
    """Files that seats have just edited, each from its checkout's root, and whom a seat was told of."""

    def editors(self, path: str, since: float) -> dict[str, str]:
        """Each with its checkout."""
        return dict(
            self._store.rows("SELECT seat, folder FROM edits WHERE path = ? AND at >= ?", path, since)
        )

    def of(self, seat: str, most: int = -1) -> list[str]:
        """The latest first."""
        return self._store.column(
            "SELECT path FROM edits WHERE seat = ? ORDER BY at DESC LIMIT ?", seat, most
        )

    def add(self, path: str, seat: str, folder: str, at: float) -> bool:
        """Says whether the file is new among the seat's."""
        had = self._store.run("DELETE FROM edits WHERE path = ? AND seat = ?", path, seat)
        self._store.run("INSERT INTO edits VALUES (?, ?, ?, ?)", path, seat, at, folder)
        return not had

    def tell(self, seat: str, path: str, other: str, at: float) -> bool:
        """Says whether that is news to the seat."""
        return bool(
            self._store.run("INSERT OR IGNORE INTO collisions VALUES (?, ?, ?, ?)", seat, path, other, at)
        )

    def forget(self, edits_before: float, told_before: float) -> bool:
        self._store.run("DELETE FROM collisions WHERE at < ?", told_before)
        return bool(self._store.run("DELETE FROM edits WHERE at < ?", edits_before))


class Tallies(Owner):
    """The counts behind `tieline stats`."""

    def add(self, seat: str, what: str, n: int = 1) -> None:
        sql = "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n"
        self._store.run(sql, seat, what, n)

    def all(self) -> list[tuple[str, str, int]]:
        return self._store.rows("SELECT seat, what, n FROM tallies")
