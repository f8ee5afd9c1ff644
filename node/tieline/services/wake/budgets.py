"""The budgets of waking sends: one for each local seat, and one for each other device."""

from dataclasses import dataclass

from tieline.rules import budget
from tieline.rules.budget import Rate
from tieline.services.context import Context


@dataclass
class Budgets:
    ctx: Context

    def seat_wait(self, seat: str, ahead: int = 0) -> float:
        """Seconds until the seat may send a waking entry, behind `ahead` parked ones."""
        rate = self._rate(1)
        return budget.wait(self._spent(seat, rate), rate, ahead) if rate.burst else 0

    def spend_seat(self, seat: str) -> None:
        if (rate := self._rate(1)).burst:
            self.ctx.tables.buckets.spend(seat, self._spent(seat, rate) + 1, self.ctx.now())

    def allow_device(self, device: str) -> bool:
        """Spends one wake-up of the device's, if it has one left."""
        rate = self._rate(self.ctx.settings.device_budget)
        if rate.burst:
            if budget.wait(spent := self._spent(device, rate), rate):
                return False
            self.ctx.tables.buckets.spend(device, spent + 1, self.ctx.now())
        return True

    def _rate(self, seats: int) -> Rate:
        return Rate(self.ctx.settings.send_budget * seats, self.ctx.settings.send_refill * seats)

    def _spent(self, owner: str, rate: Rate) -> float:
        return budget.level(*self.ctx.tables.buckets.spent(owner), self.ctx.now(), rate)
