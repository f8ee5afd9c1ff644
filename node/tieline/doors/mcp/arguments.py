"""A tool's arguments: each is described once, for its schema and for reading what a model gives."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tieline.errors import Invalid

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", list: "array"}
_WANTED = {
    str: "a string",
    bool: "true or false",
    int: "a whole number, 0 or more",
    list: "a list of strings",
}


@dataclass(frozen=True)
class Argument:
    kind: type
    description: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False

    def schema(self) -> dict[str, Any]:
        schema = {
            "type": _JSON_TYPES[self.kind],
            "items": {"type": "string"} if self.kind is list else None,
            "enum": list(self.choices),
            "description": self.description,
        }
        return {key: value for key, value in schema.items() if value}

    def read(self, name: str, value: Any) -> Any:
        """Models quote numbers, switches and lists, and give one name where a list is due."""
        if isinstance(value, str) and self.kind is not str:
            with suppress(ValueError, RecursionError):
                quoted = json.loads(value if self.kind is list else value.lower())
                value = quoted if isinstance(quoted, self.kind) else value
        if self.kind is list and isinstance(value, str):
            value = [part.strip() for part in value.split(",") if part.strip()]
        elif self.kind is str and type(value) in (int, float):
            value = str(value)
        if not _fits(value, self.kind):
            raise Invalid(f"`{name}` should be {_WANTED[self.kind]}.")
        if not (self.choices and value):
            return value
        for choice in self.choices:
            if choice.casefold() == value.strip().casefold():
                return choice
        raise Invalid(f"`{name}` should be one of {', '.join(self.choices)}.")


def read(tool: str, known: Mapping[str, Argument], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were given. Those that start with `_` are the harness's."""
    values = {name: value for name, value in given.items() if value is not None and not name.startswith("_")}
    if unknown := [name for name in values if name not in known]:
        raise Invalid(f"`{tool}` has no argument {unknown[0][:40]!r}. It takes {', '.join(known)}.")
    if missing := [name for name, argument in known.items() if argument.required and name not in values]:
        raise Invalid(f"`{tool}` needs `{missing[0]}`.")
    return {name: known[name].read(name, value) for name, value in values.items()}


def _fits(value: Any, kind: type) -> bool:
    if type(value) is not kind:
        return False
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return not isinstance(value, int) or 0 <= value < 2**31
