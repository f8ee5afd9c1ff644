"""Sees when the answer that a seat waits for cannot come, so that it need not wait out its time."""

from dataclasses import dataclass

from tieline.rules import names
from tieline.rules.delivery import Stage
from tieline.rules.names import Place
from tieline.rules.tasks import HALTS, Halt
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.waiters import Waiters
from tieline.store.entries import Filed
from tieline.store.receipts import AnyDelivery


@dataclass
class Impasses:
    ctx: Context
    seats: Seats
    directory: Directory
    entries: Entries
    waiters: Waiters

    def why(self, ask: Filed) -> str | None:
        """In none of a peer's words. The ask stays open in every case."""
        if self._able(ask) == []:
            return "every seat that it went to is gone, or could not be reached"
        halts = self.ctx.tables.tasks.halts(ask.id)
        causes = [halts.get(place, Halt.GONE) for place in self._able(ask) or ()] if halts else []
        if causes and Halt.GONE not in causes:
            return f"its addressee {HALTS[causes[0]]}"
        circle = self._circle(ask)
        # Only the latest ask gives way, so that the others can be answered.
        if circle and ask.id == max(circle, key=lambda each: (each.rank, each.id)).id:
            return f"its addressee is itself waiting, for your answer to {circle[-1].id}. Answer that first"
        return None

    def _able(self, ask: Filed) -> list[Place] | None:
        """The seats that may yet answer, or None if others may too."""
        addressees = self.entries.addressees(ask.author, self.entries.body(ask))
        known = [each for each in self.entries.deliveries(ask.id) if each.meant]
        heard = {each.place for each in known}
        heard |= {each.place.project for each in known}
        if not addressees or not heard.issuperset(addressees):
            return None
        return [each.place for each in known if not self._is_lost(each)]

    def _is_lost(self, delivery: AnyDelivery) -> bool:
        if delivery.furthest() is Stage.UNDELIVERABLE or not self.directory.is_member(delivery.device):
            return True
        if names.is_run(delivery.seat):
            return False  # A stopped agent on call is resumed, and every failure of one is answered.
        seat = self.directory.seat(delivery.place)
        return seat is not None and self.seats.observed(seat).liveness == "gone"

    def _circle(self, ask: Filed) -> list[Filed]:
        """Asks from this one on: each to a seat that waits on the next, the last to this one's writer."""
        asks = [ask]
        while (able := self._able(asks[-1])) and len(able) == 1:
            if able[0] == ask.sender:
                return asks
            awaited = map(self.ctx.tables.entries.get, self.waiters.awaits.get(able[0], ()))
            following = next((each for each in awaited if each and each.state == "open"), None)
            if following is None or following.sender != able[0] or following.id in (each.id for each in asks):
                break
            asks.append(following)
        return []
