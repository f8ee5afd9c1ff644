"""The page's read models. None of them marks anything read, and no request walks the whole history."""

import secrets

from tieline.rules import names
from tieline.services.context import Signal
from tieline.services.core import Core
from tieline.services.operator.attention import Attention
from tieline.services.operator.backlog import Backlog
from tieline.services.operator.detail import Detail
from tieline.services.operator.flow import Flow
from tieline.services.operator.rows import Json, Rows
from tieline.services.operator.seating import Seating
from tieline.services.operator.strays import Strays

_CHART_SEATS = 8


class Overview:
    def __init__(self, core: Core) -> None:
        self._core, ctx = core, core.ctx
        self._rows = rows = Rows(core)
        self._seating, self._strays = Seating(core), Strays(core, Backlog(core))
        self.flow, self.detail = Flow(core, rows), Detail(core, rows)
        self.attention = Attention(core, rows)
        self.changed = Signal()
        self._run, self._changes = secrets.token_hex(4), 0
        for signal in (ctx.journal_grew, ctx.presence_changed, ctx.card_heard):
            signal.callbacks.append(self.touch)

    @property
    def version(self) -> str:
        """Differs after every change, and after a restart."""
        return f"{self._run}.{self._changes}"

    def touch(self) -> None:
        self._changes += 1
        self.changed.fire()

    def state(self) -> Json:
        """All that the page shows beside the flow."""
        core = self._core
        seats, unsent = self._seating.seats(), self._strays.unsent()
        calls = core.ctx.tables.calls.select("INDEXED BY calls_live WHERE state != 'ended' ORDER BY seq")
        return {
            "version": self.version,
            "now": core.ctx.now(),
            "head": core.journal.head(),
            "fault": core.ctx.store.fault,
            "rooms": core.ctx.store.column("SELECT name FROM rooms ORDER BY archived, name"),
            "seats": seats,
            "calls": [self._rows.call(call) for call in calls],
            "waiting": self.attention.items(seats, unsent),
            "strays": self._strays.items(unsent),
            "chart": self._chart(),
        }

    def _chart(self) -> Json:
        totals = self._core.logbook.statistics()
        seats = [s for s in totals.seats if s.wakeups + s.saved and s.seat != names.OPERATOR]
        return {
            "made": totals.wakeups,
            "saved": sum(totals.saved.values()),
            "bystanders": totals.saved.get("bystander", 0),
            "seats": [{"seat": s.seat, "made": s.wakeups, "saved": s.saved} for s in seats[:_CHART_SEATS]],
            "more": max(0, len(seats) - _CHART_SEATS),
        }
