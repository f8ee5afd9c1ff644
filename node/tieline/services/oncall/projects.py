"""The owner's side: putting a project on call, listing it, ending that, and what `doctor` says of it."""

import math
import os
import shutil
from dataclasses import dataclass

from tieline import durations, limits
from tieline.errors import Invalid, NotFound, TooLarge
from tieline.rules import names, usage
from tieline.rules.authority import Power
from tieline.rules.names import HERE
from tieline.rules.runs import State
from tieline.services.context import Context
from tieline.services.oncall.control import Control
from tieline.services.seats.directory import Directory
from tieline.services.seats.run_cards import RunCards
from tieline.services.seats.trust import Trust
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_MAX, _DAILY_STARTS, _TIME_LIMIT = 2, 100, 2 * 3_600.0


@dataclass
class Projects:
    ctx: Context
    directory: Directory
    trust: Trust
    cards: RunCards
    control: Control

    def add(self, seat: Seat, request: api.AddOnCallRequest) -> api.OnCallList:
        """The project is that of the caller's seat."""
        terms = _completed(request.terms, seat)
        hosts = [names.checked(host, "host") for host in request.hosts]
        devices = [self.trust.job_named(host) or self.directory.device(host) for host in hosts]
        devices = devices or [host.device for host in self.trust.holders(Power.APPROVE)]
        if request.check_only:
            return api.OnCallList(projects=[api.OnCallProject(project=terms.project, terms=terms)])
        self.ctx.tables.on_call.put(terms)
        self.trust.grant_start(terms.project, [device for device in devices if device != HERE])
        self.control.book.journal.note("oncall", f"{terms.project} is on call, with {terms.agent}.")
        self.control.book.stir()
        result = api.OnCallList(projects=[self._view(terms)])
        if not result.projects[0].hosts and not request.hosts and self.ctx.peers.hosts():
            result.notices.append("No other machine may start it. To let one, add it again with --for HOST.")
        if not terms.is_repository and not terms.read_only:
            result.notices.append(
                "This is no git repository, so requests run one at a time in the folder, with no --setup."
            )
        return result

    def remove(self, seat: Seat, request: api.OnCallRequest) -> api.OnCallList:
        project = self._terms(request.project or seat.project).project
        stopped = self.control.stop(HERE, f"{project}#", "The project was taken off call.")
        self.ctx.tables.on_call.remove(project)
        self.trust.grant_start(project, [])
        self.control.book.journal.note("oncall", f"{project} is no longer on call.")
        self.control.book.stir()
        also = f" Stopping {names.listed(run.seat for run in stopped)}." if stopped else ""
        return api.OnCallList(notices=[f"{project} is no longer on call.{also}"])

    def listing(self, request: api.OnCallRequest) -> api.OnCallList:
        found = [self._terms(request.project)] if request.project else self.ctx.tables.on_call.all_terms()
        none = "No project is on call here. Run `tieline oncall add AGENT` in one's folder."
        return api.OnCallList(projects=map(self._view, found), notices=[] if found else [none])

    def findings(self) -> list[api.Finding]:
        found = [self._finding(self._view(terms), terms) for terms in self.ctx.tables.on_call.all_terms()]
        for run in self.ctx.tables.runs.kept():
            if os.path.isdir(run.worktree):
                about = f"{run.worktree} holds work that was never sent."
                fix = "Take what you need from it, and then run `git worktree remove --force` on it."
                found.append(api.Finding(check=f"run {run.seat}", level="warning", text=about, fix=fix))
        return found

    def _finding(self, view: api.OnCallProject, terms: api.Terms) -> api.Finding:
        def finding(level: str, about: str, fix: str | None = None) -> api.Finding:
            return api.Finding(check=f"oncall {terms.project}", level=level, text=about, fix=fix)

        again = "Run `tieline oncall add` again in the project's folder, or `tieline oncall remove`."
        for path in filter(None, (terms.folder, terms.env_file)):
            if not os.path.exists(path):
                return finding("fault", f"{path} no longer exists.", again)
        if terms.command and os.path.isabs(terms.command[0]) and not shutil.which(terms.command[0]):
            return finding("fault", f"The program {terms.command[0]} is gone.", again)
        about = f"{terms.agent} is on call. {usage.of_day(view)}"
        if stuck := [run.seat for run in view.runs if run.state == State.NEEDS_USER]:
            return finding(
                "warning", about, f"{names.listed(stuck)} waits for you: `tieline pending --operator`."
            )
        if failed := [run.seat for run in view.runs if run.outcome == "failed"]:
            return finding("warning", about, f"See `tieline logs {failed[-1]}`.")
        return finding("ok", about)

    def _terms(self, typed: str) -> api.Terms:
        if terms := self.ctx.tables.on_call.terms(project := names.checked(typed, "project")):
            return terms
        raise NotFound(f"{project} is not on call here. `tieline oncall` lists the projects that are.")

    def _view(self, terms: api.Terms) -> api.OnCallProject:
        since, tables = self.ctx.now() - limits.DAY, self.ctx.tables
        starts, cost = tables.spending.total(terms.project, since)
        return api.OnCallProject(
            project=terms.project,
            terms=terms,
            hosts=sorted(host.name for host in self.trust.holders(Power.START, terms.project)),
            runs=map(self.cards.of, tables.runs.recent(terms.project, since)),
            starts=starts,
            cost=cost,
        )


def _completed(given: api.Terms, seat: Seat) -> api.Terms:
    terms = api.Terms()
    terms.CopyFrom(given)
    terms.project, terms.agent = seat.project, names.checked(given.agent, "harness")
    terms.max, terms.daily_starts = given.max or _MAX, given.daily_starts or _DAILY_STARTS
    terms.time_limit = durations.checked(given.time_limit) or _TIME_LIMIT
    if not (seat.project and os.path.isabs(terms.folder) and os.path.isdir(terms.folder) and terms.login):
        raise Invalid("That names no project's folder. Run `tieline oncall add` in one, as a plain shell.")
    if terms.max > limits.RUN_MAX:
        raise TooLarge(f"--max is limited to {limits.RUN_MAX}.")
    if terms.HasField("daily_cost") and not (math.isfinite(terms.daily_cost) and terms.daily_cost > 0):
        raise Invalid("--daily-cost must be an amount above 0.")
    if not all(pattern.strip() for pattern in terms.allow):
        raise Invalid('An --allow pattern is empty. Write it like "npm test *".')
    if terms.read_only and (terms.setup or terms.check or terms.allow or terms.mode):
        raise Invalid("With --read-only nothing is run, so --setup, --check, --allow and --mode have no use.")
    return terms
