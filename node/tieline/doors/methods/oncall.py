"""Agents on call, their dialogs, and what passes between a runner and its node."""

import shlex

from tieline.doors.methods.row import Method, Runs
from tieline.doors.text.runs import run_line
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.rules import names, text, usage
from tieline.rules.authority import Kind
from tieline_proto import node_pb2 as api

_RUNS_SHOWN = 40


def projects(result: api.OnCallList, _: Voice) -> str:
    return text.safe("\n\n".join(map(_project, result.projects)))


def _project(project: api.OnCallProject) -> str:
    terms = project.terms
    whom = names.listed([*project.hosts, "this machine"])
    limits = [f"{terms.max} at once", f"{spoken(terms.time_limit)} a task"]
    limits += [f"a cost of {usage.money(terms.daily_cost)} a day"] * terms.HasField("daily_cost")
    chosen = {
        "Command": shlex.join(terms.command),
        "Mode": "read-only" if terms.read_only else terms.mode,
        "Env file": terms.env_file,
        "Setup": terms.setup,
        "Check": terms.check,
        "Allowed": ", ".join(map(shlex.quote, terms.allow)),
    }
    rows = [f"At most: {', '.join(limits)}", *(f"{name}: {value}" for name, value in chosen.items() if value)]
    rows += [usage.of_day(project), *(f"{run.seat}  {run_line(run)}" for run in project.runs[-_RUNS_SHOWN:])]
    return "\n  ".join(
        [f"{project.project} is on call with {terms.agent}, for {whom}, in {terms.folder}", *rows]
    )


def log(piece: api.RunLog, _: Voice) -> str:
    resume = f"To take its session into a terminal there, stop it and run: {piece.resume}" * bool(
        piece.resume
    )
    return text.safe("\n".join(filter(None, (piece.text.rstrip("\n"), resume))))


def verdict(dialog: api.Dialog, _: Voice) -> str:
    return f"{dialog.state.title()}. {dialog.seat} has taken your answer."


ROWS = (
    Method(
        "OnCall", Runs.VIEW, lambda on, asked: on.core.on_call.projects.listing(asked), projects, Kind.AGENT
    ),
    Method(
        "AddOnCall",
        Runs.CHANGE,
        lambda on, asked: on.core.on_call.projects.add(on.seat, asked),
        projects,
        Kind.PERSON,
    ),
    Method(
        "RemoveOnCall",
        Runs.CHANGE,
        lambda on, asked: on.core.on_call.projects.remove(on.seat, asked),
        who=Kind.PERSON,
    ),
    Method(
        "Logs",
        Runs.STEPS,
        lambda on, asked: on.core.on_call.commands.logs(on.seat, asked, is_person=on.caller.is_person()),
        log,
        Kind.AGENT,
    ),
    Method(
        "Stop",
        Runs.STEPS,
        lambda on, asked: on.core.on_call.commands.stop(on.seat, asked, is_person=on.caller.is_person()),
        who=lambda asked: Kind.PERSON if asked.all else Kind.AGENT,
        waits=True,
    ),
    Method(
        "Approve",
        Runs.MACHINE,
        lambda on, asked: on.core.on_call.commands.answer(asked, allow=True),
        verdict,
        Kind.PERSON,
        waits=True,
        once=True,
    ),
    Method(
        "Deny",
        Runs.MACHINE,
        lambda on, asked: on.core.on_call.commands.answer(asked, allow=False),
        verdict,
        Kind.PERSON,
        waits=True,
        once=True,
    ),
    Method(
        "Report", Runs.CHANGE, lambda on, asked: on.core.on_call.reports.take(on.seat, asked), who=Kind.AGENT
    ),
    Method(
        "AwaitOrders",
        Runs.STEPS,
        lambda on, asked: on.core.on_call.reports.orders_when(on.seat, asked),
        who=Kind.AGENT,
        waits=True,
    ),
    Method(
        "Permit",
        Runs.STEPS,
        lambda on, asked: on.core.on_call.reports.permit(on.seat, asked),
        who=Kind.AGENT,
        waits=True,
    ),
)
