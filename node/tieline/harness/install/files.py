"""What tieline adds to a harness's files, described once so that it can be added, checked and taken out."""

import re
import shlex
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from tomlkit.exceptions import TOMLKitError

from tieline.errors import Invalid
from tieline.harness.install import jsonc

Table = MutableMapping[str, Any]

_BLANK_END = re.compile(r"(\r?\n)\r?\n\Z")
_OUR_HOOK = re.compile(r"(^|/|^exec )tieline'? hook \w+( --wait)?$")


def packaged(name: str) -> str:
    return resources.files("tieline.harness").joinpath("data", name).read_text(encoding="utf-8")


class Addition(Protocol):
    """Something of ours inside a settings file. Both changes are repeatable."""

    def add(self, settings: Table) -> None: ...

    def remove(self, settings: Table) -> None: ...


@dataclass(frozen=True)
class Server:
    """The MCP server's entry. Keys that the user added to it outlast another install."""

    table: str
    entry: Mapping[str, Any]

    def add(self, settings: Table) -> None:
        servers = _made(settings, self.table, dict)
        entry = _made(servers, "tieline", dict)
        entry.update({key: value for key, value in self.entry.items() if entry.get(key) != value})

    def remove(self, settings: Table) -> None:
        if _found(settings, self.table, dict).pop("tieline", None) is not None:
            _drop_if_empty(settings, self.table)


@dataclass(frozen=True)
class Permission:
    """A rule in `permissions.allow`."""

    rule: str

    def add(self, settings: Table) -> None:
        allowed = _made(_made(settings, "permissions", dict), "allow", list)
        if self.rule not in allowed:
            allowed.append(self.rule)

    def remove(self, settings: Table) -> None:
        permissions = _found(settings, "permissions", dict)
        if self.rule in _found(permissions, "allow", list):
            permissions["allow"].remove(self.rule)
            _drop_if_empty(permissions, "allow")
            _drop_if_empty(settings, "permissions")


@dataclass(frozen=True)
class Hooks:
    """One group of handlers for each event. Ours are known by their command, wherever the program lives."""

    groups: Mapping[str, Mapping[str, Any]]

    def add(self, settings: Table) -> None:
        events = _made(settings, "hooks", dict)
        for event in [*events, *self.groups]:
            wanted = self.groups.get(event)
            if wanted is None or wanted not in _found(events, event, list):
                _remove_handlers(events, event)
                if wanted is not None:
                    _made(events, event, list).append(wanted)

    def remove(self, settings: Table) -> None:
        events = _found(settings, "hooks", dict)
        if events:
            for event in list(events):
                _remove_handlers(events, event)
            _drop_if_empty(settings, "hooks")


def handler(program: str, *arguments: str, **options: Any) -> dict[str, Any]:
    return {"type": "command", "command": shlex.join([program, "hook", *arguments]), **options}


def waiting_handler(program: str, harness: str, **options: Any) -> dict[str, Any]:
    """With `exec`, no shell stays beside it all day."""
    plain = handler(program, harness, "--wait", **options)
    return plain | {"command": f"exec {plain['command']}"}


def _remove_handlers(events: Table, event: str) -> None:
    groups = events.get(event)
    for group in list(groups) if isinstance(groups, list) else []:
        handlers = _found(group, "hooks", list) if isinstance(group, dict) else []
        others = [
            one
            for one in handlers
            if not (isinstance(one, dict) and _OUR_HOOK.search(str(one.get("command"))))
        ]
        if len(others) < len(handlers):
            group["hooks"] = others
            if not others:
                events[event].remove(group)
                _drop_if_empty(events, event)


def _found(table: Table, key: str, kind: type) -> Any:
    value = table.get(key, kind())
    if not isinstance(value, kind):
        raise ValueError(f'"{key}" should be {"a list" if kind is list else "a table of settings"}')
    return value


def _made(table: Table, key: str, kind: type) -> Any:
    if key not in table:
        table[key] = kind()
    return _found(table, key, kind)


def _drop_if_empty(table: Table, key: str) -> None:
    if not table[key]:
        del table[key]


@dataclass(frozen=True)
class OwnFile:
    """A file that is wholly ours."""

    path: Path
    purpose: str
    text: str

    def installed(self, text: str | None) -> str | None:
        return self.text

    def uninstalled(self, text: str | None) -> str | None:
        return None


@dataclass(frozen=True)
class SettingsFile:
    """A file of the user's, in TOML or in JSON with comments. None stands for a file that does not exist."""

    path: Path
    purpose: str
    additions: Sequence[Addition]

    def installed(self, text: str | None) -> str | None:
        return self._changed(text or "", "add")

    def uninstalled(self, text: str | None) -> str | None:
        if not (text and text.strip()):
            return text
        left = self._changed(text, "remove")
        return None if left != text and left.strip() in ("", "{}") else left

    def _changed(self, text: str, verb: str) -> str:
        def change(settings: Any) -> None:
            if not isinstance(settings, dict):
                raise ValueError("it should hold a table of settings")
            for addition in self.additions:
                getattr(addition, verb)(settings)

        body = text.removeprefix("\ufeff")
        mark = text[: len(text) - len(body)]
        try:
            if self.path.suffix == ".toml":
                document = tomlkit.parse(body)
                change(document)
                return mark + _tidied(tomlkit.dumps(document), body)
            body = body if body.strip() else "{}\n"
            settings = jsonc.loads(body)
            change(settings)
            return mark + jsonc.rewrite(body, settings)
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise Invalid(
                f"Cannot parse {self.path}: {error}. Nothing was changed; mend it and try again."
            ) from None


def _tidied(toml: str, before: str) -> str:
    """tomlkit writes new lines with LF, and leaves behind the blank line above a table that it removes."""
    if "\r\n" in before and "\n" not in before.replace("\r\n", ""):
        toml = re.sub(r"\r?\n", "\r\n", toml)
    was_last = len(toml) < len(before) and not _BLANK_END.search(before)
    return _BLANK_END.sub(r"\1", toml) if was_last else toml
