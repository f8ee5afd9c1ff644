"""From the command line to a command, and from its outcome to an exit code."""

import argparse
import json
import os
import sys
from itertools import takewhile

from tieline import errors, version
from tieline.cli import commands
from tieline.cli.frame import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

FAILED, BAD_USAGE, TIMED_OUT, INTERRUPTED = 1, 2, 3, 130


class BadUsage(errors.Invalid):
    pass


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> "NoReturn":
        if message.startswith("unrecognized arguments") and " -" not in message:
            message += ". Put a text of several words in quotes"
        raise BadUsage(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def fill(parser: argparse.ArgumentParser, found: Command) -> None:
    parser.description = found.run.__doc__
    for argument in found.arguments:
        argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(usage_error=parser.error)


def main(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return _run(arguments)
    except errors.TielineError as error:
        return _fail(error, arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _discard_output()
        if isinstance(error, BrokenPipeError):
            return FAILED
        return _fail(errors.Unavailable(f"{error}. Mend that and try again."), arguments)
    except Exception as error:
        fault = errors.TielineError(f"tieline has a fault: {error!r}. `tieline doctor` may show why.")
        return _fail(fault, arguments)


def _run(arguments: list[str]) -> int:
    leading = ["--json"] if arguments[:1] == ["--json"] else []
    if arguments == leading:
        from tieline.cli import glance

        glance.show(as_json=bool(leading))
        return 0
    name, *rest = arguments[len(leading) :]
    name = name.lower()
    if name == "help" and rest:
        return _run([rest[0], "--help"])
    if name in ("help", "-h", "--help", "--version", "version"):
        print(f"tieline {version.__version__}" if name.endswith("version") else _overview(), flush=True)
        return 0
    if not (found := commands.find(name)):
        from difflib import get_close_matches

        close = get_close_matches(name[:64], commands.summaries(), 1)
        near = f"Did you mean {close[0]}? " if close else ""
        raise BadUsage(f"{name[:64]!r} is not a command. {near}See `tieline --help`.")
    # Finding the terminal's width would import shutil.
    parser = Parser(
        f"tieline {name}",
        allow_abbrev=False,
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),
    )
    fill(parser, found)
    typed = [*leading, *rest]
    if parser.get_default("program") is not None and "--" in typed:
        parser.set_defaults(program=typed[typed.index("--") + 1 :])
        typed = typed[: typed.index("--")]
    args, strays = parser.parse_known_args(typed)
    return found.run(parser.parse_intermixed_args(typed) if strays else args) or 0


def _overview() -> str:
    lines = ["usage: tieline COMMAND [--json] [--help]", "", "A message bus for coding agents."]
    for title, group in commands.listed().items():
        lines += ["", f"{title}:", *(f"  {name:14}{summary}" for name, summary in group.items())]
    return "\n".join(lines)


def _fail(error: errors.TielineError, arguments: list[str]) -> int:
    from tieline.rules.text import safe

    print("tieline:", safe(" ".join(str(error).split())), file=sys.stderr)
    if "--json" in takewhile(lambda word: word != "--", arguments):
        try:
            print(json.dumps(errors.describe(error)), flush=True)
        except OSError:
            _discard_output()
    if isinstance(error, BadUsage):
        return BAD_USAGE
    return TIMED_OUT if isinstance(error, errors.TimedOut) else FAILED


def _discard_output() -> None:
    """What stdout could not take would fail again when Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
