"""Tasks: fetching their commits, and handing them on."""

from tieline.cli import frame
from tieline.cli.frame import OPERATOR, Arguments, arg, command, several

GROUP = "Mail"

_ID = arg("id", metavar="ID", help="an entry's id, or the start of it")


@command(
    _ID,
    arg(
        "--timeout",
        metavar="D",
        type=frame.timeout,
        default=0,
        help="how long to wait for what has not arrived (default 1m)",
    ),
    OPERATOR,
)
def fetch(args: Arguments) -> None:
    """Bring an entry's commits into this repository.

    They are verified, and put under refs/tieline/. No branch, index or file is touched, and no hook runs.
    """
    request = {"id": args.id, "folder": frame.path("."), "timeout": args.timeout}
    answer = frame.call(args, "Fetch", request, waits=True)
    frame.show(args, answer.result, answer.text)


@command(
    _ID,
    arg("note", metavar="NOTE", nargs="?", default="", help="added to the brief"),
    several("--to", metavar="NAME", help="default: the first other agent of the same project that is free"),
    OPERATOR,
)
def reassign(args: Arguments) -> None:
    """Hand an ask of yours on to another agent.

    It is sent anew with its files, its commits and what was said of it, and replaces the old one.
    """
    frame.run(args, "Send", {"reassign": args.id, "text": frame.text(args.note), "to": args.to})
