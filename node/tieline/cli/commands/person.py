"""Reaching the person."""

import shutil

from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command, duration, flag
from tieline.errors import NotFound

GROUP = "Unattended"


@command(arg("--since", metavar="D", type=duration, help="go back this far, as in 12h"))
def digest(args: Arguments) -> None:
    """Sum up what happened while you were away, on every machine.

    It starts where the last digest ended. With --json it lists more of each part.
    """
    frame.run(args, "Digest", {"since": args.since})


@command(
    arg("action", nargs="?", type=str.lower, choices=("add", "remove", "test")),
    arg(
        "url",
        metavar="URL",
        nargs="?",
        default="",
        help="any of Apprise's, or - for stdin; to remove, its number",
    ),
    arg("program", metavar="PROGRAM", nargs="*", default=[], help="in place of a URL, after --"),
    flag("--text", "also send the opening of what agents wrote"),
)
def notify(args: Arguments) -> None:
    """Be told on your phone or desktop of what waits on you.

    With no argument it lists where this machine sends notifications. A program gets a title and a body as its
    last two arguments.
    """
    program = list(args.program)
    if program:
        if not (found := shutil.which(program[0])):
            raise NotFound(f"There is no program {program[0]!r}. Give its path.")
        program[0] = frame.path(found)
    request = {"action": args.action, "target": frame.text(args.url), "command": program, "text": args.text}
    frame.run(args, "Notify", request)
