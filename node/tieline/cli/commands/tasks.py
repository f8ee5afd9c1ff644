"""Tasks: fetching their commits."""

from tieline.cli import frame
from tieline.cli.frame import OPERATOR, Arguments, arg, command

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
