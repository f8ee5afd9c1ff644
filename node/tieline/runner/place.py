"""Where an agent works: the asker's commits, the worktree, `--setup` and `--check`."""

import asyncio
import hashlib
import os
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from tieline import errors, limits
from tieline.git import checkout
from tieline.harness.adapters import SETTINGS
from tieline.rules.runs import State, Step
from tieline.runner import threads
from tieline.runner.faults import Failed, GaveUp
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.notes import Notes
from tieline.runner.worktree import Worktree
from tieline_proto import node_pb2 as api

_FIRST_WAIT, _NEXT_WAITS = 5.0, 600.0


@dataclass(frozen=True)
class Result:
    status: int
    output: str  # Its end.


class Place:
    def __init__(self, link: Link, log: Log, notes: Notes, orders: api.Orders) -> None:
        self._link, self._log, self._notes, self.terms = link, log, notes, orders.terms
        self.worktree: Worktree | None = None
        is_task = orders.type == "REQUEST" and not self.terms.read_only
        if is_task and (notes.base or checkout.find(self.terms.folder)):
            folder = os.path.join(link.home.file("worktrees"), orders.seat.replace("#", "-"))
            self.worktree = Worktree(self.terms.folder, folder, orders.seat, link.key, notes)
        self.folder = self.worktree.folder if self.worktree else self.terms.folder
        self.way_in = self.worktree.way_in() if self.worktree else f"cd {shlex.quote(self.folder)}"
        self._is_task = is_task

    async def prepare(self, orders: api.Orders, variables: Mapping[str, str]) -> None:
        if not os.path.isdir(self.terms.folder):
            raise GaveUp(f"The project's folder {self.terms.folder} no longer exists.")
        bringing = [ask for ask in orders.asks if ask.has_commits and ask.type == "REQUEST"]
        if not (worktree := self.worktree):
            if self._is_task and bringing:
                raise GaveUp("The request carries commits, and the project's folder is no git repository.")
            return
        carried = {ask.id: await self._fetch(ask.id) for ask in bringing if ask.id not in self._notes.taken}
        if not self._notes.base:
            if commit := carried.get(first := orders.asks[0].id):
                base = commit, f"the commit that {first} carries"
            else:
                base = await threads.whole(worktree.default_base)
            self._notes.base, self._notes.base_name = base
        start = await threads.whole(worktree.tip) or self._notes.base
        for commit in dict.fromkeys([start, *carried.values()]):
            await self._review(worktree, commit)
        await self._link.report(Step.LOOK, worktree=worktree.folder)
        if not worktree.exists:
            await threads.whole(lambda: worktree.check_out(start))
            self._log.note(f"Made the worktree {worktree.folder}, on {worktree.branch} at {start[:12]}.")
        for ask, commit in carried.items():
            if commit != start:
                await threads.whole(partial(worktree.merge, commit))
            self._notes.taken.append(ask)
            self._notes.save()
        if not self._notes.is_set_up:
            setup = self.terms.setup
            if setup and (result := await self.run("setup", setup, variables)).status:
                raise Failed(f"The setup `{setup}` ended with status {result.status}:\n{result.output}")
            self._notes.is_set_up = True
            self._notes.save()

    async def run(self, what: str, command: str, variables: Mapping[str, str]) -> Result:
        """One of the owner's commands. It writes to a file: a server that it left would hold a pipe."""
        self._notes.is_in_command = True
        self._notes.save()
        with tempfile.TemporaryFile(dir=os.path.dirname(self._notes.path)) as output:
            process = await asyncio.create_subprocess_shell(
                command,
                cwd=self.folder,
                env=variables,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = await process.wait()
            finally:
                if self.worktree:
                    await threads.whole(self.worktree.note_litter)
            output.seek(max(0, output.seek(0, os.SEEK_END) - limits.CHECK_OUTPUT))
            said = output.read().decode(errors="replace").replace("\0", "").strip()
        self._log.write(what, f"{command} (status {status})\n{said}")
        return Result(status, said)

    async def _fetch(self, ask: str) -> str:
        """While the commits are on their way, the run gives up its slot."""
        request = api.FetchRequest(id=ask, folder=self.terms.folder, timeout=_FIRST_WAIT)
        while True:
            try:
                fetched = await self._link.call("Fetch", request, api.Fetched())
                break
            except errors.TimedOut:
                await self._link.report(Step.WAIT, text="it waits for commits from the asker's machine")
                request.timeout = _NEXT_WAITS
            except errors.TielineError as error:
                raise GaveUp(f"Its commits cannot be used. {error}") from None
        if request.timeout == _NEXT_WAITS:
            await self._link.report(Step.READY)
            await self._link.until([State.WORKING])
        return fetched.commit

    async def _review(self, worktree: Worktree, commit: str) -> None:
        """A harness runs its folder's hooks and MCP commands unasked, so the person must have seen them."""
        diff = await threads.whole(lambda: worktree.changed_settings(commit, SETTINGS))
        if not diff or (digest := hashlib.sha256(diff.encode()).hexdigest()) in self._notes.approved:
            return
        self._log.note(f"Waiting for the person: commit {commit[:12]} changes a harness's settings.")
        try:
            verdict = await self._link.permit("harness settings", diff)
        except errors.TooLarge as error:
            raise GaveUp(f"Its commits change a harness's settings. {error}") from None
        if not verdict.allow:
            reason = f": {verdict.reason}" if verdict.reason else "."
            raise GaveUp(
                f"Its commits change a harness's settings, and the person did not allow that{reason}"
            )
        self._notes.approved.append(digest)
        self._notes.save()
