"""A tool's arguments: each is described once, for its schema and for reading what a model gives."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from tieline.errors import Invalid

Given = dict[str, Any]

# Models quote numbers and switches, and leave the quotes off an id. pydantic takes both.
_READERS: dict[type, TypeAdapter[Any]] = {
    str: TypeAdapter(str, config=ConfigDict(coerce_numbers_to_str=True)),
    bool: TypeAdapter(bool),
    int: TypeAdapter(Annotated[int, Field(ge=0, lt=2**31)]),
    list: TypeAdapter(list[str]),
}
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
        try:
            is_flat_list = self.kind is list and isinstance(value, str)
            value = _READERS[self.kind].validate_python(_unfolded(value) if is_flat_list else value)
        except ValidationError:
            raise Invalid(f"`{name}` should be {_WANTED[self.kind]}.") from None
        if not (self.choices and value):
            return value
        for choice in self.choices:
            if choice.casefold() == value.strip().casefold():
                return choice
        raise Invalid(f"`{name}` should be one of {', '.join(self.choices)}.")


TLDR = Argument(str, "Summary of at most 600 characters. Required past 2,400.")


def read(tool: str, known: Mapping[str, Argument], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were given. Those that start with `_` are the harness's."""
    values = {name: value for name, value in given.items() if value is not None and not name.startswith("_")}
    if unknown := [name for name in values if name not in known]:
        raise Invalid(f"`{tool}` has no argument {unknown[0][:40]!r}. It takes {', '.join(known)}.")
    if missing := [name for name, argument in known.items() if argument.required and name not in values]:
        raise Invalid(f"`{tool}` needs `{missing[0]}`.")
    return {name: known[name].read(name, value) for name, value in values.items()}


def _unfolded(typed: str) -> object:
    """A list that a model quoted whole, or wrote with commas."""
    with suppress(ValueError, RecursionError):
        if isinstance(quoted := json.loads(typed), list):
            return quoted
    return [part.strip() for part in typed.split(",") if part.strip()]
