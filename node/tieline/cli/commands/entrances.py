"""Help and completion for the commands that harnesses run. `tieline.__main__` goes to them directly."""

from tieline.cli.frame import Arguments, arg, command, flag
from tieline.harnesses import HARNESSES

GROUP = "For harnesses"


@command(arg("harness", nargs="?", type=str.lower, choices=list(HARNESSES)))
def mcp(args: Arguments) -> int:
    """Serve the MCP tools on stdio.

    `tieline install` has each harness run this.
    """
    from tieline.cli.agent import bridge

    return bridge.main([args.harness] if args.harness else [])


@command(
    arg("harness", type=str.lower, choices=list(HARNESSES)),
    flag("--wait", "wait for a wake-up"),
    flag("--dialog", "wait for the answer to a dialog"),
)
def hook(args: Arguments) -> int:
    """Take a hook event on stdin.

    `tieline install` has each harness run this.
    """
    from tieline.cli.agent import hook

    return hook.main([args.harness, *["--wait"] * args.wait, *["--dialog"] * args.dialog])
