"""Who is woken. The sender's node runs this table for its forecast, and the recipient's for the outcome."""

from collections.abc import Sequence

from tieline import limits
from tieline.rules import calls, entries
from tieline_proto.events_pb2 import Entry

# A wake-up is DUE until it is handed over, then RUNG. If the entry stays unread it is due once more, and
# then REPEATED. If the seat reads it before any wake-up, it is READ_FIRST.
DUE, RUNG, REPEATED, READ_FIRST = "due", "rung", "repeated", "read_first"
WAKING = frozenset({DUE, RUNG, REPEATED, READ_FIRST})

# Every other decision names the rule that spares the seat.
SPARED = {
    "broadcast": "a broadcast FACT or ANSWER wakes nobody",
    "bystander": "it is addressed to others",
    "note": "it only informs",
    "acknowledgement": "a bare acknowledgement wakes nobody",
    "loop": "the loop limit stopped the wake-up",
    "cap": "the sender's machine is over its cap on wake-ups",
    "quiet": "the seat is quiet",
    "headless": "a headless run is never woken",
    "person": "the operator is a person",
    "triage": "triage found it far from the seat's focus",
    "stale": "it expired, or was withdrawn or replaced",
    "redelivered": "it was read before a restore",
}
HUSHES = frozenset({"", "note", "acknowledgement", "loop"})  # Those that a sender's node may set.

# Mail that is spared for these reasons still needs an answer, so it comes first in the inbox, and whole.
PRESSING = WAKING | {"loop", "cap", "quiet", "headless", "person"}


def decide(entry: Entry, *, addressed: bool, stale: bool, quiet: bool, headless: bool) -> str:
    """`addressed` is also true for the writer of the open ask that the entry replies to."""
    if stale:
        return "stale"
    if not addressed and entry.to:
        return "bystander"
    if not addressed and entry.type not in entries.ASKS:
        return "broadcast"
    if entry.call.step and not calls.STEPS[entry.call.step].wakes:
        return "note"
    if entry.hush:
        return entry.hush
    if headless:
        return "headless"
    return "quiet" if quiet else DUE


def is_held(activity: str, *, declared_busy: bool, mid_turn: bool, interrupt: bool) -> bool:
    """Whether a due wake-up must wait. Nothing disturbs a permission dialog."""
    if mid_turn:
        return False
    return activity == "needs_user" or (not interrupt and (declared_busy or activity == "busy"))


def recent(chain: Sequence[float], now: float, window: float) -> list[float]:
    """The times of the wake-ups in a row that still count towards the loop limit."""
    return [at for at in chain if now - at < window][-limits.CHAIN :]
