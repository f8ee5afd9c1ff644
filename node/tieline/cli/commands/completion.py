"""Shell completion, made from the same definitions as the commands."""

import argparse
import os

import shtab

from tieline.cli import commands, frame, usage
from tieline.cli.frame import Arguments, arg, command
from tieline.rules.entries import TYPES

GROUP = "Upkeep"

_SHELLS = ("bash", "zsh", "fish", "tcsh")


@command(arg("shell", nargs="?", type=str.lower, choices=_SHELLS, help="default: that of $SHELL"))
def completion(args: Arguments) -> None:
    """Print shell completion.

    Add to your shell's start-up file: eval "$(tieline completion bash)".
    """
    shell = args.shell or os.path.basename(os.environ.get("SHELL", ""))
    if shell not in _SHELLS:
        args.usage_error(f"name a shell: {', '.join(_SHELLS)}")
    script = shtab.complete(_whole(), shell)
    frame.show(args, {"shell": shell, "script": script}, script)


def _whole() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser("tieline")
    subparsers = whole.add_subparsers(dest="command")
    for name, summary in commands.summaries().items():
        found = commands.find(name)
        assert found
        usage.fill(one := subparsers.add_parser(name, help=summary), found)
        for action in one._actions:
            if action.metavar in ("FILE", "FOLDER"):
                vars(action)["complete"] = shtab.FILE if action.metavar == "FILE" else shtab.DIRECTORY
            elif action.metavar == "TYPE":
                action.choices = TYPES
    return whole
