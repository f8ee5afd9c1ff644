"""Brings every run to the state that its asks, its process and the clock call for.

It keeps nothing in memory, and may be run at any time: a node that has restarted just runs it again.
"""

from collections import defaultdict
from dataclasses import dataclass

from tieline import limits
from tieline.durations import spoken
from tieline.errors import TielineError
from tieline.rules import entries, runs, text
from tieline.rules.authority import Power
from tieline.rules.runs import State, Step
from tieline.services.attendance import Attendance
from tieline.services.context import Context
from tieline.services.mail.sending import Sending
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.oncall.needs import Needs
from tieline.services.oncall.queue import Queue
from tieline.services.runs.book import Book
from tieline.store import steps
from tieline.store.runs import Run, RunAsk
from tieline_proto import node_pb2 as api


@dataclass
class Dispatch:
    ctx: Context
    book: Book
    needs: Needs
    queue: Queue
    dialogs: Dialogs
    sending: Sending
    attendance: Attendance

    def advance(self) -> list[Run]:
        """Gives the runs for which a runner must now be launched."""
        tables, closing = self.ctx.tables, set[str]()
        for key in self._to_tend():
            if run := tables.runs.get(key):
                self._tend(run, self._still_wanted(run))
                if run.state is State.CLOSING:
                    closing.add(key)
            steps.may_commit()
        found = sorted([*tables.runs.active(), *self.queue.fronts()], key=lambda run: run.position)
        projects = defaultdict[str, list[Run]](list)
        for run in found:
            if run.state is State.QUEUED:
                self._still_wanted(run)
            if run.attended:
                self.book.move(run, Step.GO)
            else:
                projects[run.project].append(run)
        for project in projects.values():
            self.queue.serve(project)
        # One that began to close after its turn above may yet do without a runner.
        due = (run for run in found if run.state is not State.CLOSING or run.key in closing)
        launches = [run for run in due if run.state in runs.NEEDS_RUNNER and not run.pid]
        for run in launches:
            tables.runs.next_launch(run)
        return launches

    def lost(self, run: Run, cause: str) -> None:
        """Its runner is gone, and so is all that it had started."""
        tables = self.ctx.tables
        tables.runs.next_launch(run)
        for ask in tables.run_asks.open_of(run.key):
            tables.run_asks.set_released(ask, released=False)
        if run.attended and run.state is not State.CLOSING:
            self.book.close(run, cause)
        elif run.state is State.IDLE:
            self._end(run)
        else:
            self.book.fail(run, cause)
        self.book.stir(run)

    def watch_over(self) -> None:
        """An ask of this node's that waits in a run's queue, or is being worked on, has not stalled."""
        tables, now = self.ctx.tables, self.ctx.now()
        for filed in tables.entries.stalling(now):
            for delivery in self.needs.entries.deliveries(filed.id):
                place = delivery.place
                run = tables.remote_runs.get(place) if place.device else tables.runs.of_seat(place.seat)
                if run and run.state != State.ENDED and self.needs.entries.directory.in_contact(place.device):
                    tables.entries.set_stalls_at(filed, now + self.ctx.settings.silence_timeout)

    def _to_tend(self) -> list[str]:
        """A run in line needs nothing for as long as its asks stand."""
        tables, may = self.ctx.tables, self.needs.trust.may
        barred = [asker for asker in tables.run_asks.askers() if not may(asker[0], Power.START, asker[1])]
        in_doubt = tables.run_asks.runs_in_doubt(self.ctx.now(), barred)
        return list(dict.fromkeys([*(run.key for run in tables.runs.active()), *in_doubt]))

    def _still_wanted(self, run: Run) -> list[RunAsk]:
        for ask in (asks := self.ctx.tables.run_asks.open_of(run.key)):
            if self.needs.is_called_off(ask):
                self.ctx.tables.run_asks.close(ask, "cancelled")
                self.book.note(run, f"drops {ask.entry}, which is no longer wanted.")
                self.book.stir(run)
        left = [ask for ask in asks if ask.outcome is None]
        if not run.attended and any(ask.outcome and (ask.prompted or not left) for ask in asks):
            self.book.move(run, Step.CLOSE)
        if run.attended or run.state is State.CLOSING:
            return left
        if not all(self.needs.trust.may(ask.device, Power.START, run.project) for ask in left):
            self.book.close(run, "The machine that asked may no longer start agents in this project.")
            return self.ctx.tables.run_asks.open_of(run.key)
        return left

    def _tend(self, run: Run, asks: list[RunAsk]) -> None:
        waited = self.ctx.now() - run.since
        if run.state is not State.NEEDS_USER and run.launch:
            self.dialogs.close_of(run.seat)
        if run.state is State.CLOSING and not run.pid:
            self._close_unaided(run, asks)
            asks = [ask for ask in asks if ask.outcome is None]
        if run.state is State.WORKING and not run.attended:
            if run.spent + waited > (limit := self.book.terms(run).time_limit):
                self.book.close(run, f"It was stopped at the time limit of {spoken(limit)}.")
        elif run.state is State.LIMITED:
            if self.ctx.now() >= run.not_before:
                self.book.move(run, Step.WORK)
        elif run.state in (State.IDLE, State.ENDED):
            self._rest(run, self._adopt(run) if run.attended else asks, waited)

    def _rest(self, run: Run, asks: list[RunAsk], waited: float) -> None:
        if self.needs.has_work(run, asks):
            self.book.move(run, Step.WORK)
        elif run.state is State.IDLE and waited > limits.RUN_IDLE and not run.attended:
            self.book.move(run, Step.CLOSE)
        elif run.state is State.ENDED and run.worktree and not run.is_kept and self.needs.is_delivered(run):
            self.book.move(run, Step.CLOSE)
            self.ctx.tables.runs.set_tries(run, run.failures, run.closings + 1)
        elif asks:
            self.book.explain(run, "it waits for an answer to a question of its own")

    def _adopt(self, run: Run) -> list[RunAsk]:
        """A runner that a person started holds an ordinary seat, and owes what is addressed to that."""
        for filed in self.needs.new_mail(run) if run.pid else ():
            is_ask = filed.type in entries.ASKS and filed.kind == "message"
            if is_ask and self.needs.entries.body(filed).to:
                self.book.give(run, filed)
        return self.ctx.tables.run_asks.open_of(run.key)

    def _close_unaided(self, run: Run, asks: list[RunAsk]) -> None:
        """With a worktree, a runner is launched to send what is in it. Failing that, the node answers."""
        tables, failing = self.ctx.tables, [ask for ask in asks if ask.cause]
        if failing and run.worktree and run.closings < limits.RUN_CLOSINGS:
            tables.runs.set_tries(run, run.failures, run.closings + 1)
            return
        if run.worktree and run.closings >= limits.RUN_CLOSINGS:
            tables.runs.set_worktree(run, run.worktree, is_kept=True)
        for ask in failing:
            self._answer(run, ask)
        self._end(run)

    def _answer(self, run: Run, ask: RunAsk) -> None:
        words = ask.cause + (f"\nWhat it had made is left in {run.worktree}." if run.worktree else "")
        request = api.SendRequest(re=ask.entry, text=words, outcome="failed", queue_if_limited=True)
        request.tldr = text.opening(words, limits.TLDR) if len(words) > limits.TLDR_REQUIRED else ""
        self.ctx.tables.run_asks.set_released(ask, released=True)
        answer = ""
        try:
            with self.ctx.store.transaction():
                if seat := self.ctx.tables.seats.get(run.seat):
                    answer = self.sending.send(seat, request, reply=True).id
        except TielineError as error:
            self.book.note(run, f"could not answer {ask.entry}: {error}")
        self.ctx.tables.run_asks.close(ask, "failed", answer)
        self.book.stir(run)

    def _end(self, run: Run) -> None:
        """A seat that still owes an answer stays, so that its ask is not handed to another."""
        self.book.move(run, Step.GONE)
        if (seat := self.book.seat(run)) and not self.ctx.tables.run_asks.open_of(run.key):
            self.attendance.end(seat)
