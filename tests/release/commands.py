"""Writes docs/commands.md from the commands' own help: `make docs`."""

import argparse
from pathlib import Path

from tieline.cli import commands, usage

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
_HEAD = """\
# Commands

<!-- `make docs` writes this page from the commands' own help. -->

Every command also takes `--help` and `--json`. The [reference](reference.md) has what they share: durations,
JSON and exit codes. The [glossary](glossary.md) explains the words.
"""


def render():
    lines = [_HEAD]
    for heading, group in commands.listed().items():
        lines += [f"## {heading}", ""]
        for name in group:
            lines += _command(name)
    return "\n".join(lines)


def _command(name):
    built = argparse.ArgumentParser(add_help=False)
    usage.fill(built, commands.find(name))
    shown = [each for each in built._actions if each.dest != "json" and each.help != argparse.SUPPRESS]
    line = " ".join([name, *(_typed(each) for each in shown if not each.option_strings)])
    lines = [f"### `tieline {line}`", "", " ".join(built.description.split()), ""]
    listed = [each for each in shown if each.option_strings or each.help]
    lines += [f"- `{_typed(each)}`" + (f": {each.help}" if each.help else "") for each in listed]
    return [*lines, ""] if listed else lines


def _typed(argument):
    formatter = argparse.HelpFormatter("tieline")
    value = "" if argument.nargs == 0 else formatter._format_args(argument, argument.dest.upper())
    return " ".join([*argument.option_strings[-1:], value]).strip()


if __name__ == "__main__":
    PAGE.write_text(render())
