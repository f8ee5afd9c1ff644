"""This seat, the others, and rooms."""

from tieline.cli import frame
from tieline.cli.frame import OPERATOR, Arguments, arg, command, duration, flag, one_of

GROUP = "Seats"


@command()
def whoami(args: Arguments) -> None:
    """Show this seat."""
    frame.run(args, "Whoami")


@command(
    flag("--idle", "only those free for a brief"),
    flag("--all", "idle shells and the seats of the past too"),
    OPERATOR,
)
def agents(args: Arguments) -> None:
    """List the seats, here and on other machines."""
    frame.run(args, "Agents", {"idle": args.idle, "all": args.all})


@command(
    arg("text", metavar="TEXT", nargs="?", help='one line; "" clears it'),
    arg("--files", metavar="A,B", action="append", default=[], help="files, folders or patterns"),
)
def focus(args: Arguments) -> None:
    """Declare what you work on.

    It answers with the live seats whose files overlap yours, on any machine.
    """
    typed = [file.strip() for files in args.files for file in files.split(",") if file.strip()]
    request = {"text": args.text and frame.text(args.text), "files": [frame.path(file) for file in typed]}
    frame.run(args, "Focus", request)


@command(
    one_of(
        arg("--for", dest="duration", metavar="D", type=duration, default=0, help="for this long"),
        flag("--off", "be woken again"),
    )
)
def quiet(args: Arguments) -> None:
    """Get mail without being woken."""
    frame.run(args, "Quiet", {"duration": args.duration, "off": args.off})


@command(arg("reason", metavar="REASON", nargs="?", default=""), flag("--off", "be free again"))
def busy(args: Arguments) -> None:
    """Hold wake-ups, and send calls to voicemail."""
    frame.run(args, "Busy", {"reason": frame.text(args.reason), "off": args.off})


@command(
    arg(
        "action",
        nargs="?",
        type=str.lower,
        default="list",
        choices=("list", "create", "join", "leave", "archive", "default"),
    ),
    arg("room", metavar="ROOM", nargs="?", default=""),
)
def rooms(args: Arguments) -> None:
    """List, create, join, leave or archive rooms.

    `create` also joins, and opens an archived room again. `default` makes it where your entries go.
    """
    if args.action != "list" and not args.room:
        args.usage_error(f"name the room to {args.action}")
    frame.run(args, "Rooms", {"action": args.action, "room": args.room})


@command(arg("name", metavar="NAME", help="such as reviewer"))
def name(args: Arguments) -> None:
    """Give this running session a named seat.

    Its rooms, focus and unread mail go with it, and mail to its old name still reaches it.
    """
    frame.run(args, "Name", {"name": args.name})


@command()
def release(args: Arguments) -> None:
    """End this session's hold on its seat.

    The seat is then gone, keeps its mail, and if it is named is free for another session.
    """
    frame.run(args, "Release")


@command(
    flag("--container", "print a socket for this project's containers to mount"),
    flag("--close", "with --container: close that socket"),
)
def env(args: Arguments) -> None:
    """Print shell exports for the HTTP routes, or a container's socket.

    Use it as: eval "$(tieline env)".
    """
    if args.container:
        return frame.run(args, "Container", {"close": args.close})
    if args.close:
        args.usage_error("--close goes only with --container")
    return frame.run(args, "Env")
