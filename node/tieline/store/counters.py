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

    def since(self, seat: str, digest: bytes, at: float) -> list[tuple[str, str]]:
        """Each recipient's name and entry, the latest first."""
        sql = "SELECT name, entry FROM twins WHERE seat = ? AND digest = ? AND at > ? ORDER BY at DESC"
        return self._store.rows(sql, seat, digest, at)

    def forget_before(self, at: float) -> None:
        self._store.run("DELETE FROM twins WHERE at < ?", at)


class Edits(Owner):
    """Files that seats have just edited."""

    def editors(self, path: str) -> dict[str, list[str]]:
        """Each with the seats that it was warned of."""
        found = self._store.rows("SELECT seat, warned FROM edits WHERE path = ?", path)
        return {seat: warned.split() for seat, warned in found}

    def add(self, path: str, seat: str, at: float, warned: Iterable[str]) -> None:
        self._store.run("INSERT OR REPLACE INTO edits VALUES (?, ?, ?, ?)", path, seat, at, " ".join(warned))

    def forget_before(self, at: float) -> None:
        self._store.run("DELETE FROM edits WHERE at < ?", at)


class Tallies(Owner):
    """The counts behind `tieline stats`."""

    def add(self, seat: str, what: str, n: int = 1) -> None:
        sql = "INSERT INTO tallies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n"
        self._store.run(sql, seat, what, n)

    def all(self) -> list[tuple[str, str, int]]:
        return self._store.rows("SELECT seat, what, n FROM tallies")
