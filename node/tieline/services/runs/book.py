"""The runs of this machine. Every change of a run's state is made here, by the table in `rules/runs.py`."""

from dataclasses import dataclass, field

from tieline import limits
from tieline.rules import runs, text
from tieline.rules.runs import State, Step
from tieline.services.context import Context, Signal
from tieline.services.journal import Journal
from tieline.services.seats.presence import Presence
from tieline.store.entries import Filed
from tieline.store.runs import Run, RunAsk
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_ACTIVITIES = {State.STARTING: "busy", State.WORKING: "busy", State.NEEDS_USER: "needs_user"}


@dataclass
class Book:
    ctx: Context
    journal: Journal
    presence: Presence
    changed: Signal = field(default_factory=Signal)  # After the commit.

    def terms(self, run: Run) -> api.Terms:
        current = None if run.attended else self.ctx.tables.on_call.terms(run.project)
        return current or api.Terms.FromString(run.terms)

    def seat(self, run: Run) -> Seat | None:
        """None if another session has taken its name since."""
        seat = self.ctx.tables.seats.get(run.seat)
        return seat if seat and seat.holder == run.key else None

    def of_seat(self, seat: Seat) -> Run | None:
        return self.ctx.tables.runs.get(seat.holder) if seat.holder.startswith(runs.KEY_PREFIX) else None

    def give(self, run: Run, filed: Filed) -> None:
        tables = self.ctx.tables
        if not tables.run_asks.get(filed.id, run.key):
            if not tables.run_asks.open_of(run.key):
                tables.runs.set_position(run, filed.seq)
            tables.run_asks.add(RunAsk(filed.id, run.key, filed.seq, filed.author))
            if run.state is not State.LIMITED:
                self.move(run, Step.WORK)
            self.stir(run)

    def move(self, run: Run, step: Step, why: str = "") -> bool:
        if (state := runs.after(run.state, step)) is run.state:
            return False
        tables = self.ctx.tables
        tables.runs.set_state(run, state, self.ctx.now(), text.opening(why, limits.LINE))
        if state is State.QUEUED:
            tables.runs.set_tries(run, run.failures, 0)
        if state in (State.IDLE, State.ENDED) and not tables.run_asks.open_of(run.key):
            tables.runs.start_afresh(run)
        if (seat := self.seat(run)) and not seat.away:
            self.presence.set_activity(seat, _ACTIVITIES.get(state, "idle"))
        self.stir(run)
        return True

    def explain(self, run: Run, why: str) -> None:
        if run.why != why:
            self.ctx.tables.runs.set_why(run, why)
            self.ctx.card_is_stale(run.seat)

    def fail(self, run: Run, cause: str, *, for_good: bool = False) -> None:
        """Work that was under way is tried once more, and after that its asks fail."""
        if run.state not in runs.UNDER_WAY:
            return
        if not self.ctx.tables.run_asks.open_of(run.key):
            self.note(run, f"failed, and owes no answer. {cause}")
            self.move(run, Step.REST if run.attended else Step.CLOSE)
            return
        self.ctx.tables.runs.set_tries(run, run.failures + 1, run.closings)
        if for_good or not runs.may_retry(run.failures):
            self.close(run, cause if for_good else f"{cause}\nThis was the second try.")
        else:
            self.note(run, f"is tried again. {cause}")
            self.move(run, Step.RETRY, "it failed once, and is tried again")

    def close(self, run: Run, cause: str) -> None:
        """Ends the agent, and fails its open asks with the cause."""
        for ask in self.ctx.tables.run_asks.open_of(run.key):
            self.ctx.tables.run_asks.set_cause(ask, cause)
        self.note(run, f"is closed. {cause}")
        self.move(run, Step.CLOSE)

    def note(self, run: Run, words: str) -> None:
        self.journal.note("run", f"{run.seat} {text.opening(words, limits.LINE)}", seat=run.seat)

    def stir(self, run: Run | None = None) -> None:
        self.ctx.card_is_stale(run.seat if run else "")
        self.ctx.store.after_commit(self.changed.fire)
