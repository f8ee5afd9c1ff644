"""Answering a permission dialog, here or from a machine that holds `approve`."""

from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command, flag

GROUP = "Unattended"

_ID = arg("id", metavar="ID", help="a dialog's id, or the start of it, as `pending --operator` lists it")


@command(_ID, flag("--task", "also allow the same command for the rest of that task"))
def approve(args: Arguments) -> None:
    """Allow what a dialog asks for, once."""
    frame.run(args, "Approve", {"id": args.id, "task": args.task})


@command(_ID, arg("reason", metavar="REASON", nargs="?", default="", help="the agent is told this"))
def deny(args: Arguments) -> None:
    """Refuse what a dialog asks for."""
    frame.run(args, "Deny", {"id": args.id, "reason": frame.text(args.reason)})
