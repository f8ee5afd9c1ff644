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


@command(flag("--off", "you are back"))
def away(args: Arguments) -> None:
    """Have this machine's Codex dialogs wait for an answer from afar.

    Codex shows no dialog while it waits for one. So without this it waits only once its terminal has had no
    input for five minutes. Other harnesses can always be answered from afar and at the keyboard alike.
    """
    frame.run(args, "Away", {"off": args.off})
