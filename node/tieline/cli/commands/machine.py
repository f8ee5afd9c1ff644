"""Starting, stopping and watching the node."""

import json
import os

from tieline import launch, local, version
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, arg, command, count, flag, several
from tieline.errors import Invalid
from tieline.home import Home

GROUP = "Upkeep"


@command(
    arg("--host", metavar="NAME", help="this machine's name in the mesh"),
    arg("--listen", metavar="ADDR", help="where to accept links, such as 0.0.0.0:7447, or off"),
    several("--address", metavar="ADDR", help="how others dial this machine"),
    flag("--foreground", "run the node in this process, unless one is running"),
    flag("--take-over", "with --foreground, first stop a node that is running"),
)
def up(args: Arguments) -> None:
    """Start the node, or change its settings.

    The flags are remembered. A running node reads config.toml and TIELINE_ variables again.
    """
    request = {"host": args.host, "listen": args.listen, "addresses": args.address}
    if way := local.Local().afar:
        raise Invalid(f"The node is the one at {way.name}, so none is started here. Unset that to have one.")
    if args.foreground:
        switches = {"--json": args.json, "--take-over": args.take_over}
        arguments = launch.command(json.dumps(request), *(name for name, on in switches.items() if on))
        os.execve(arguments[0], arguments, {**os.environ, "TIELINE_HOME": Home().path})
    request["environment"] = {
        name: value for name, value in os.environ.items() if name.startswith("TIELINE_")
    }
    frame.run(args, "Up", request | {"whole_environment": True})


@command()
def down(args: Arguments) -> None:
    """Stop the node.

    Any later command starts it again.
    """
    answer = stop(args)
    frame.show(args, answer.result, answer.text)


@command(
    arg("-f", "--follow", action="store_true", help="keep showing what happens"),
    arg("--limit", metavar="N", type=count, default=0, help="start this many events back (default 50)"),
)
def log(args: Arguments) -> None:
    """Show the journal."""
    request: Json = {"follow": args.follow, "limit": args.limit}
    for line in frame.follow(args, "Log", lambda: request):
        request["after"] = line.result["position"]
        frame.show(args, line.result, line.text)


@command()
def stats(args: Arguments) -> None:
    """Count entries, and wake-ups made and saved."""
    frame.run(args, "Stats")


def stop(args: Arguments) -> frame.Answer:
    home = getattr(args, "home", None) or Home()
    try:
        answer = frame.call(args, "Down", start=False)
    except local.NotRunning:
        result = {
            "host": None,
            "pid": None,
            "version": version.__version__,
            "home": home.path,
            "running": False,
        }
        return frame.Answer({"result": result, "text": "No node is running."})
    launch.outlive(home, answer.result["pid"])
    return answer
