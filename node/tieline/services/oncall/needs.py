"""What a run is owed and what it waits for, as its mail shows. Nothing here writes."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import entries
from tieline.rules.authority import Power
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.index import Entries
from tieline.services.journal import MAIL
from tieline.services.mail.impasses import Impasses
from tieline.services.seats.trust import Trust
from tieline.store.entries import Filed
from tieline.store.runs import Run, RunAsk


@dataclass
class Needs:
    ctx: Context
    entries: Entries
    attachments: Attachments
    trust: Trust
    impasses: Impasses

    def has_work(self, run: Run, asks: list[RunAsk]) -> bool:
        """Mail alone resumes a stopped agent only while it still owes an answer."""
        if any(not ask.prompted or ask.draft is not None for ask in asks):
            return True
        if any(not ask.blocked for ask in asks) and not self.awaits_answer(run):
            return True
        return bool((asks or run.pid) and self.new_mail(run))

    def new_mail(self, run: Run) -> list[Filed]:
        """What is due to wake it, from those who may start it or whom it has asked."""
        tables = self.ctx.tables
        due = tables.inbox.due(run.seat, self.ctx.now(), only_interrupts=False)
        found = (tables.entries.get(letter.entry) for letter in due if letter.arrival > run.rung)
        return [filed for filed in found if filed and (run.attended or self._may_prompt(filed, run))]

    def has_unread_answer(self, run: Run) -> bool:
        return any(self._answers_it(filed, run) for filed in self.new_mail(run))

    def awaits_answer(self, run: Run) -> bool:
        if any(event.entry.type in entries.ASKS for event in self.ctx.tables.parked.of(run.seat)):
            return True
        mine = self.ctx.tables.entries.open_asks(run.seat, limits.BOARD)
        return any(self.entries.state(filed) == "open" and not self.impasses.why(filed) for filed in mine)

    def is_delivered(self, run: Run) -> bool:
        """Whether every answer, with its commits, is on its asker's machine."""
        return all(map(self._has_arrived, self.ctx.tables.run_asks.of_run(run.key)))

    def is_called_off(self, ask: RunAsk) -> bool:
        """Work that has begun goes on past its ask's expiry."""
        filed = self.ctx.tables.entries.get(ask.entry)
        if not filed or not self.entries.directory.is_member(ask.device):
            return True
        state = self.entries.state(filed)
        return state in entries.STALE and not (state == "expired" and ask.prompted)

    def _may_prompt(self, filed: Filed, run: Run) -> bool:
        return self._answers_it(filed, run) or self.trust.may(filed.author, Power.START, run.project)

    def _answers_it(self, filed: Filed, run: Run) -> bool:
        """Anyone in the room may comment on its ask, and a comment has no outcome."""
        parent = self.ctx.tables.entries.get(filed.re) if filed.outcome is not None else None
        return parent is not None and parent.type in entries.ASKS and parent.sender == (HERE, run.seat)

    def _has_arrived(self, ask: RunAsk) -> bool:
        if ask.outcome is None:
            return False
        if not (ask.answer and ask.device and self.entries.directory.is_member(ask.device)):
            return True
        if not (filed := self.ctx.tables.entries.get(ask.answer)):
            return not any(event.id == ask.answer for event in self.ctx.tables.parked.latest())
        entry = self.entries.body(filed)
        size = sum(file.size for file in entry.attachments)
        has_text = self.ctx.peers.progress(ask.device, MAIL, filed.seq) == "delivered"
        return has_text and self.attachments.confirmed(filed.id, entry, ask.device) == size
