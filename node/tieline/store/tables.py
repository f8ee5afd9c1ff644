"""Typed rows. A dataclass's fields are its table's columns."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from tieline.rules.names import HERE, Place
from tieline.store.database import Store

R = TypeVar("R")


@dataclass(slots=True)
class Seat:
    device: str
    name: str
    project: str
    named: bool = False
    harness: str = ""
    headless: bool = False
    liveness: str = "unknown"
    activity: str = "idle"
    activity_at: float = 0
    busy_reason: str = ""
    quiet_until: float = 0
    focus: str = ""
    focus_at: float = 0
    doing: str = ""
    files: str = ""  # One a line.
    unread: int = 0
    seen_at: float = 0
    away_from: int | None = None  # The journal position since which it is left out of broadcasts.
    picked: int = 0  # The journal position at which `--any` last chose it.
    wakeable: bool = False  # A remote seat's, as its card says.
    # The rest is known only of local seats.
    token: str | None = None
    holder: str = ""  # The session's id; empty for a plain shell.
    pid: int = 0
    pid_start: float = 0
    pid_is_session: bool = False  # If not, the process shows life but its end shows nothing.
    folder: str = ""
    instructed: bool = False
    knows_remote: bool = False
    chain: str = ""  # Times of the wake-ups in a row that led here, separated by spaces.

    @property
    def place(self) -> Place:
        return Place(self.device, self.name)

    @property
    def is_local(self) -> bool:
        return self.device == HERE


@dataclass(slots=True)
class Filed:
    """An entry's index row."""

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

    @property
    def sender(self) -> Place:
        return Place(self.author, self.seat)

    @property
    def dated(self) -> float:
        """When it was written, as far as that can be believed: never after it arrived."""
        return min(self.written_at, self.received_at)


@dataclass(slots=True)
class Delivery:
    entry: str
    device: str
    seat: str
    arrival: int = 0
    meant: bool = True  # False for a seat that only shares the room of an addressed entry.
    wake: str = ""
    pressing: bool = False
    interrupt: bool = False
    not_before: float = 0
    unread: bool = False
    parts_read: int = 0
    owed: bool = False
    inherited: bool = False
    delivered_at: float | None = None
    woken_at: float | None = None
    read_at: float | None = None
    working_at: float | None = None
    answered_at: float | None = None
    failed_at: float | None = None
    note: str = ""

    @property
    def place(self) -> Place:
        return Place(self.device, self.seat)


@dataclass(slots=True)
class Call:
    id: str
    seq: int
    caller_device: str
    caller: str
    callee_device: str
    callee: str
    subject: str
    state: str
    voicemail: bool = False
    reason: str = ""
    summary: str = ""
    screened: bool = False  # The callee's node has chosen between a ring and a busy signal.
    active_at: float = 0

    @property
    def ends(self) -> tuple[Place, Place]:
        return Place(self.caller_device, self.caller), Place(self.callee_device, self.callee)


class Table(Generic[R]):
    def __init__(self, store: Store, name: str, row: Callable[..., R], key: tuple[str, ...]) -> None:
        self._store, self._name, self._row, self._key = store, name, row, key
        columns = [field.name for field in fields(row)]  # type: ignore[arg-type]
        self._values = attrgetter(*columns)
        self._select = f"SELECT {', '.join(f'{name}.{column}' for column in columns)} FROM {name} "
        self._insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        self._by_key = "WHERE " + " AND ".join(f"{column} = ?" for column in key)
        self._get = self._select + self._by_key

    def select(self, clauses: str, *values: Any) -> list[R]:
        return [self._row(*found) for found in self._store.rows(self._select + clauses, *values)]

    def first(self, clauses: str, *values: Any) -> R | None:
        found = self.select(clauses + " LIMIT 1", *values)
        return found[0] if found else None

    def get(self, *key: Any) -> R | None:
        found = self._store.rows(self._get, *key)
        return self._row(*found[0]) if found else None

    def add(self, *rows: R) -> None:
        self._store.run_many(self._insert, map(self._values, rows))

    def update(self, row: R, **wanted: Any) -> bool:
        """Changes the row here and in the table. Writes nothing, and says so, if it is already as wanted."""
        changes = {column: value for column, value in wanted.items() if getattr(row, column) != value}
        if changes:
            assignments = ", ".join(f"{column} = ?" for column in changes)
            key = [getattr(row, column) for column in self._key]
            self._store.run(f"UPDATE {self._name} SET {assignments} {self._by_key}", *changes.values(), *key)
            for column, value in changes.items():
                setattr(row, column, value)
        return bool(changes)

    def remove(self, row: R) -> None:
        self._store.run(f"DELETE FROM {self._name} {self._by_key}", *(getattr(row, c) for c in self._key))


class Tables:
    def __init__(self, store: Store) -> None:
        self.seats = Table(store, "seats", Seat, ("device", "name"))
        self.entries = Table(store, "entries", Filed, ("id",))
        self.deliveries = Table(store, "deliveries", Delivery, ("entry", "device", "seat"))
        self.calls = Table(store, "calls", Call, ("id",))
