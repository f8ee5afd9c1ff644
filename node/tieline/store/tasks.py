"""Who has which task, whose turn died on one, and which answers a seat waits for together."""

from tieline.rules.names import Place
from tieline.rules.tasks import Halt
from tieline.store.table import Owner


class TaskTable(Owner):
    """Owns `tasks` and `halts`."""

    def give(self, entry: str, place: Place, until: float | None) -> None:
        self._store.run("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?)", entry, *place, until)

    def of(self, place: Place, now: float) -> str | None:
        sql = "SELECT entry FROM tasks WHERE device = ? AND seat = ? AND until {} LIMIT 1"
        found: str | None = self._store.value(sql.format("IS NULL"), *place)
        return found or self._store.value(sql.format("> ?"), *place, now)

    def marks(self, device: str, now: float) -> dict[str, str]:
        """For each seat that has a task, a text that changes whenever its task does."""
        return dict(
            self._store.rows(
                "SELECT seat, group_concat(entry || (until IS NULL)) FROM tasks"
                " WHERE device = ? AND coalesce(until > ?, 1) GROUP BY seat",
                *(device, now),
            )
        )

    def all_of(self, place: Place) -> list[str]:
        return self._store.column("SELECT entry FROM tasks WHERE device = ? AND seat = ?", *place)

    def take_from(self, entry: str, place: Place) -> None:
        self._store.run("DELETE FROM tasks WHERE entry = ? AND device = ? AND seat = ?", entry, *place)

    def end(self, entry: str) -> None:
        self._store.run("DELETE FROM tasks WHERE entry = ?", entry)

    def halt(self, entry: str, place: Place, cause: Halt, now: float) -> bool:
        """Whether that is news. With no entry it is of the seat itself, and the latest counts."""
        self._store.run(
            "DELETE FROM halts WHERE entry = '' AND ? = '' AND device = ? AND seat = ?", entry, *place
        )
        return bool(
            self._store.run("INSERT OR IGNORE INTO halts VALUES (?, ?, ?, ?, ?)", entry, *place, cause, now)
        )

    def halts(self, entry: str) -> dict[Place, Halt]:
        found = self._store.rows("SELECT device, seat, cause FROM halts WHERE entry = ?", entry)
        return {Place(device, seat): Halt(cause) for device, seat, cause in found}

    def has_halted(self, place: Place, since: float) -> bool:
        return bool(
            self._store.value(
                "SELECT 1 FROM halts WHERE device = ? AND seat = ? AND at > ? AND cause != 'gone'",
                *place,
                since,
            )
        )

    def resume(self, place: Place) -> None:
        self._store.run("DELETE FROM halts WHERE device = ? AND seat = ?", *place)

    def forget_orphans(self) -> None:
        self._store.run("DELETE FROM tasks WHERE entry NOT IN (SELECT id FROM entries)")
        self._store.run("DELETE FROM halts WHERE entry NOT IN (SELECT id FROM entries)")


class GatherTable(Owner):
    def add(self, seat: str, asks: list[str]) -> None:
        self._store.run_many("INSERT OR IGNORE INTO gathers VALUES (?, ?)", [(seat, ask) for ask in asks])

    def remove(self, seat: str, ask: str) -> None:
        self._store.run("DELETE FROM gathers WHERE seat = ? AND ask = ?", seat, ask)

    def holds(self, seat: str, ask: str | None) -> bool:
        return bool(self._store.value("SELECT 1 FROM gathers WHERE seat = ? AND ask = ?", seat, ask))

    def end_if_complete(self, seat: str) -> bool:
        """Ends the seat's gathering if none of its asks is open or still parked."""
        return bool(
            self._store.run(
                "DELETE FROM gathers WHERE seat = ?1 AND NOT EXISTS (SELECT 1 FROM gathers AS other"
                " WHERE seat = ?1 AND (ask IN (SELECT id FROM parked)"
                " OR EXISTS (SELECT 1 FROM entries WHERE id = other.ask AND state = 'open')))",
                seat,
            )
        )
