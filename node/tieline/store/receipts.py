"""What other machines have told of entries at their seats."""

from dataclasses import dataclass

from tieline.rules import delivery
from tieline.rules.delivery import Delivery, Stage
from tieline.rules.names import Place
from tieline.rules.waking import Reason, Wake
from tieline.store.database import Store
from tieline.store.inbox import Letter
from tieline.store.table import Table


@dataclass(slots=True)
class Receipt(Delivery):
    device: str = ""
    failed_at: float | None = None
    interrupt_denied: bool = False

    @property
    def place(self) -> Place:
        return Place(self.device, self.seat)


AnyDelivery = Letter | Receipt
_LATEST = "ORDER BY delivered_at DESC LIMIT ?"


class ReceiptTable(Table[Receipt]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "receipts", Receipt, ("entry", "device", "seat"))

    def get(self, entry: str, place: Place) -> Receipt | None:
        return self._get(entry, *place)

    def of_entry(self, entry: str) -> list[Receipt]:
        return self._select("WHERE entry = ?", entry)

    def from_device(self, entry: str, device: str) -> list[Receipt]:
        return self._select("WHERE entry = ? AND device = ?", entry, device)

    def stopped(self, since: float, most: int) -> list[Receipt]:
        return self._select(f"WHERE reason IN ('loop', 'cap') AND delivered_at > ? {_LATEST}", since, most)

    def failed(self, most: int) -> list[Receipt]:
        return self._select("WHERE failed_at IS NOT NULL ORDER BY failed_at DESC LIMIT ?", most)

    def set_delivered(
        self, entry: str, place: Place, at: float, wake: Wake | None, reason: Reason | None
    ) -> None:
        """What was given up on can still arrive: after an upgrade, or by way of a carrier."""
        receipt = self._made(entry, place)
        note, at = "" if receipt.failed_at else receipt.note, receipt.delivered_at or at
        self._set(receipt, wake=wake, reason=reason, delivered_at=at, failed_at=None, note=note)

    def set_reached(self, entry: str, place: Place, stage: Stage, at: float, note: str) -> None:
        receipt = self._made(entry, place)
        wake = Wake.RUNG if stage is Stage.WOKEN else receipt.wake
        self._set(receipt, wake=wake, note=note or receipt.note, **{delivery.TIMES[stage]: at})

    def forget_note(self, entry: str, note: str) -> None:
        self._store.run("UPDATE receipts SET note = '' WHERE entry = ? AND note = ?", entry, note)

    def set_wave(self, entry: str, place: Place, wave: int, wake: Wake) -> None:
        self._set(self._made(entry, place), wave=wave, wake=wake)

    def set_answered(self, entry: str, place: Place, at: float) -> None:
        receipt = self._made(entry, place)
        self._set(receipt, meant=True, answered_at=receipt.answered_at or at)

    def set_interrupt_denied(self, entry: str, place: Place) -> None:
        self._set(self._made(entry, place), interrupt_denied=True)

    def set_passed_on(self, entry: str, place: Place) -> None:
        self._set(self._made(entry, place), meant=False)

    def has_more_than(self, most: int, entry: str, device: str) -> bool:
        sql = "SELECT 1 FROM receipts WHERE entry = ? AND device = ? LIMIT 1 OFFSET ?"
        return bool(self._store.value(sql, entry, device, most))

    def forget_orphans(self, device: str) -> None:
        """What the device told of entries that never came here."""
        orphan = "NOT EXISTS (SELECT 1 FROM entries WHERE id = entry)"
        self._store.run(f"DELETE FROM receipts WHERE device = ? AND {orphan}", device)

    def forget(self, entry: str) -> None:
        self._store.run("DELETE FROM receipts WHERE entry = ?", entry)

    def _made(self, entry: str, place: Place) -> Receipt:
        if not (receipt := self.get(entry, place)):
            self.add(receipt := Receipt(entry, place.seat, device=place.device))
        return receipt
