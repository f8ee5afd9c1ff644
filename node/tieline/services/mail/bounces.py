"""Tells an entry's writer that it failed on a machine, or woke nobody there: once, in none of its words."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import names, text
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.journal import Journal
from tieline.services.mail.filing import Filing
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline_proto.events_pb2 import Entry, Mark

_GIVEN_UP = "is given up, with no delivery confirmed on"


@dataclass
class Bounces:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    receipts: Receipts
    filing: Filing

    def heard(self, device: str, mark: Mark, at: float) -> None:
        """Takes a peer's mark, and passes on any bad news in it."""
        filed = self.receipts.heard(device, mark, at)
        if not filed or filed.author or filed.kind == "notice":
            return
        if mark.state == Stage.UNDELIVERABLE:
            self._report(filed, device, _GIVEN_UP)
        elif mark.wake == Reason.CAP:
            self._report(filed, device, "arrived but woke nobody on")

    def check_local(self, filed: Filed, entry: Entry) -> None:
        """A seat here may have been pruned since it wrote what the entry replies to, or an agent refused."""
        named = (to.seat for to in entry.to if not to.device and not names.is_project(to.seat))
        is_missing = any(not self.ctx.tables.seats.get(seat) for seat in named if seat != names.OPERATOR)
        if is_missing or any(one.failed_at for one in self.ctx.tables.receipts.from_device(filed.id, HERE)):
            self._report(filed, HERE, _GIVEN_UP)

    def cut_off(self, device: str, after: int, reason: str, upto: int = 2**63 - 1) -> None:
        """Tells the writers of entries between two journal positions that the device will never get them."""
        for filed in self.ctx.tables.entries.own_between(after, upto):
            self.fail(filed, device, reason)

    def fail(self, filed: Filed, device: str, reason: str) -> None:
        entry, note = self.entries.body(filed), text.opening(reason, limits.LINE)
        seats = [to.seat for to in entry.to if to.device == device]
        if not entry.to:
            seats = self.ctx.tables.rooms.present(entry.room, device)
        if not seats or self.ctx.tables.receipts.from_device(filed.id, device):
            return
        words = f"Not delivered to {self.directory.host(device).name}: {note}"
        self.journal.note("undeliverable", words, seat=filed.seat, entry=filed.id)
        for seat in seats:
            self.heard(
                device, Mark(entry=filed.id, seat=seat, state=Stage.UNDELIVERABLE, note=note), self.ctx.now()
            )

    def _report(self, filed: Filed, device: str, what: str) -> None:
        """A broadcast that asks nothing is only traced."""
        if (filed.state == "open" or self.entries.body(filed).to) and self.ctx.tables.entries.report(
            filed, device
        ):
            host = self.directory.host(device).name
            notice = f"Your entry {filed.id} {what} {host}. `tieline status {filed.id}` says why."
            self.filing.tell(
                filed.seat, notice, about=filed.id, wake=filed.state == "open" and what == _GIVEN_UP
            )
