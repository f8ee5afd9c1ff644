"""What an agent with no terminal may do unasked, what the person must allow, and what nobody can."""

import enum
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

_CHANGES = frozenset({"edit", "delete", "move"})
_SEPARATORS = frozenset({"&&", "||", ";", "|"})
_PUNCTUATION = "&|;<>()"
# Each of these can run a command or write a file that the words around it do not show.
_HIDDEN = re.compile(r"[`$\n\r\\]")
_HARMLESS = re.compile(r"\s(?:2>&1|2?> ?/dev/null)(?=\s|$)")


class Ruling(enum.Enum):
    ALLOW = enum.auto()
    ASK = enum.auto()
    DENY = enum.auto()


@dataclass(frozen=True)
class Action:
    kind: str  # As the Agent Client Protocol names it: edit, execute, read and so on.
    is_tieline: bool = False
    command: str = ""
    # Each from the agent's working folder, with links followed. None stands for one that is outside it.
    paths: tuple[str | None, ...] = ()


def decide(action: Action, *, read_only: bool, allow: Sequence[str], settings: Collection[str]) -> Ruling:
    if action.is_tieline:
        return Ruling.ALLOW
    if read_only:
        return Ruling.DENY
    if any(path is None for path in action.paths):
        return Ruling.ASK
    if action.kind in _CHANGES and action.paths:
        guarded = any(is_setting(path or "", {*settings, ".git"}) for path in action.paths)
        return Ruling.ASK if guarded else Ruling.ALLOW
    if action.kind == "execute" and is_allowed(action.command, allow):
        return Ruling.ALLOW
    return Ruling.ASK


def is_setting(path: str, settings: Collection[str]) -> bool:
    """Some file systems ignore letter case, and harnesses also read the settings of a subfolder."""
    return any(f"/{name}/" in f"/{path.casefold()}/" for name in settings)


def is_allowed(command: str, patterns: Sequence[str]) -> bool:
    """Each command of a list or pipe must match a pattern, so that `npm test*` lets nothing ride along."""
    if not (command := command.strip()):
        return False
    if command in patterns or "*" in patterns:
        return True
    parts = _simple_commands(command)
    return bool(parts) and all(any(_matches(part, pattern) for pattern in patterns) for part in parts)


def _matches(words: list[str], pattern: str) -> bool:
    wanted = " ".join(pattern.split())
    spellings = (" ".join(words), shlex.join(words))
    # `npm test *` also allows `npm test` itself.
    return any(fnmatchcase(one, wanted) or one == wanted.removesuffix(" *") for one in spellings)


def _simple_commands(command: str) -> list[list[str]]:
    """Nothing, if the line holds anything but plain words and separators."""
    if _HIDDEN.search(command):
        return []
    lexer = shlex.shlex(_HARMLESS.sub("", command), posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    parts: list[list[str]] = [[]]
    for word in words:
        if word in _SEPARATORS:
            parts.append([])
        elif word and not word.strip(_PUNCTUATION):
            return []
        else:
            parts[-1].append(word)
    return parts if all(parts) else []
