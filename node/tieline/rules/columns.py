"""The column of the board in which a task stands."""

from collections.abc import Collection
from enum import StrEnum

from tieline.rules.delivery import Stage
from tieline.rules.tasks import Outcome


class Column(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    BLOCKED = "blocked"
    DONE = "done"
    FAILED = "failed"


_STUCK = {Stage.BLOCKED, Stage.STALLED, Stage.WAITING}
_TAKEN = {Stage.READ, Stage.WORKING}


def of_task(state: str, outcome: str, stages: Collection[str], *, is_broadcast: bool) -> Column:
    """`stages` are its recipients'. Every seat reads a broadcast, so that is no sign of work on it."""
    if state != "open":
        return Column.DONE if state == "answered" and outcome != Outcome.FAILED else Column.FAILED
    owing = set(stages) - {Stage.ANSWERED}
    if owing == {Stage.UNDELIVERABLE}:
        return Column.FAILED
    if owing & _STUCK:
        return Column.BLOCKED
    return Column.WORKING if owing & ({Stage.WORKING} if is_broadcast else _TAKEN) else Column.QUEUED
