"""A runner's life: it works when the node says so, rests between asks, and closes when told to."""

import asyncio
import os
import signal
from contextlib import suppress

from tieline import limits
from tieline.errors import TielineError
from tieline.rules.runs import State, Step
from tieline.runner import prompts, threads
from tieline.runner.agent import Agent
from tieline.runner.answers import Answers
from tieline.runner.faults import Failed, GaveUp, Limited
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.notes import Notes
from tieline.runner.place import Place
from tieline_proto import node_pb2 as api

_CUT_SHORT = {
    "refusal": "The agent's model refused the task.",
    "max_tokens": "The agent ran out of tokens before it had answered.",
    "max_turn_requests": "The agent reached its limit of steps before it had answered.",
    "cancelled": "The agent cancelled its turn before it had answered.",
}


class Runner:
    def __init__(self, link: Link, orders: api.Orders, *, attended: bool) -> None:
        """`attended` says that a person started it, and so that nothing would start it again."""
        self._link, self._attended = link, attended
        folder = link.home.run_folder(link.key)
        self.log = Log(os.path.join(folder, "log"), echo=attended)
        self._notes = Notes.load(os.path.join(folder, "notes.json"))
        self._place = Place(link, self.log, self._notes, orders)
        self._agent = Agent(link, self.log, self._notes, orders)
        self._answers = Answers(link, self.log, self._notes, self._place)

    async def serve(self) -> None:
        living = asyncio.create_task(self._live())
        closing = asyncio.create_task(self._link.until([State.CLOSING]))
        signalled = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        tasks = [living, closing, asyncio.create_task(signalled.wait())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._agent.end()
        for task in done:
            task.result()
        if closing in done:
            await self._close(await self._report(Step.LOOK))
        with suppress(TimeoutError):  # The machine may be shutting down, and the node gone for good.
            await asyncio.wait_for(self._report(Step.LEFT), limits.RUN_GRACE)

    async def _live(self) -> None:
        if self._attended:
            await self._agent.ready(self._place, read_only=self._place.terms.read_only)
        while True:
            orders = await self._link.until([State.WORKING])
            try:
                await self._work(orders)
                await self._report(Step.REST)
            except Limited as limit:
                self.log.note(f"The agent has reached a usage limit: {limit}")
                await self._agent.end()
                await self._report(Step.LIMIT, text=str(limit), wait=limit.wait)
                if not self._attended:
                    return
            except (Failed, GaveUp, TielineError, OSError) as fault:
                self.log.note(str(fault))
                await self._agent.end()
                await self._report(
                    Step.GAVE_UP if isinstance(fault, GaveUp) else Step.FAILED, text=str(fault)
                )

    async def _work(self, orders: api.Orders) -> None:
        """An answer that is there already is only sent, so that a crash never has the work done twice."""
        is_ready = [ask.HasField("answer") or bool(ask.cause) for ask in orders.asks]
        self._place.terms = orders.terms
        variables = await self._agent.variables(orders.terms)
        if not any(is_ready):
            await self._place.prepare(orders, variables)
            orders = await self._turns(orders)
        if ready := [ask for ask in orders.asks if ask.HasField("answer") or ask.cause]:
            await self._answers.send(ready, self._agent.transcript.usage, variables)

    async def _turns(self, orders: api.Orders) -> api.Orders:
        types = {ask.type for ask in orders.asks} or {orders.type}
        read_only = orders.terms.read_only or types == {"QUESTION"}
        session = await self._agent.ready(self._place, read_only=read_only)
        # An ask that came meanwhile may need commits or another mode, so it has the next turn.
        told = await self._report(Step.PROMPT, text=" ".join(ask.id for ask in orders.asks))
        orders.doorbell = told.doorbell
        prompt = prompts.waking(
            orders,
            read_only=read_only,
            has_worktree=bool(self._place.worktree),
            remembers=self._agent.remembers,
        )
        if not prompt or told.state != State.WORKING:
            return told
        for left in reversed(range(limits.RUN_NUDGES + 1)):
            self.log.write("prompt", prompt)
            denials = self._agent.permissions.denials = []
            turn = await session.turn(prompt)
            self._agent.remembers = True
            orders = await self._report(Step.LOOK)
            owes = any(ask.prompted and not (ask.HasField("answer") or ask.blocked) for ask in orders.asks)
            was_stopped = turn.stop_reason == "cancelled" or not self._agent.transcript.last_words
            has_news = any(denial.is_persons_word for denial in denials)
            if not (left and owes and denials and (was_stopped or has_news)):
                break
            prompt = prompts.after_denials(denials)
        if owes and not orders.awaits_answer and turn.stop_reason in _CUT_SHORT:
            raise GaveUp(f"{_CUT_SHORT[turn.stop_reason]} {turn.closing[: limits.LINE]}".strip())
        return await self._report(Step.SPOKE, text=turn.closing[: limits.TEXT_BYTES // 4])

    async def _close(self, orders: api.Orders) -> None:
        if failing := [ask for ask in orders.asks if ask.cause]:
            await self._answers.send(failing, self._agent.transcript.usage, None)
            orders = await self._report(Step.LOOK)
        if (worktree := self._place.worktree) and orders.delivered:
            with suppress(TielineError):
                await self._answers.keep()
                if await threads.whole(worktree.remove):
                    self.log.note("Removed the worktree, as it holds nothing that was not delivered.")
            await self._report(Step.CLEARED, worktree=worktree.folder if worktree.exists else "")

    async def _report(self, step: Step, **fields: object) -> api.Orders:
        if isinstance(words := fields.get("text"), str):
            fields["text"] = words.encode(errors="replace").decode()
        return await self._link.report(step, usage=self._agent.transcript.usage, **fields)
