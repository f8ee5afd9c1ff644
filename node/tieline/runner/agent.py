"""A run's agent: started or resumed when a turn needs it, and ended with all that it started."""

import os
import shlex
from collections.abc import Mapping

from tieline import processes
from tieline.harness import adapters
from tieline.harness.adapters.acp import Launch
from tieline.harnesses import RUN_VARIABLE
from tieline.rules.runs import Step
from tieline.runner import environment, threads
from tieline.runner.link import Link
from tieline.runner.log import Log
from tieline.runner.notes import Notes
from tieline.runner.permissions import Permissions
from tieline.runner.place import Place
from tieline.runner.session import Session
from tieline.runner.transcript import Transcript
from tieline_proto import node_pb2 as api


class Agent:
    def __init__(self, link: Link, log: Log, notes: Notes, orders: api.Orders) -> None:
        self._link, self._log, self._scratch = link, log, os.path.dirname(notes.path)
        self._acp = adapters.acp_of(orders.terms.agent)
        self._earlier, self._launch = orders.session, Launch()
        self._variables: dict[str, str] = {}
        self.transcript = Transcript(self._acp, log, orders.usage)
        self.permissions = Permissions(self._acp, link, log, notes, self.transcript)
        self.session: Session | None = None
        self.remembers = False  # Whether the conversation has had a turn.

    async def variables(self, terms: api.Terms) -> Mapping[str, str]:
        """A runner that a person started has no `login`, and hands on that person's environment."""
        if not self._variables:
            if terms.login:
                found = await threads.whole(lambda: environment.build(dict(terms.login), terms.env_file))
            else:
                found = dict(os.environ) | environment.from_file(terms.env_file)
            own = {name: value for name, value in found.items() if not name.startswith("TIELINE_")}
            self._variables = own | self._link.identity | {RUN_VARIABLE: self._link.key}
        return self._variables

    async def ready(self, place: Place, *, read_only: bool) -> Session:
        terms, folder = place.terms, place.folder
        variables = await self.variables(terms)
        launch = self._acp.launch(variables, folder, self._scratch, read_only=read_only)
        program = self.session and self.session.program
        if program and not (program.is_running and launch == self._launch):
            await self.end()
        self.permissions.folder, self.permissions.read_only = folder, read_only
        self.permissions.allow = [*terms.allow, *([terms.check] if terms.check else [])]
        if not self.session:
            self.session, self._launch = Session(self._acp, terms, self.transcript), launch
            await self.session.open(launch, folder, variables, self._earlier, self.permissions.answer)
            self.remembers = self.session.id == self._earlier
            self._log.note(f"{'Resumed' if self.remembers else 'Started'} {terms.agent} in {folder}.")
            if self._earlier and not self.remembers:
                self._log.note("The agent could not take up its earlier conversation, so this is a new one.")
            self._earlier = self.session.id
            resume = shlex.join(self._acp.resume_command(self._earlier))
            resume = resume and f"{place.way_in} && {resume}"
            await self._link.report(Step.OPENED, session=self._earlier, resume=resume)
        await self.session.set_mode(read_only=read_only)
        return self.session

    async def end(self) -> None:
        session, self.session = self.session, None
        leaders = frozenset[int]()
        if session and session.program:
            leaders = frozenset([session.program.pid] if session.program.is_running else [])
            await session.program.hang_up(session.id)
        await threads.whole(lambda: processes.end(self._link.home, self._link.key, leaders))
