"""A command line as argparse reads it, with its help and its complaints."""

import argparse
from typing import NoReturn

from tieline.cli import frame
from tieline.cli.frame import Arguments, Command


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments") and " -" not in message:
            message += ". Put a text of several words in quotes"
        frame.misused(self.prog, message)


def fill(parser: argparse.ArgumentParser, command: Command) -> None:
    parser.description = command.run.__doc__
    frame.declare(command, parser)


def read(name: str, command: Command, words: list[str]) -> Arguments:
    # Finding the terminal's width would import shutil.
    parser = _Parser(
        name, allow_abbrev=False, formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100)
    )
    fill(parser, command)
    if parser.get_default("program") is not None and "--" in words:
        parser.set_defaults(program=words[words.index("--") + 1 :])
        words = words[: words.index("--")]
    args, strays = parser.parse_known_args(words, Arguments())
    return parser.parse_intermixed_args(words, Arguments()) if strays else args
