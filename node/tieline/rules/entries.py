"""An entry's types and states, and its place in time."""

from datetime import UTC, datetime

from tieline import limits
from tieline.errors import Invalid
from tieline_proto.events_pb2 import CallStep, Entry

TYPES = ("QUESTION", "ANSWER", "FACT", "REQUEST")
ASKS = frozenset({"QUESTION", "REQUEST"})
STALE = frozenset({"withdrawn", "replaced", "revoked", "expired"})
LAST_SECOND = 200_000_000_000  # Later times cannot be written as a date.
LAST_RANK = LAST_SECOND * 10**6

# A state gives way only to a higher one, so every machine ends at the same state in any order of arrival.
_PRECEDENCE = ("plain", "open", "expired", "answered", "revoked", "replaced", "withdrawn")


def checked_type(typed: str) -> str:
    name = typed.strip().upper()
    if name not in TYPES:
        raise Invalid(f"{typed[: limits.NAME]!r} is not a type. Use QUESTION, ANSWER, FACT or REQUEST.")
    return name


def is_own_work(entry: Entry) -> bool:
    """Work that a seat queues for itself is the one kind of entry that reaches its sender."""
    return not entry.room and [(to.device, to.seat) for to in entry.to] == [("", entry.seat)]


def first_state(entry: Entry) -> str:
    if entry.tombstone:
        return "withdrawn"
    return "open" if entry.type in ASKS else "plain"


def tombstone(entry: Entry, *, erased: bool) -> Entry:
    """What stands for a withdrawn entry: its place among the others, and none of its words or files."""
    return Entry(
        tombstone=True,
        text=f"This entry was {'erased' if erased else 'withdrawn before it came here'}.",
        seat=entry.seat,
        type=entry.type,
        room=entry.room,
        to=entry.to,
        re=entry.re,
        thread=entry.thread,
        replaces=entry.replaces,
        rank=entry.rank,
        outcome=entry.outcome,
        heir_of=entry.heir_of,
        call=CallStep(step=entry.call.step) if entry.call.step else None,
    )


def supersedes(new: str, old: str) -> bool:
    return _PRECEDENCE.index(new) > _PRECEDENCE.index(old)


def state_now(stored: str, expires_at: float | None, now: float) -> str:
    lapsed = expires_at is not None and expires_at <= now
    return "expired" if lapsed and supersedes("expired", stored) else stored


def is_far_ahead(rank: int, now: float) -> bool:
    return rank > (now + limits.CLOCK_DRIFT) * 1e6


def next_rank(last: int, now: float) -> int:
    """The hybrid logical clock: wall time in microseconds, but never a step back."""
    return max(last + 1, int(now * 1e6))


def follows(last: int, seen: int, now: float) -> int:
    """The clock after seeing a peer's rank. One from far in the future does not move it."""
    return last if is_far_ahead(seen, now) else max(last, seen)


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def is_open_to_room(entry: Entry) -> bool:
    """A broadcast ask, which any seat of the room may take up."""
    return entry.type in ASKS and not entry.to
