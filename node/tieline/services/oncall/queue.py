"""Which of a project's queued runs may work now, and what the rest wait for."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import runs, usage
from tieline.rules.runs import State, Step
from tieline.services.context import Context
from tieline.services.runs.book import Book
from tieline.store.runs import Run
from tieline_proto import node_pb2 as api

_CAPPED = "the cap of {} on a day's {} is reached, and it goes on by itself when that lifts"


@dataclass
class Queue:
    ctx: Context
    book: Book

    def fronts(self) -> list[Run]:
        """Of each line, one more than could start now."""
        table = self.ctx.tables.runs
        firsts = table.first_in_each_line()
        return [run for first in firsts for run in table.line_of(first, self.book.terms(first).max + 1)]

    def serve(self, project: list[Run]) -> None:
        """`project` holds its active runs and the fronts of its lines, in order."""
        terms = self.book.terms(project[0])
        starts, cost = self.ctx.tables.spending.total(terms.project, self.ctx.now() - limits.DAY)
        # A start is counted once its agent is up, so those on their way are added here.
        starts += sum(run.state in runs.UNDER_WAY and not run.is_counted for run in project)
        working = sum(run.state in runs.HOLDS_SLOT for run in project)
        is_limited = any(run.state is State.LIMITED for run in project)
        for run in [run for run in project if run.state is State.QUEUED]:
            if is_limited:
                why = "the provider's usage limit was reached, and it goes on by itself when that resets"
            elif terms.HasField("daily_cost") and (cost or 0) >= terms.daily_cost:
                why = _CAPPED.format(usage.money(terms.daily_cost), "cost")
            elif starts >= terms.daily_starts and not (run.pid or run.failures):
                why = _CAPPED.format(terms.daily_starts, "starts")
            elif working >= terms.max:
                why = f"it waits its turn, as at most {terms.max} may work at once"
            elif self._folder_is_taken(run, project, terms):
                why = "it waits its turn, as outside a git repository requests run one at a time"
            else:
                working, starts = working + 1, starts + (not run.is_counted)
                self.book.move(run, Step.GO if run.pid else Step.LAUNCH)
                continue
            self.book.explain(run, why)
        waiting = (run for run in project if run.state is State.QUEUED and not (run.pid or run.failures))
        for last in {run.type: run for run in waiting}.values():
            for seat in self.ctx.tables.runs.share_why(last):
                self.ctx.card_is_stale(seat)
        self._make_room(project, terms.max - working)

    def _folder_is_taken(self, run: Run, project: list[Run], terms: api.Terms) -> bool:
        if terms.is_repository or terms.read_only or run.type != "REQUEST":
            return False
        others = (other for other in project if other is not run and other.type == "REQUEST")
        return any(other.state in runs.UNDER_WAY or other.state is State.CLOSING for other in others)

    def _make_room(self, project: list[Run], free: int) -> None:
        """An idle agent holds hundreds of megabytes, so it stays only while a slot is free."""
        idle = sorted((run for run in project if run.state is State.IDLE), key=lambda run: -run.since)
        for run in idle[max(0, free) :]:
            self.book.move(run, Step.CLOSE)
