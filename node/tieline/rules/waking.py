"""Who is woken, and the states of a wake-up.

The sender's node runs `decide` for its forecast, and the recipient's for the outcome. A wake-up is due until
it is handed over. If the entry then stays unread it is due once more, and never a third time.
"""

from collections.abc import Sequence
from enum import Enum, StrEnum, auto

from tieline import limits
from tieline.rules import calls, entries, names
from tieline_proto.events_pb2 import Entry


class Wake(StrEnum):
    WAITING = "waiting"  # For its wave.
    DUE = "due"
    RUNG = "rung"
    DUE_AGAIN = "due_again"
    DONE = "done"
    READ_FIRST = "read_first"  # The seat read it before any wake-up.
    SPARED = "spared"  # For a Reason.


class Happening(Enum):
    HELD_FOR_WAVE = auto()
    WAVE_CAME = auto()
    HANDED_OVER = auto()
    OVERDUE = auto()  # It is still unread, a while after its wake-up.
    READ = auto()
    PUT_BACK = auto()
    CALLED_OFF = auto()
    PICKED_UP = auto()  # A ring is answered or declined.
    LEFT_AS_VOICEMAIL = auto()


# A state that a row does not name stays as it is.
_TRANSITIONS = {
    Happening.HELD_FOR_WAVE: {Wake.DUE: Wake.WAITING},
    Happening.WAVE_CAME: {Wake.WAITING: Wake.DUE},
    Happening.HANDED_OVER: {Wake.DUE: Wake.RUNG, Wake.DUE_AGAIN: Wake.DONE, Wake.READ_FIRST: Wake.DONE},
    Happening.OVERDUE: {Wake.RUNG: Wake.DUE_AGAIN},
    Happening.READ: {Wake.WAITING: Wake.READ_FIRST, Wake.DUE: Wake.READ_FIRST, Wake.DUE_AGAIN: Wake.DONE},
    Happening.PUT_BACK: {Wake.RUNG: Wake.DONE},
    Happening.CALLED_OFF: {
        Wake.WAITING: Wake.SPARED,
        Wake.DUE: Wake.SPARED,
        Wake.RUNG: Wake.DONE,
        Wake.DUE_AGAIN: Wake.DONE,
    },
    Happening.PICKED_UP: {Wake.DUE: Wake.READ_FIRST, Wake.RUNG: Wake.DONE, Wake.DUE_AGAIN: Wake.DONE},
    Happening.LEFT_AS_VOICEMAIL: dict.fromkeys(set(Wake) - {Wake.SPARED}, Wake.DUE),
}


class Reason(StrEnum):
    """The rule that spares a seat a wake-up."""

    BROADCAST = "broadcast"
    BYSTANDER = "bystander"
    NOTE = "note"
    ACKNOWLEDGEMENT = "acknowledgement"
    LOOP = "loop"
    CAP = "cap"
    DENIED = "denied"
    QUIET = "quiet"
    HEADLESS = "headless"
    PERSON = "person"
    TRIAGE = "triage"
    STALE = "stale"
    REDELIVERED = "redelivered"


SPARED: dict[str, str] = {
    Reason.BROADCAST: "a broadcast FACT or ANSWER wakes nobody",
    Reason.BYSTANDER: "it is addressed to others",
    Reason.NOTE: "it only informs",
    Reason.ACKNOWLEDGEMENT: "a bare acknowledgement wakes nobody",
    Reason.LOOP: "the loop limit stopped the wake-up",
    Reason.CAP: "the sender's machine is over its cap on wake-ups",
    Reason.DENIED: "its machine denies `wake` to the sender's, which `tieline trust` there can allow",
    Reason.QUIET: "the seat is quiet",
    Reason.HEADLESS: "a headless run is never woken",
    Reason.PERSON: "the operator is a person",
    Reason.TRIAGE: "triage put other seats first",
    Reason.STALE: "it expired, was withdrawn or replaced, or its machine was revoked",
    Reason.REDELIVERED: "it was read before a restore",
}
NO_INTERRUPT = "no_interrupt"  # In a mark: the wake-up is due, but may not reach into a turn as it asked to.
INTERRUPT_DENIED = "Its machine denies `interrupt` to the sender's, which `tieline trust` there can allow."
HUSHES = frozenset({"", Reason.NOTE, Reason.ACKNOWLEDGEMENT, Reason.LOOP})  # A sender's node may set these.
# Mail that is spared for these reasons still needs an answer, so it comes first in the inbox, and whole.
_PRESSING = frozenset({Reason.LOOP, Reason.CAP, Reason.DENIED, Reason.QUIET, Reason.HEADLESS, Reason.PERSON})


def after(wake: Wake, happening: Happening) -> Wake:
    return _TRANSITIONS[happening].get(wake, wake)


def is_pressing(reason: Reason | None) -> bool:
    return reason is None or reason in _PRESSING


def decide(
    entry: Entry, seat: str, *, addressed: bool, stale: bool, quiet: bool, headless: bool
) -> Reason | None:
    """Why the seat is spared, or None if it is woken.

    `addressed` is also true for the writer of the open ask that the entry replies to.
    """
    if stale:
        return Reason.STALE
    if seat == names.OPERATOR:
        return Reason.PERSON
    if not addressed and entry.to:
        return Reason.BYSTANDER
    if not addressed and (entry.type not in entries.ASKS or names.is_run(seat)):
        return Reason.BROADCAST
    if entry.call.step and not calls.STEPS[entry.call.step].wakes:
        return Reason.NOTE
    if entry.hush:
        return Reason(entry.hush)
    if headless:
        return Reason.HEADLESS
    return Reason.QUIET if quiet else None


def is_held(activity: str, *, declared_busy: bool, mid_turn: bool, interrupt: bool) -> bool:
    """Whether a due wake-up must wait. Nothing disturbs a permission dialog."""
    if mid_turn:
        return False
    return activity == "needs_user" or (not interrupt and (declared_busy or activity == "busy"))


def believed(chain: Sequence[float], written: int, *, is_guest: bool) -> Sequence[float]:
    """As much of another machine's row as could be true, given how often the seat has lately written.

    A loop comes back to the seat in each round, and a round with a guest has two steps.
    """
    return chain[-(written + 1) * (2 if is_guest else limits.ROUND) :]


def recent(chain: Sequence[float], now: float, window: float) -> list[float]:
    """The times of the wake-ups in a row that still count towards the loop limit."""
    return [at for at in chain if abs(now - at) < window][-limits.CHAIN :]
