"""The seats on the map: those that are present, named ones that are not, and those that went lately."""

from dataclasses import dataclass

from tieline.rules import names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.operator.rows import Json
from tieline.services.seats.directory import Directory
from tieline.services.seats.presence import Presence
from tieline.services.seats.waiters import Waiters
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat

_LATELY = 12 * 3_600.0  # Seconds for which an unnamed seat is shown after it has gone.
_GONE = 20  # The most of them.


@dataclass
class SeatMap:
    ctx: Context
    directory: Directory
    presence: Presence
    waiters: Waiters

    def seats(self) -> list[Json]:
        """Those that need the person come first."""
        known = sorted([*self.presence.known(), *self._lately_gone()], key=_order)
        hosts = {device: self.directory.host(device) for device in {seat.device for seat in known}}
        in_calls = self.presence.in_calls()
        return [
            self._seat(seat, hosts[seat.device].name, in_calls)
            for seat in known
            if self.directory.is_member(seat.device) and not self.presence.is_idle_shell(seat)
        ]

    def _lately_gone(self) -> list[AnySeat]:
        tables, since = self.ctx.tables, self.ctx.now() - _LATELY
        away: list[AnySeat] = [
            *tables.seats.gone_since(since, _GONE),
            *tables.remote_seats.gone_since(since, _GONE),
        ]
        return [seat for seat in away if seat.harness]

    def _seat(self, seat: AnySeat, host: str, in_calls: set[names.Place]) -> Json:
        """Nothing here moves with the clock alone, so the page redraws a seat only when it changes."""
        activity = self.presence.activity(seat, in_calls)
        return {
            "seat": names.written(seat.name, "" if seat.device == HERE else host),
            "name": seat.name,
            "host": host,
            "remote": seat.device != HERE,
            "harness": text.safe(seat.harness),
            "liveness": self.presence.liveness(seat),
            "activity": activity,
            "since": seat.activity_at if isinstance(seat, Seat) and activity == "needs_user" else None,
            "gone_at": seat.seen_at if seat.liveness == "gone" else None,
            "wakeable": self.waiters.is_wakeable(seat) and self.directory.in_contact(seat.device),
            "quiet": seat.quiet_until > self.ctx.now(),
            "headless": bool(seat.headless),
            "doing": text.safe(seat.busy_reason or seat.focus or self.presence.doing(seat)),
            "unread": seat.unread if isinstance(seat, Seat) else None,
        }


def _order(seat: AnySeat) -> tuple[bool, bool, bool, str]:
    return (
        seat.activity != "needs_user" or seat.liveness == "gone",
        seat.away,
        seat.liveness != "live",
        seat.name,
    )
