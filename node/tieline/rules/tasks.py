"""Who closes an ask, and with what outcome. Every machine runs these over the same entries, so all agree.

An ask has addressees: seats, projects or the operator. Each owes one answer, and a project's is given by any
one of its seats. The ask is answered once all have given theirs. A broadcast has one addressee, its room.
Whatever anyone else replies is a comment.
"""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from tieline import limits
from tieline.errors import Invalid
from tieline.rules import names, text
from tieline.rules.names import OPERATOR, Place
from tieline_proto.events_pb2 import Entry


class Outcome(StrEnum):
    """From the best to the worst."""

    DONE = "done"
    UNSTATED = ""
    WORKING = "working"
    BLOCKED = "blocked"
    FAILED = "failed"

    @property
    def ends(self) -> bool:
        return self not in (Outcome.WORKING, Outcome.BLOCKED)


_OUTCOMES = frozenset(Outcome)


class Halt(StrEnum):
    """Why a worker stopped before its work was over."""

    ERROR = "error"
    LIMIT = "limit"
    GONE = "gone"


HALTS = {Halt.ERROR: "lost its turn to an error", Halt.LIMIT: "hit a usage limit", Halt.GONE: "is gone"}
CHOSEN = (Outcome.DONE, Outcome.FAILED, Outcome.BLOCKED)
ROOM = Place("", "")  # The addressee of a broadcast.

_LATER = r"(?:a |an |another |one more |some |more |a few |a bit |a little |\d+ )+(?:more )?"
_PROMISE = re.compile(
    r"(?:(?:ok|okay|sure|yes|yep|thanks|got it|ack|acknowledged|understood|noted|roger|will do|can do"
    r"|(?:i m |i am )?(?:still )?(?:on it|working on it|working on this|looking|looking into it|starting)"
    r"|i ll (?:do it|do that|take it|take this|take a look|get on it|look into it|report back)|taking it"
    rf"|(?:i )?(?:need|give me) {_LATER}(?:time|longer|hours?|minutes?|mins?|days?)"
    r"|in progress|now|right away|and)(?: |$))+"
)


class Answerer(NamedTuple):
    place: Place
    heir_of: str = ""  # The gone seat of its own machine whose ask it inherited.
    is_admin: bool = False


def checked_outcome(typed: str) -> Outcome:
    word = typed.strip().lower()
    if word and word not in CHOSEN:
        raise Invalid(f"{typed[: limits.NAME]!r} is not an outcome. Use done, failed or blocked.")
    return Outcome(word)


def is_promise(words: str) -> bool:
    """Whether a reply to a REQUEST says only that its writer will do the work."""
    if len(words) > 80 or "?" in words:
        return False
    plain = " ".join(re.findall(r"\w+", words.casefold()))
    return plain not in ("yes", "now", "and") and (
        text.is_acknowledgement(words) or bool(_PROMISE.fullmatch(plain))
    )


def is_shell(seat: str) -> bool:
    """The seat that a project's plain shells and cron jobs share, or CI jobs. No agent is behind it."""
    return seat.partition("#")[2] in names.SHELLS or names.is_job(seat)


def is_agent(seat: str) -> bool:
    """Whether the seat can be given a task. One that was started for an ask takes no other."""
    return names.is_seat(seat) and seat != OPERATOR and not is_shell(seat) and not names.is_run(seat)


def stated(words: str) -> Outcome:
    """A reply that opens with the lone word `failed` must not pass for success."""
    return Outcome.FAILED if re.match(r"\s*failed\s*(?:[:.!]|$)", words, re.IGNORECASE) else Outcome.UNSTATED


def is_well_formed(entry: Entry) -> bool:
    if entry.heir_of and not (
        names.is_seat(entry.heir_of) and names.project_of(entry.heir_of) == names.project_of(entry.seat)
    ):
        return False
    return entry.outcome in _OUTCOMES


def debtors(addressees: Sequence[Place]) -> set[Place]:
    """Who must answer before the ask is closed."""
    return {_debtor(place) for place in addressees} or {ROOM}


def settles(addressees: Sequence[Place], asker: Place, who: Answerer) -> set[Place]:
    """The debtors for which an answer by `who` counts. None, if it is a comment."""
    if not addressees:
        return {ROOM}
    device, seat = who.place
    stands_for = {who.place, Place(device, who.heir_of)}
    if who.place != asker:
        stands_for.add(who.place.project)
    if seat == OPERATOR and who.is_admin:
        stands_for.update(place for place in addressees if place.seat == OPERATOR)
    return {_debtor(place) for place in addressees if place in stands_for}


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=list(Outcome).index, default=Outcome.UNSTATED)


def _debtor(place: Place) -> Place:
    """A project is one debtor, on however many machines it is."""
    return Place("", place.seat) if names.is_project(place.seat) else place
