"""Help and completion for the two commands that harnesses run. `tieline.__main__` goes to them directly."""

from tieline.cli.frame import Arguments, arg, command


@command()
def mcp(_: Arguments) -> int:
    """`tieline install` has each harness run this."""
    from tieline.cli import bridge

    return bridge.main([])


@command(arg("harness", type=str.lower, choices=("claude", "codex", "gemini", "opencode")))
def hook(args: Arguments) -> int:
    """`tieline install` has each harness run this."""
    from tieline.cli import hook

    return hook.main([args.harness])
