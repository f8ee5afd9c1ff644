"""Plain Python values for programs: results, events, and any answer as dicts and lists."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from google.protobuf.message import Message

from tieline.doors.messages import to_json


@dataclass(frozen=True)
class Result:
    """What became of an ask."""

    ask: str  # Its id, which is its successor's if it was reassigned.
    state: str  # answered, withdrawn, expired, or open if it is blocked or has stalled.
    outcome: str | None  # done, failed or blocked. None if its worker stated none.
    text: str  # The whole answer, or what keeps it open.
    id: str | None  # The entry that holds `text`, for `fetch`, `save` and `reply`.
    sender: str | None
    commit: str | None


@dataclass(frozen=True)
class Event:
    """A line of the node's log."""

    position: int
    at: datetime
    kind: str
    host: str
    text: str
    entry: str | None


def plain(answer: Message) -> dict[str, Any]:
    """An answer of `Client` as `--json` gives it: only dicts, lists, strings, numbers, booleans and None."""
    return to_json(answer)
