"""Finds tieline in a command that a settings file holds, however its user spells that."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^\s"'\\;&|()<>])++""")


@dataclass(frozen=True)
class Run:
    """`program` is empty where another starts it, as in `uvx tieline` or `sh -c "tieline ..."`."""

    program: str
    at: int  # Which word names it.
    arguments: tuple[str, ...]


def in_words(words: Sequence[str], verb: str) -> Run | None:
    for at, word in enumerate(words):
        if os.path.basename(word) == "tieline" and verb in words[at + 1 : at + 2]:
            is_started = "/" in word or words[:at] in ([], ["exec"])
            return Run(word if is_started else "", at, tuple(words[at + 2 :]))
    for at, word in enumerate(words[1:], 1):
        if words[at - 1] in ("-c", "-lc") and (inner := in_command(word, verb)):
            return Run("", at, inner.arguments)
    return None


@lru_cache(maxsize=256)
def in_command(command: str, verb: str) -> Run | None:
    try:
        return in_words(["".join(shlex.split(word)) for word in _SHELL_WORD.findall(command)], verb)
    except ValueError:
        return None


def with_program(command: str, run: Run, program: str) -> str:
    word = list(_SHELL_WORD.finditer(command))[run.at]
    return command[: word.start()] + shlex.quote(program) + command[word.end() :]


def is_stale(run: Run, ours: str) -> bool:
    """Only a full path can be: any other spelling is meant to serve several machines."""
    if not os.path.isabs(run.program) or "$" in run.program or run.program == ours:
        return False
    is_another = os.path.isabs(ours) and os.path.realpath(run.program) != os.path.realpath(ours)
    return is_another or not os.path.exists(run.program)


def is_missing(run: Run) -> bool:
    """A variable that is not set here may be the harness's own."""
    program = os.path.expanduser(os.path.expandvars(run.program))
    return bool(program) and not ({"$", "{"} & set(program) or shutil.which(program))
