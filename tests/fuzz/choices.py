"""Bytes as a series of choices. Most values are plausible, so that a case gets past the first check."""

import json
import math
import struct
from functools import cache

from google.protobuf.descriptor import FieldDescriptor as Field

WILD = 20  # About one value in this many is not a plausible one.

_PIECES = (
    *("", " ", "\n", "\r\n", "\t", "\0", "\x1b[2J", "\x85", "\u2028", "\u202e", "\ufeff", "\U000e0041"),
    *("a", "Z", "7", "é", "e\u0301", "ß", "İ", "ǆ", "²", "٣", "ﷺ", "ᄀ", "\u1161", "\u0345", "👍"),
    *("#", "@", ".", "..", "-", "_", "/", "\\", ":", ",", "%", "*", "[", '"', "'", "{0}", "%s", "~"),
    *("main", "operator", "tieline", "off", "NEAR(", " OR ", "1h", "nan", "9" * 20, "x" * 70, "long " * 600),
)
_EDGES = (0, 1, 2, 255, 65_536, 2**31 - 1, 2**32 - 1, 2 * 10**17 - 1, 2**62 - 1, 2**63 - 1, 2**64 - 1, -1)
_FLOATS = (0.0, -1.0, 1e-9, 5e-324, 1e9, 1.99e11, 1e18, 3e38, -3e38, 1e308, math.inf, -math.inf, math.nan)
_RANGES = {
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
}


class Choices:
    def __init__(self, data):
        self._data, self._at = data, 0

    def take(self, count):
        self._at += count
        return self._data[self._at - count : self._at]

    def below(self, bound):
        """Once the bytes run out it is 0, which is always the plainest choice."""
        self._at += 1
        return self._data[self._at - 1] % bound if self._at <= len(self._data) else 0

    def one_in(self, odds):
        return self.below(odds) == odds - 1

    def pick(self, options):
        return options[self.below(len(options))]

    def some(self, make, most):
        return [make() for _ in range(self.below(most + 1))]

    def blob(self):
        return self.take(self.below(48))

    def text(self, pieces=()):
        if self.one_in(4):
            return self.blob().decode(errors="replace")
        return "".join(self.some(lambda: self.pick(pieces if pieces and self.below(4) else _PIECES), 5))

    def real(self):
        return struct.unpack("d", self.take(8).ljust(8))[0] if self.one_in(8) else self.pick(_FLOATS)

    def json(self, depth=2):
        makers = [self.text, lambda: self.pick((None, True, "\ud800", "a\udc80", 10**30, *_EDGES)), self.real]
        if depth:
            makers.append(lambda: self.some(lambda: self.json(depth - 1), 2))
            makers.append(lambda: dict(self.some(lambda: (self.text(), self.json(depth - 1)), 2)))
        return self.pick(makers)()

    def spoiled(self, fields):
        """A JSON object, now and then with a value of any type, or as bytes that may not be JSON."""
        if self.one_in(6):
            fields = fields | {self.pick([*fields, self.text()]): self.json()}
        if not self.one_in(WILD):
            return fields
        body = json.dumps(fields, default=repr).encode()
        at = self.below(len(body))
        return body[:at] + self.blob() + body[at + self.below(4) :]

    def message(self, descriptor, likely):
        """Its fields as a dict. `likely` has values by `Message.field` or `field`. None leaves one out."""
        fields = {}
        skipped = set()
        groups, members = _layout(descriptor)
        for group in groups:
            skipped |= set(group) - {self.pick(group)}
        for field, name, long_name, is_map in members:
            if name not in skipped:
                options = likely[long_name] if long_name in likely else likely.get(name)
                value = self.pick(options or [None]) if is_map else self._field(field, options, likely)
                if value is not None:
                    fields[name] = value
        return fields

    def _field(self, field, options, likely):
        if options and not self.one_in(WILD):
            return self.pick(options)
        if field.is_repeated:
            return self.some(lambda: self._single(field, likely), 3) or None
        return self._single(field, likely)

    def _single(self, field, likely):
        match field.cpp_type:
            case Field.CPPTYPE_MESSAGE:
                return self.message(field.message_type, likely)
            case Field.CPPTYPE_STRING:
                return self.blob() if field.type == Field.TYPE_BYTES else self.text()
            case Field.CPPTYPE_BOOL:
                return self.one_in(4) or None
            case Field.CPPTYPE_ENUM:
                return self.below(12)
            case Field.CPPTYPE_DOUBLE | Field.CPPTYPE_FLOAT:
                return self.real()
        least, most = _RANGES[field.cpp_type]
        return max(least, min(most, self.pick(_EDGES)))


@cache
def _layout(descriptor):
    """The names in each choice of one field among several, and each field with what is asked of it."""
    groups = [[field.name for field in group.fields] for group in descriptor.oneofs if len(group.fields) > 1]
    members = []
    for field in descriptor.fields:
        is_map = bool(field.message_type and field.message_type.GetOptions().map_entry)
        members.append((field, field.name, f"{descriptor.name}.{field.name}", is_map))
    return groups, members


def resolved(value, known):
    """A case names what exists only while it runs, such as an entry's id, as `$name`."""
    match value:
        case str() if value in known:
            return known[value]
        case list() | tuple():
            return [resolved(item, known) for item in value]
        case dict():
            return {key: resolved(item, known) for key, item in value.items()}
    return value
