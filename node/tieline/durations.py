"""Durations as people type and read them."""

import re

from tieline import limits
from tieline.errors import Invalid

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w|$)\s*"


def parse(text: str) -> float:
    """Seconds in `90s`, `10m`, `2h`, `7d` or `1h30m`. A bare number is seconds."""
    typed = text.strip().lower()
    if len(typed) > limits.NAME or not re.fullmatch(f"(?:{_TERM})+", typed):
        raise Invalid(f"{text[: limits.NAME]!r} is not a duration. Write it like 90s, 10m, 2h or 7d.")
    return checked(sum(float(n) * _SECONDS[unit or "s"] for n, unit in re.findall(_TERM, typed)))


def checked(seconds: float) -> float:
    if not 0 <= seconds <= limits.LONGEST_DURATION:
        raise Invalid(f"A duration must be between 0 and {spoken(limits.LONGEST_DURATION)}.")
    return seconds


def spoken(seconds: float) -> str:
    for unit, size, least in (("days", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2)):
        if seconds >= size * least:
            return f"{int(seconds // size)} {unit}"
    return f"{int(max(seconds, 0))} s"
