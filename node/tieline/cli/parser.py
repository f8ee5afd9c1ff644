"""From the command line to a command, and from its outcome to an exit code."""

import os
import sys

from tieline import errors, version
from tieline.cli import commands, frame, quick_arguments, quick_json
from tieline.cli.frame import BadUsage

FAILED, BAD_USAGE, TIMED_OUT, INTERRUPTED = 1, 2, 3, 130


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
    name, words = f"tieline {name}", [*leading, *rest]
    if (args := quick_arguments.read(found, words)) is None:
        from tieline.cli import usage

        args = usage.read(name, found, words)
    args.usage_error = lambda message: frame.misused(name, message)
    return found.run(args) or 0


def _overview() -> str:
    lines = ["usage: tieline COMMAND [--json] [--help]", "", "A message bus for coding agents."]
    for title, group in commands.listed().items():
        lines += ["", f"{title}:", *(f"  {name:14}{summary}" for name, summary in group.items())]
    return "\n".join(lines)


def _fail(error: errors.TielineError, arguments: list[str]) -> int:
    from itertools import takewhile

    from tieline.rules.text import safe

    print("tieline:", safe(" ".join(str(error).split())), file=sys.stderr)
    if "--json" in takewhile(lambda word: word != "--", arguments):
        try:
            print(quick_json.dumps(errors.describe(error)), flush=True)
        except OSError:
            _discard_output()
    if isinstance(error, BadUsage):
        return BAD_USAGE
    return TIMED_OUT if isinstance(error, errors.TimedOut) else FAILED


def _discard_output() -> None:
    """What stdout could not take would fail again when Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
