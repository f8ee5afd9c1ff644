"""What tieline puts into a settings file, described once so that it can be added, checked and taken out.

Only what tieline cannot work without is ever written over. Any other value is a default, and then the user's.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tieline.harness.install import programs
from tieline.harness.install.programs import Run

Table = dict[str, Any]


class Addition(ABC):
    """Both changes are repeatable."""

    @abstractmethod
    def add(self, settings: Table) -> None: ...

    @abstractmethod
    def remove(self, settings: Table, original: Table | None) -> None:
        """`original` is what the file held before the install, if that is known."""

    def works(self, settings: Table) -> bool:
        """Whether enough of it is there to run, though `add` may still have something to bring up to date."""
        return True

    def runs(self, settings: Table) -> list[Run]:
        return []


@dataclass(frozen=True)
class Server(Addition):
    """The MCP server's entry. One of that name which starts something else is the user's own."""

    table: str
    words: Sequence[str]  # Its command.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # Lists that must hold these items, beside any of the user's.
    lists: Mapping[str, Sequence[str]] = field(default_factory=dict)
    splits_command: bool = True  # Into `command` and `args`.

    def add(self, settings: Table) -> None:
        entry = made(made(settings, self.table, dict), "tieline", dict)
        if not _starts_something(entry):
            self._set_command(entry, list(self.words))
            entry.update({key: value for key, value in self.defaults.items() if key not in entry})
        if not (run := _run(entry)):
            return
        words = _words(entry)
        if programs.is_stale(run, self.words[0]):
            words[run.at] = self.words[0]
        if words[run.at + 1 :] == ["mcp"]:
            words.append(self.words[-1])
        if words != _words(entry):
            self._set_command(entry, words)
        for key, items in self.lists.items():
            listed = made(entry, key, list)
            listed += [item for item in items if item not in listed]

    def remove(self, settings: Table, original: Table | None) -> None:
        servers = found(settings, self.table, dict)
        if "tieline" in servers and (self.runs(settings) or servers["tieline"] == {}):
            if theirs := lookup(original, self.table, "tieline"):
                servers["tieline"] = copy.deepcopy(theirs)
            else:
                del servers["tieline"]

    def works(self, settings: Table) -> bool:
        is_stale = any(programs.is_stale(run, self.words[0]) for run in self.runs(settings))
        return _starts_something(self._entry(settings)) and not is_stale

    def runs(self, settings: Table) -> list[Run]:
        return [run] if (run := _run(self._entry(settings))) else []

    def _entry(self, settings: Table) -> Table:
        entry: Table = found(found(settings, self.table, dict), "tieline", dict)
        return entry

    def _set_command(self, entry: Table, words: list[str]) -> None:
        entry.update({"command": words[0], "args": words[1:]} if self.splits_command else {"command": words})


def _starts_something(entry: Table) -> bool:
    return any(key in entry for key in ("command", "url", "httpUrl"))


def _words(entry: Table) -> list[str]:
    command = entry.get("command", [])
    words = command if isinstance(command, list) else [command, *found(entry, "args", list)]
    return [str(word) for word in words]


def _run(entry: Table) -> Run | None:
    return programs.in_words(_words(entry), "mcp")


@dataclass(frozen=True)
class Permission(Addition):
    """A rule in `permissions.allow`. It comes with the first install only, so a user can take it back.

    It stands before `beside` in a file's list of additions.
    """

    rule: str
    beside: Addition

    def add(self, settings: Table) -> None:
        permissions = found(settings, "permissions", dict)
        is_decided = any(self.rule in found(permissions, key, list) for key in ("allow", "ask", "deny"))
        if not (is_decided or self.beside.runs(settings)):
            made(made(settings, "permissions", dict), "allow", list).append(self.rule)

    def remove(self, settings: Table, original: Table | None) -> None:
        if original is None:
            is_ours = bool(self.beside.runs(settings))
        else:
            is_ours = self.rule not in (lookup(original, "permissions", "allow") or [])
        allowed = found(found(settings, "permissions", dict), "allow", list)
        if is_ours and self.rule in allowed:
            allowed.remove(self.rule)


@dataclass(frozen=True)
class Default(Addition):
    """A setting that `beside` needs, unless the user has chosen a value. It stands before that in a list."""

    keys: tuple[str, ...]
    value: Any
    beside: Addition

    def add(self, settings: Table) -> None:
        for key in self.keys[:-1]:
            settings = made(settings, key, dict)
        settings.setdefault(self.keys[-1], self.value)

    def remove(self, settings: Table, original: Table | None) -> None:
        is_ours = (
            bool(self.beside.runs(settings)) if original is None else lookup(original, *self.keys) is None
        )
        if is_ours and lookup(settings, *self.keys) == self.value:
            del lookup(settings, *self.keys[:-1])[self.keys[-1]]


def lookup(value: Any, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def found(table: Table, key: str, kind: type) -> Any:
    value = table.get(key, kind())
    if not isinstance(value, kind):
        raise ValueError(f'"{key}" should be {"a list" if kind is list else "a table of settings"}')
    return value


def made(table: Table, key: str, kind: type) -> Any:
    table.setdefault(key, kind())
    return found(table, key, kind)
