"""Permission dialogs: this machine's, and those of machines on which it holds `approve`."""

from collections.abc import Iterable
from dataclasses import dataclass

from tieline.rules.dialogs import Standing
from tieline.rules.names import Place
from tieline.store.database import Store
from tieline.store.table import Table


@dataclass(slots=True)
class Dialog:
    id: str
    device: str
    seat: str
    tool: str
    input: str
    opened_at: float
    answerable: bool = True
    location: str = ""  # Where its window is, if it has one.
    state: Standing = Standing.OPEN
    changed_at: float = 0
    verdict: bytes = b""  # A Verdict message.
    told: str = ""  # The devices that were sent it, separated by spaces.

    def __post_init__(self) -> None:
        self.state = Standing(self.state)

    @property
    def place(self) -> Place:
        return Place(self.device, self.seat)


_WAITS = "state IN ('open', 'answered')"


class DialogTable(Table[Dialog]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "dialogs", Dialog, ("id", "device"))

    def get(self, dialog_id: str, device: str) -> Dialog | None:
        return self._get(dialog_id, device)

    def starting_with(self, digits: str) -> list[Dialog]:
        return self._select("WHERE id >= ? AND id < ? LIMIT 50", digits, digits + "g")

    def waiting(self) -> list[Dialog]:
        return self._select(f"WHERE {_WAITS} ORDER BY opened_at")

    def waiting_at(self, place: Place) -> list[Dialog]:
        return self._select(f"WHERE {_WAITS} AND device = ? AND seat = ? ORDER BY opened_at", *place)

    def count_waiting(self, device: str) -> int:
        return int(self._store.value(f"SELECT count(*) FROM dialogs WHERE {_WAITS} AND device = ?", device))

    def set_state(self, dialog: Dialog, state: Standing, now: float, verdict: bytes | None = None) -> None:
        self._set(dialog, state=state, changed_at=now, verdict=dialog.verdict if verdict is None else verdict)

    def set_told(self, dialog: Dialog, devices: Iterable[str]) -> None:
        self._set(dialog, told=" ".join(sorted(devices)))

    def forget_before(self, at: float) -> None:
        self._store.run(f"DELETE FROM dialogs WHERE changed_at < ? AND NOT {_WAITS}", at)
