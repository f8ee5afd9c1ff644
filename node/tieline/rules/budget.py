"""A token bucket."""

from typing import NamedTuple


class Rate(NamedTuple):
    burst: int
    per_minute: int


def level(spent: float, at: float, now: float, rate: Rate) -> float:
    """What is still spent of a bucket that stood at `spent`. A clock that steps back refills nothing."""
    return max(0.0, min(spent, rate.burst) - max(0.0, now - at) * rate.per_minute / 60)


def wait(spent: float, rate: Rate, ahead: int = 0) -> float:
    """Seconds until there is room for one more, behind `ahead` others."""
    return max(0.0, spent + ahead + 1 - rate.burst) * 60 / rate.per_minute
