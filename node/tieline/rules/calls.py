"""The call table, which both ends run.

A call is a direct thread. Each step is an entry, and the first, the ring, gives the call its id. The state
is a function of the set of steps, so order and delay of arrival cannot matter. A call that does not
connect turns its ring into voicemail, so there is never more than one.
"""

from collections.abc import Iterable
from typing import NamedTuple

RINGING, OPEN, ENDED = "ringing", "open", "ended"
CALLER, CALLEE, OPERATOR = "caller", "callee", "operator"


class Step(NamedTuple):
    by: frozenset[str]
    state: str  # The call is at least this far along.
    wakes: bool = False
    voicemail: bool = False
    delivered: bool = True  # Whether it goes to an inbox, and not only to the transcript.


_EITHER = frozenset({CALLER, CALLEE})
STEPS = {
    "ring": Step(frozenset({CALLER}), RINGING, wakes=True),
    "answer": Step(frozenset({CALLEE}), OPEN),
    "line": Step(_EITHER | {OPERATOR}, RINGING, wakes=True),
    "progress": Step(_EITHER, RINGING, delivered=False),
    "decline": Step(frozenset({CALLEE}), ENDED, wakes=True),
    "hangup": Step(_EITHER, ENDED),
    # The nodes take the steps below on their seats' behalf.
    "busy": Step(frozenset({CALLEE}), ENDED, voicemail=True),
    "unreachable": Step(frozenset({CALLER}), ENDED, voicemail=True, delivered=False),
    "unanswered": Step(_EITHER, ENDED, voicemail=True, delivered=False),
    "merged": Step(_EITHER, ENDED, delivered=False),
    "dropped": Step(_EITHER, ENDED),
}


# A step that merges two crossed calls names the one that goes on, in `re`.
MERGED = "both rang at once, and it goes on as call {}"


class Taken(NamedTuple):
    rank: int
    id: str
    step: str
    by: str
    text: str


class Outcome(NamedTuple):
    state: str
    voicemail: bool
    reason: str
    summary: str
    ring: str  # The state of the ring as an ask.


def fold(steps: Iterable[Taken]) -> Outcome:
    valid = sorted(taken for taken in steps if taken.by in STEPS[taken.step].by)
    names = {taken.step for taken in valid}
    ends = [taken for taken in valid if STEPS[taken.step].state == ENDED]
    missed = [taken for taken in ends if STEPS[taken.step].voicemail]
    summary = next((taken.text for taken in ends if taken.step == "hangup" and taken.text), "")
    if names & {"answer", "decline", "merged"}:
        ring = "answered"
    else:
        ring = "withdrawn" if ends and not missed else "open"
    if not ends:
        return Outcome(OPEN if "answer" in names else RINGING, False, "", "", ring)
    return Outcome(ENDED, ring == "open", _reason((missed or ends)[0], "answer" in names), summary, ring)


def _reason(end: Taken, connected: bool) -> str:
    if end.step == "hangup":
        return f"the {end.by} hung up" if connected else f"the {end.by} cancelled"
    if end.step == "decline":
        return f"declined: {end.text}" if end.text else "declined"
    return end.text
