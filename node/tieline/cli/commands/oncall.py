"""Agents with no terminal: putting a project on call, and watching and stopping what then runs."""

import os
import sys

from tieline import errors
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, arg, command, count, duration, flag, several
from tieline.home import Home

GROUP = "Unattended"

_RUN = "a run's seat, or the id of its ask"
_HOW_IT_WORKS = (
    flag("--read-only", "requests, too, may change nothing"),
    arg("--allow", metavar="PATTERN", action="append", default=[], help="a command that needs no dialog"),
    arg("--env-file", metavar="FILE", default="", help="NAME=VALUE lines for the agent's environment"),
    arg("--mode", metavar="M", default="", help="the agent's mode for requests, if not one that asks"),
    frame.takes_program,
)
_ONLY_FOR_ADD = ("hosts", "max", "daily_starts", "daily_cost", "time_limit", "setup", "check", "program")


def _amount(typed: str) -> float:
    figure = typed.strip().removeprefix("$")
    if not (figure.replace(".", "", 1).isdecimal() and len(figure) < 12 and float(figure)):
        raise frame.wrong_value(f"{typed[:32]!r} is not an amount above 0. Write it like 20 or 7.50.")
    return float(figure)


@command(
    arg("action", nargs="?", type=str.lower, choices=("add", "remove"), help="with neither, it lists"),
    arg("name", metavar="AGENT", nargs="?", default="", help="a harness, or a label; for remove, a project"),
    several("--for", dest="hosts", metavar="HOST", help="another machine that may start agents here"),
    arg("--max", metavar="N", type=count, help="how many work at once (default 2)"),
    arg("--daily-starts", metavar="N", type=count, help="starts in any 24 hours (default 100)"),
    arg("--daily-cost", metavar="X", type=_amount, help="reported cost in 24 hours past which asks wait"),
    arg("--time-limit", metavar="D", type=duration, help="for one task (default 2h)"),
    arg("--setup", metavar="CMD", default="", help="run in each fresh worktree"),
    arg("--check", metavar="CMD", default="", help="run on the work; its result goes back with the commits"),
    *_HOW_IT_WORKS,
)
def oncall(args: Arguments) -> None:
    """Have an ask to this project start an agent.

    Run `oncall add AGENT` in the project's folder. AGENT is claude, codex, gemini or opencode, or any label
    before `-- COMMAND`, a program that speaks the Agent Client Protocol.
    """
    if args.action == "add":
        return _add(args)
    if any(getattr(args, name) for name in (*_ONLY_FOR_ADD, "read_only", "allow", "env_file", "mode")):
        args.usage_error("these options go with `oncall add AGENT`")
    return frame.run(args, "RemoveOnCall" if args.action else "OnCall", {"project": args.name})


@command(arg("name", metavar="AGENT", help="a harness, or a label before -- COMMAND"), *_HOW_IT_WORKS)
def run(args: Arguments) -> None:
    """Put an agent on a seat in this folder, with no terminal.

    It takes a turn whenever the seat is woken, until Ctrl-C or `tieline stop`. AGENT is as for
    `oncall add`: a harness, or a label before `-- COMMAND`.
    """
    import asyncio

    from tieline.runner import start
    from tieline_proto.node_pb2 import Terms

    asyncio.run(start.attended(Home(), Terms(**_terms(args)), os.environ))


@command(arg("seat", metavar="SEAT|ID", help=_RUN), flag("--follow", "go on until the run rests"))
def logs(args: Arguments) -> None:
    """Show what an agent on call said and did.

    It ends with the command that takes the agent's conversation into a terminal.
    """
    request: Json = {"seat": args.seat, "follow": args.follow}
    whole: Json = {"text": ""}
    for piece in frame.follow(args, "Logs", lambda: request):
        request["after"] = piece.result["position"]
        if args.json and not args.follow:
            whole = piece.result | {"text": whole["text"] + piece.result["text"]}
        elif args.json or piece.text:
            frame.show(args, piece.result, piece.text)
    if args.json and not args.follow:
        frame.show(args, whole, "")


@command(
    arg("seat", metavar="SEAT|ID", nargs="?", default="", help=f"{_RUN}, or a project for all of its runs"),
    flag("--all", "every run on this machine, the queued ones too"),
)
def stop(args: Arguments) -> None:
    """End an agent on call, and all that it started.

    Its open asks fail, and what it had made goes back with that answer.
    """
    if bool(args.seat.strip()) == args.all:
        args.usage_error("name one run, or give --all")
    frame.run(args, "Stop", {"seat": args.seat, "all": args.all})


def _add(args: Arguments) -> None:
    import asyncio

    from tieline.git import checkout
    from tieline.runner import environment, start
    from tieline_proto.node_pb2 import Terms

    terms: Json = _terms(args) | {"login": environment.login_of(os.environ)}
    terms |= {name: getattr(args, name) for name in _ONLY_FOR_ADD[1:-1] if getattr(args, name)}
    if repository := checkout.find(terms["folder"]):
        terms |= {"folder": repository.top, "is_repository": True}
    request = {"terms": terms, "hosts": args.hosts}
    frame.call(args, "AddOnCall", request | {"check_only": True})
    if sys.stderr.isatty():
        print(f"Trying {terms['agent']}...", file=sys.stderr)
    asyncio.run(start.try_out(Home(), Terms(**terms)))
    frame.run(args, "AddOnCall", request)


def _terms(args: Arguments) -> Json:
    from tieline.harness.adapters import ADAPTERS, acp_of

    agent, program = args.name.strip().lower(), list(args.program)
    if not agent or not (program or acp_of(agent).command):
        known = ", ".join(name for name in ADAPTERS if acp_of(name).command)
        raise errors.Invalid(f"Name one of {known}, or give a label and then `-- COMMAND` for another agent.")
    # A request's agent runs in its worktree, where a relative path would be the asker's to fill.
    program = [frame.path(word) if _is_own_file(word, n) else word for n, word in enumerate(program)]
    return {
        "agent": agent,
        "command": program,
        "folder": os.getcwd(),
        "read_only": args.read_only,
        "allow": args.allow,
        "env_file": args.env_file and frame.path(args.env_file),
        "mode": args.mode.strip(),
    }


def _is_own_file(word: str, position: int) -> bool:
    looks_like_a_file = os.sep in word or (position > 0 and "." in word)
    return looks_like_a_file and os.path.isfile(word)
