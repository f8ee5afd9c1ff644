"""Durations as people type and read them."""

import re

from tieline import limits
from tieline.errors import Invalid

_UNITS = {
    0.001: "ms",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3_600: "h hr hrs hour hours",
    86_400: "d day days",
    604_800: "w week weeks",
}
_SECONDS = {unit: seconds for seconds, units in _UNITS.items() for unit in units.split()}
_NUMBER = r"\d+(?:\.\d+)?"
_TERM = rf"({_NUMBER})\s*({'|'.join(_SECONDS)})(?![a-z])\s*"


def parse(text: str) -> float:
    """Seconds in `90s`, `10 min` or `1h30m`. A bare number is seconds, but `1h30` is refused as unclear."""
    typed = text.strip().lower()
    typed += "s" if re.fullmatch(_NUMBER, typed) else ""
    if len(typed) > limits.NAME or not re.fullmatch(f"(?:{_TERM})+", typed):
        raise Invalid(f"{text[: limits.NAME]!r} is not a duration. Write it like 90s, 10m, 1h30m or 7d.")
    return checked(sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_TERM, typed)))


def age(text: str) -> float:
    """A duration that may well be long, so that neither `30` nor `1M` can be taken for a short one."""
    typed = text.strip()[: limits.NAME]
    if re.fullmatch(_NUMBER, typed) and float(typed):
        raise Invalid(f"{typed} has no unit. Write it like 90s, 10m, 2h or 7d.")
    if re.fullmatch(rf"{_NUMBER}\s*M", typed):
        raise Invalid(f"{typed} is unclear. Write minutes like 10m, and months in days, like 30d.")
    return parse(text)


def lifetime(text: str) -> float:
    """How long something lasts. People write 0 both for "not at all" and for "for ever"."""
    if not (seconds := age(text)):
        raise Invalid("A duration of 0 would be over at once. Give a longer one, or leave it out.")
    return seconds


def checked(seconds: float) -> float:
    if not 0 <= seconds <= limits.LONGEST_DURATION:
        raise Invalid(f"A duration must be between 0 and {spoken(limits.LONGEST_DURATION)}.")
    return seconds


def spoken(seconds: float) -> str:
    for unit, size, least in (("days", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2)):
        if seconds >= size * least:
            return f"{int(seconds // size)} {unit}"
    return f"{int(max(seconds, 0))} s"
