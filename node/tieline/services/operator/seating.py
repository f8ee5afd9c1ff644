"""The seats on the map: those that are present, and named ones that are not."""

from dataclasses import dataclass

from tieline.rules import names, text
from tieline.services.core import Core
from tieline.services.operator.rows import Json
from tieline.store.tables import Seat


@dataclass
class Seating:
    core: Core

    def seats(self) -> list[Json]:
        core = self.core
        known = core.ctx.tables.seats.select(
            "WHERE name != ? AND (away_from IS NULL OR named)"
            " ORDER BY away_from IS NOT NULL, liveness != 'live', name",
            names.OPERATOR,
        )
        hosts = {device: core.directory.host(device) for device in {seat.device for seat in known}}
        in_calls = core.presence.in_calls()
        return [
            self._seat(seat, hosts[seat.device].name, in_calls)
            for seat in known
            if core.directory.is_member(seat.device)
        ]

    def _seat(self, seat: Seat, host: str, in_calls: set[names.Place]) -> Json:
        """Nothing here moves with the clock alone, so the page redraws a seat only when it changes."""
        core, activity = self.core, self.core.presence.activity(seat, in_calls)
        return {
            "seat": names.written(seat.name, "" if seat.is_local else host),
            "name": seat.name,
            "host": host,
            "remote": not seat.is_local,
            "harness": text.safe(seat.harness),
            "liveness": core.presence.liveness(seat),
            "activity": activity,
            "since": seat.activity_at if seat.is_local and activity == "needs_user" else None,
            "wakeable": core.waking.is_wakeable(seat) and core.directory.in_contact(seat.device),
            "quiet": seat.quiet_until > core.ctx.now(),
            "headless": bool(seat.headless),
            "doing": text.safe(seat.busy_reason or seat.focus or core.presence.doing(seat)),
            "unread": seat.unread if seat.is_local else None,
        }
