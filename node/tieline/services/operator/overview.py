"""The page's read models. None of them marks anything read, and no request walks the whole history."""

import secrets
from dataclasses import dataclass

from tieline.profiles import DEFAULT
from tieline.rules import names
from tieline.services.context import Context, Signal
from tieline.services.operator.attention import Attention
from tieline.services.operator.contents import Contents
from tieline.services.operator.detail import Detail
from tieline.services.operator.flow import Flow
from tieline.services.operator.rows import Json, Rows
from tieline.services.operator.seat_map import SeatMap
from tieline.services.operator.stats import statistics
from tieline.services.operator.strays import Strays
from tieline.services.operator.task_board import TaskBoard

_CHART_SEATS = 8


@dataclass
class Overview:
    ctx: Context
    rows: Rows
    seat_map: SeatMap
    strays: Strays
    flow: Flow
    detail: Detail
    attention: Attention
    board: TaskBoard
    contents: Contents

    def __post_init__(self) -> None:
        self.changed = Signal()
        self._run, self._changes = secrets.token_hex(4), 0
        for signal in (self.ctx.journal_grew, self.ctx.presence_changed, self.ctx.card_heard):
            signal.callbacks.append(self.touch)

    @property
    def version(self) -> str:
        """Differs after every change, and after a restart."""
        return f"{self._run}.{self._changes}"

    def touch(self) -> None:
        self._changes += 1
        self.changed.fire()

    def waiting(self) -> list[Json]:
        return self.attention.items(self.seat_map.seats(), self.strays.unsent())

    def state(self) -> Json:
        """All that the page shows beside the flow."""
        seats, unsent = self.seat_map.seats(), self.strays.unsent()
        calls = self.ctx.tables.calls.live()
        return {
            "now": self.ctx.now(),
            "head": self.ctx.tables.journal.head(),
            "fault": self.ctx.store.fault,
            "profile": "" if self.ctx.profile == DEFAULT else self.ctx.profile,
            "rooms": self.ctx.tables.rooms.names(),
            "seats": seats,
            "on_call": [
                {"project": row.seat, "agent": row.harness}
                for row in self.seat_map.presence.run_cards.projects()
            ],
            "calls": [self.rows.call(call) for call in calls],
            "waiting": self.attention.items(seats, unsent),
            "strays": self.attention.dismissed.left_of(self.strays.items(unsent)),
            "unlisted": {"asks": self.attention.unlisted_asks(), "parked": self.strays.unlisted_parked()},
            "chart": self._chart(),
        }

    def _chart(self) -> Json:
        totals = statistics(self.ctx)
        seats = [s for s in totals.seats if s.wakeups + s.saved and s.seat != names.OPERATOR]
        return {
            "made": totals.wakeups,
            "saved": sum(totals.saved.values()),
            "bystanders": totals.saved.get("bystander", 0),
            "seats": [{"seat": s.seat, "made": s.wakeups, "saved": s.saved} for s in seats[:_CHART_SEATS]],
            "more": max(0, len(seats) - _CHART_SEATS),
        }
