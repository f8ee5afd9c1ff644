"""A runner's reports, and the orders that it gets back."""

from contextlib import nullcontext
from dataclasses import dataclass

from tieline import limits
from tieline.durations import spoken
from tieline.errors import Conflict, Forbidden, Invalid
from tieline.rules import names, runs
from tieline.rules.dialogs import Standing
from tieline.rules.runs import State, Step
from tieline.services.context import Context
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.oncall.dispatch import Dispatch
from tieline.services.oncall.needs import Needs
from tieline.services.runs.book import Book
from tieline.services.seats import sessions
from tieline.services.seats.waiters import Waiter
from tieline.services.wake.waking import Waking
from tieline.store.runs import Run, RunAsk
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_LIMITED = "the provider's usage limit was reached, so it rests for {} and then goes on by itself"


@dataclass
class Reports:
    ctx: Context
    book: Book
    needs: Needs
    dispatch: Dispatch
    dialogs: Dialogs
    waking: Waking

    def take(self, seat: Seat, report: api.RunReport) -> api.Orders:
        if report.step not in runs.REPORTED:
            raise Invalid(f"{report.step[: limits.NAME]!r} is not a step that a runner reports.")
        if report.HasField("terms") and not self.ctx.tables.runs.get(report.key):
            self._attend(seat, report)
        run, doorbell = self._own(seat, report.key, report.launch), ""
        if run.number and run.pid != report.pid:
            raise Forbidden("Only a run's own runner reports for it.")
        if report.number > run.number:
            self.ctx.tables.runs.set_number(run, report.number)
            self._record(run, report)
            doorbell = self._step(run, seat, report)
        return self._orders(run, doorbell)

    async def orders_when(self, seat: Seat, request: api.AwaitOrdersRequest) -> api.Orders:
        """A runner always waits to hear that it must close, and through that wait its seat is wakeable."""
        is_watch = State.CLOSING in request.states
        with (
            self.waking.waiters.waiting(seat.name, Waiter("", False)) if is_watch else nullcontext() as queue
        ):
            if queue and self.book.changed.fire not in queue.changed.callbacks:
                queue.changed.callbacks.append(self.book.changed.fire)
            while (run := self._own(seat, request.key, request.launch)).state not in request.states:
                await self.book.changed.wait()
            return self._orders(run, "")

    async def permit(self, seat: Seat, request: api.PermitRequest) -> api.Verdict:
        write = self.ctx.store.write
        await write(lambda: self._ask(seat, request))
        while True:
            await self.dialogs.until_answered(request.id)
            if verdict := await write(lambda: self._take_verdict(seat, request)):
                return verdict

    def _ask(self, seat: Seat, request: api.PermitRequest) -> None:
        run = self._own(seat, request.key, request.launch)
        if self.ctx.tables.dialogs.get(request.id, names.HERE):
            return
        if run.state not in (State.WORKING, State.NEEDS_USER):
            raise Conflict("The run is not at work, so there is nothing to allow.")
        self.dialogs.close_of(run.seat)
        self.dialogs.open(request.id, run.seat, request.tool, request.input)
        self.book.move(run, Step.ASK, "it waits for a person to answer a permission dialog")

    def _take_verdict(self, seat: Seat, request: api.PermitRequest) -> api.Verdict | None:
        run = self._own(seat, request.key, request.launch)
        if run.state not in (State.WORKING, State.NEEDS_USER):
            self.dialogs.close_of(run.seat)
        state, verdict = self.dialogs.take(request.id)
        if state in (Standing.APPROVED, Standing.DENIED):
            self.book.move(run, Step.ANSWERED)
        return None if state is Standing.OPEN else verdict

    def _own(self, seat: Seat, key: str, launch: int) -> Run:
        run = self.ctx.tables.runs.get(key)
        if not run or (run.seat, run.launch) != (seat.name, launch):
            raise Conflict("This runner's run is over, or has another runner now.")
        return run

    def _attend(self, seat: Seat, report: api.RunReport) -> None:
        if seat.holder != report.key or not report.key.removeprefix(runs.KEY_PREFIX).isalnum():
            raise Forbidden("A run's key must be the session id of its seat.")
        terms, agent = report.terms.SerializeToString(), names.checked(report.terms.agent, "harness")
        run = Run(
            report.key, seat.name, seat.project, terms, State.IDLE, self.ctx.now(), attended=True, launch=1
        )
        self.ctx.tables.runs.add(run)
        self.ctx.tables.seats.set_present(seat, seat.liveness, agent, headless=False)
        self.book.stir(run)

    def _record(self, run: Run, report: api.RunReport) -> None:
        tables, now = self.ctx.tables, self.ctx.now()
        tables.runs.set_process(run, report.pid, sessions.started(report.pid) or 0)
        if (cost := report.usage.cost - (run.cost or 0)) > 0 and not run.attended:
            tables.spending.add(run.project, now, 0, cost)
        if tables.runs.set_usage(run, report.usage):
            self.ctx.card_is_stale(run.seat)
        if report.worktree or report.step == Step.CLEARED:
            tables.runs.set_worktree(
                run, report.worktree, is_kept=bool(report.worktree) and report.step == Step.CLEARED
            )

    def _step(self, run: Run, seat: Seat, report: api.RunReport) -> str:
        tables, asks = self.ctx.tables, self.ctx.tables.run_asks.open_of(run.key)
        match step := Step(report.step):
            case Step.STARTED:
                self.book.move(run, step)
            case Step.OPENED:
                self._opened(run, seat, report, asks)
            case Step.PROMPT if run.state is State.WORKING:
                return self._prompt(run, seat, [ask for ask in asks if ask.entry in report.text.split()])
            case Step.SPOKE:
                self.book.move(run, Step.ANSWERED)  # A dialog does not outlast its turn.
                self._keep_closing_message(run, asks, report.text)
            case Step.ANSWERING:
                for ask in asks:
                    tables.run_asks.set_released(ask, released=ask.draft is not None or bool(ask.cause))
            case Step.LIMIT if run.state in runs.UNDER_WAY:
                wait = report.wait or limits.RUN_LIMIT_WAIT
                tables.runs.set_not_before(run, self.ctx.now() + wait)
                self.book.move(run, step, _LIMITED.format(spoken(wait)))
                if not run.attended:
                    tables.runs.next_launch(run)
            case Step.FAILED | Step.GAVE_UP:
                self.book.fail(run, report.text, for_good=step is Step.GAVE_UP)
            case Step.LEFT:
                self.dispatch.lost(run, "Its runner was ended by a signal.")
            case Step.WAIT | Step.READY | Step.REST:
                self.book.move(run, step, report.text)
        return ""

    def _opened(self, run: Run, seat: Seat, report: api.RunReport, asks: list[RunAsk]) -> None:
        tables = self.ctx.tables
        tables.runs.set_session(run, report.session, report.resume)
        if not run.attended:
            tables.spending.add(run.project, self.ctx.now(), 1, None)
            tables.seats.set_folder(seat, run.worktree or self.book.terms(run).folder)
            filed = tables.entries.get(asks[0].entry) if asks else None
            if not self.book.presence.rooms.of(seat):
                self.book.presence.rooms.join(seat, (filed and filed.room) or "main")
        self.book.presence.forget_instructions(seat)

    def _prompt(self, run: Run, seat: Seat, asks: list[RunAsk]) -> str:
        for ask in asks:
            self.ctx.tables.run_asks.set_prompted(ask)
        self.ctx.tables.runs.set_rung(run, self.ctx.tables.journal.head())
        wakeup = self.waking.claim(seat)
        return wakeup.doorbell if wakeup else ""

    def _keep_closing_message(self, run: Run, asks: list[RunAsk], words: str) -> None:
        """Not while the agent waits for an answer itself, or has news that it has yet to read."""
        if not (self.needs.awaits_answer(run) or self.needs.has_unread_answer(run)):
            for ask in asks:
                if ask.prompted and not ask.blocked and ask.draft is None:
                    self.ctx.tables.run_asks.set_draft(
                        ask, api.SendRequest(text=words), is_closing_message=True
                    )

    def _orders(self, run: Run, doorbell: str) -> api.Orders:
        orders = api.Orders(seat=run.seat, state=run.state, terms=self.book.terms(run), type=run.type)
        orders.session, orders.doorbell = run.session, doorbell
        orders.usage.CopyFrom(run.usage)
        orders.awaits_answer = self.needs.awaits_answer(run)
        orders.delivered = run.state is State.CLOSING and self.needs.is_delivered(run)
        for ask in self.ctx.tables.run_asks.open_of(run.key):
            if filed := self.ctx.tables.entries.get(ask.entry):
                told = orders.asks.add(id=filed.id, type=filed.type, cause=ask.cause)
                told.sender = self.needs.entries.directory.name(filed.sender)
                told.has_commits = self.needs.entries.body(filed).HasField("commits")
                told.prompted, told.blocked = bool(ask.prompted), bool(ask.blocked)
                if ask.draft is not None:
                    draft = api.SendRequest.FromString(ask.draft)
                    told.answer, told.tldr, told.outcome = draft.text, draft.tldr, draft.outcome
                    told.attach.extend(draft.attach)
                    told.is_closing_message = bool(ask.is_closing_message)
        return orders
