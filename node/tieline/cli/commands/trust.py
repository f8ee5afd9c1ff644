"""What other machines may cause on this one."""

from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command, several

GROUP = "Machines"


@command(
    arg("host", metavar="HOST", nargs="?", default=""),
    several("--allow", metavar="POWER", help="wake, interrupt, approve or start"),
    several("--deny", metavar="POWER", help="the same; its mail still arrives"),
)
def trust(args: Arguments) -> None:
    """Show or change what other machines may cause on this one.

    `wake` starts a turn in a seat, `interrupt` reaches into one, `approve` sees and answers permission
    dialogs, and `start` starts agents that are on call.
    """
    if (args.allow or args.deny) and not args.host:
        args.usage_error("name the machine, as in `tieline trust box --deny interrupt`")
    frame.run(args, "Trust", {"host": args.host, "allow": args.allow, "deny": args.deny})
