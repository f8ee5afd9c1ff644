"""Turning triage on and off. A back end is tried here before the node is told of it."""

import asyncio
import dataclasses
import logging
import shutil

from tieline import settings
from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command
from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.ranking import Profile

GROUP = "Upkeep"

_SAMPLE_ASK = "Which index does the orders query use?"
_SAMPLE_SEATS = {"db#a": Profile("database indexes"), "web#b": Profile("landing page CSS")}


@command(
    arg("kind", nargs="?", type=str.lower, choices=("local", "command", "off")),
    arg(
        "program", metavar="PROGRAM", nargs="*", help="for `command`, after --: the program and its arguments"
    ),
    arg("--timeout", metavar="D", type=frame.timeout, help="the longest that a wake-up waits for triage"),
)
def triage(args: Arguments) -> None:
    """Wake a room in waves, the likeliest seat first.

    With no argument it shows what is in use.
    """
    if bool(args.program) != (args.kind == "command"):
        args.usage_error("a program goes with `command`, as in `tieline triage command -- PROGRAM`")
    if args.timeout and not args.kind:
        args.usage_error("--timeout goes with `local` or `command`")
    home = Home()
    if args.kind:
        current, changes = settings.load(home.config, {}), _changes(args)
        asyncio.run(_try(dataclasses.replace(current, **changes)))
        home.make()
        settings.remember(home.config, changes)
    request = {"environment": {"TIELINE_TRIAGE": ""} if args.kind else {}}
    node = frame.call(args, "Up", request).result
    fault = f" Its last fault, which woke everyone: {node['triage_fault']}" * bool(node["triage_fault"])
    frame.show(
        args, {"triage": node["triage"], "fault": node["triage_fault"]}, f"Triage: {node['triage']}.{fault}"
    )


def _changes(args: Arguments) -> frame.Json:
    changes = {"triage": args.kind} | ({"triage_timeout": args.timeout} if args.timeout else {})
    if args.kind == "command":
        # The node has another working folder, and may have another PATH.
        found = shutil.which(args.program[0])
        changes["triage_command"] = (frame.path(found) if found else args.program[0], *args.program[1:])
    return changes


async def _try(wanted: settings.Settings) -> None:
    logging.disable()
    trial = Triage(lambda: wanted)
    await trial.waves(_SAMPLE_ASK, _SAMPLE_SEATS)
    if trial.last_fault:
        raise Unavailable(f"The back end failed on a sample, so nothing has changed: {trial.last_fault}.")
