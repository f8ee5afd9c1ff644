"""The API's messages as JSON. Protobuf's own mapping quotes 64-bit numbers and omits what is unset."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from tieline import pace
from tieline.errors import Invalid

M = TypeVar("M", bound=Message)
_PIECE = 64 * 1024  # Characters of a string that are encoded at once.
_FEW = 8  # Items of a list that are.
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def to_json(message: Message) -> dict[str, Any]:
    pace.pause()
    return {
        key: None if optional and not message.HasField(name) else convert(getattr(message, name))
        for key, name, optional, convert in _fields(message.DESCRIPTOR)
    }


def encoded(value: Any) -> Iterator[bytes]:
    """JSON in pieces, with a pause at each."""
    pace.pause()
    if not _is_long(value):
        yield _dumps(value).encode()
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), _PIECE):
            pace.pause()
            yield _dumps(value[start : start + _PIECE])[1:-1].encode()
        yield b'"'
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield b"," if number else b"["
            yield from encoded(item)
        yield b"]"
    else:
        for number, (key, item) in enumerate(value.items()):
            yield f"{',' if number else '{'}{_dumps(key)}:".encode()
            yield from encoded(item)
        yield b"}"


def _is_long(value: Any) -> bool:
    if (kind := type(value)) is str:
        return len(value) > _PIECE
    if kind is list:
        return len(value) > _FEW or any(map(_is_long, value))
    return kind is dict and any(map(_is_long, value.values()))


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        found = json.loads(body, parse_constant=_finite, parse_float=_finite) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The body is not JSON: {error}. Send one JSON object.") from None
    if not isinstance(found, dict):
        raise Invalid("The body is not a JSON object. Send one.")
    return found


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written[:20]} is not a finite number")
    return number


def from_json(fields: dict[str, Any], message: M) -> M:
    try:
        # ParseDict would search a long text for what the assignment refuses anyway.
        if isinstance(text := fields.get("text"), str) and len(text) > _PIECE and hasattr(message, "text"):
            message.text, fields = text, {name: value for name, value in fields.items() if name != "text"}
        return json_format.ParseDict(fields, message)
    except (json_format.ParseError, ValueError, TypeError, OverflowError, SystemError) as error:
        raise Invalid(f"The request is malformed: {str(error)[:400]}") from None


def from_bytes(body: bytes, kind: type[M]) -> M:
    try:
        return kind.FromString(body)
    except DecodeError as error:
        raise Invalid(f"The request is malformed: {error}") from None


@cache
def _fields(descriptor: Descriptor) -> list[tuple[str, str, bool, Callable[[Any], Any]]]:
    return [
        (
            "from" if field.json_name == "from" else field.name,
            field.name,
            field.has_presence,
            _converter(field),
        )
        for field in descriptor.fields
    ]


def _converter(field: FieldDescriptor) -> Callable[[Any], Any]:
    if field.message_type is None:
        return list if field.is_repeated else lambda value: value
    if field.message_type.GetOptions().map_entry:
        return dict
    return (lambda values: [to_json(value) for value in values]) if field.is_repeated else to_json
