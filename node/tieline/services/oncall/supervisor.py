"""Launches runners and notices their end. They outlive the node, and the next takes them over."""

import asyncio
import logging
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tieline import limits, processes
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.rules.runs import State
from tieline.services.context import Context
from tieline.services.oncall.dispatch import Dispatch
from tieline.services.seats import sessions
from tieline.store import steps
from tieline.store.runs import Run

_WHILE_RUNNING, _WHILE_WAITING, _WHILE_IDLE = 0.5, 2.0, 3_600.0  # Seconds between two looks.
_DEADLINES = {State.STARTING: limits.RUN_START_TIME, State.CLOSING: limits.RUN_CLOSE_TIME}

log = logging.getLogger(__name__)


@dataclass
class Supervisor:
    home: Home
    ctx: Context
    dispatch: Dispatch

    async def serve(self) -> None:
        stirred = asyncio.Event()
        self.dispatch.book.changed.callbacks.append(stirred.set)
        while True:
            stirred.clear()
            pause = _WHILE_WAITING
            try:
                pause = await self._round()
            except Unavailable:
                pass  # The store has logged it.
            except Exception:
                log.exception("A round of the runs failed")
            with suppress(TimeoutError):
                await asyncio.wait_for(stirred.wait(), pause)

    async def _round(self) -> float:
        tables = self.ctx.tables
        await asyncio.gather(*(self._look_at(run) for run in tables.runs.active() if run.pid))
        if not (tables.run_asks.count_open() or tables.runs.unfinished()):
            await self._forget()
            return _WHILE_IDLE
        await asyncio.gather(*map(self._launch, await steps.write(self.ctx.store, self.dispatch.advance)))
        return _WHILE_RUNNING if any(run.pid for run in tables.runs.active()) else _WHILE_WAITING

    async def _look_at(self, run: Run) -> None:
        cause = "Its runner died, or its machine was restarted."
        if sessions.is_running(run.pid, run.pid_start):
            if self.ctx.now() - run.since < _DEADLINES.get(run.state, float("inf")):
                return
            cause = "Its runner hung."
            with suppress(ProcessLookupError):
                os.kill(run.pid, signal.SIGKILL)
        await asyncio.to_thread(processes.end, self.home, run.key)
        await self.ctx.store.write(partial(self._lost, run, cause))

    def _lost(self, launched: Run, cause: str) -> None:
        if (run := self.ctx.tables.runs.get(launched.key)) and run.launch == launched.launch:
            self.dispatch.lost(run, cause)

    async def _launch(self, run: Run) -> None:
        try:
            os.makedirs(folder := self.home.run_folder(run.key), 0o700, exist_ok=True)
            with open(os.path.join(folder, "log"), "ab") as output:
                parent = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "tieline.runner", run.key, str(run.launch)),
                    cwd=self.home.path,
                    env={**os.environ, "TIELINE_HOME": self.home.path},
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=output,
                    start_new_session=True,
                )
            pid = int((await parent.communicate())[0])
        except (OSError, ValueError) as error:
            await self.ctx.store.write(partial(self._lost, run, f"Its runner could not be started: {error}."))
        else:
            await self.ctx.store.write(partial(self._launched, run, pid))

    def _launched(self, launched: Run, pid: int) -> None:
        if (run := self.ctx.tables.runs.get(launched.key)) and run.launch == launched.launch:
            self.ctx.tables.runs.set_process(run, pid, sessions.started(pid) or 0)

    async def _forget(self) -> None:
        """Runs that ended long ago go, with their logs."""
        tables, before = self.ctx.tables, self.ctx.now() - limits.PRUNE_AGE

        def remove() -> list[Run]:
            for run in tables.runs.kept():
                if not os.path.isdir(run.worktree):
                    tables.runs.set_worktree(run, "", is_kept=False)
            for run in (old := tables.runs.old(before)):
                for ask in tables.run_asks.of_run(run.key):
                    tables.run_asks.remove(ask)
                tables.runs.remove(run)
                self.ctx.card_is_stale(run.seat)
            tables.spending.forget_before(before)
            tables.dialogs.forget_before(self.ctx.now() - limits.DAY)
            return old

        for run in await self.ctx.store.write(remove):
            await asyncio.to_thread(shutil.rmtree, self.home.run_folder(run.key), ignore_errors=True)
