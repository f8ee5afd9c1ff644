"""A run: one conversation of one agent, from the ask that began it through every follow-up.

The node owns a run's state, and a runner process does its work. The runner reports each step that it has
taken, the node answers with the state, and either may die between any two steps: whatever is not in the table
below leaves the state as it is.
"""

import enum

from tieline import limits
from tieline.rules import text
from tieline.rules.delivery import Delivery, Stage
from tieline_proto.node_pb2 import Run


class State(enum.StrEnum):
    QUEUED = "queued"  # It has work, and waits for a slot or for a cap to lift.
    STARTING = "starting"
    WORKING = "working"
    WAITING = "waiting"  # For commits that the asker's machine has yet to send.
    NEEDS_USER = "needs_user"
    LIMITED = "limited"  # By the provider's usage limit.
    IDLE = "idle"
    CLOSING = "closing"  # Its runner ends the agent, fails what must fail, and sends what was made.
    ENDED = "ended"  # It has no process. A follow-up queues it again.


class Step(enum.StrEnum):
    # What the node does.
    WORK = "work"
    LAUNCH = "launch"
    GO = "go"
    ASK = "ask"
    ANSWERED = "answered"
    RETRY = "retry"
    CLOSE = "close"
    GONE = "gone"
    # What a runner reports.
    STARTED = "started"
    LOOK = "look"
    OPENED = "opened"
    PROMPT = "prompt"
    SPOKE = "spoke"
    ANSWERING = "answering"
    REST = "rest"
    WAIT = "wait"
    READY = "ready"
    LIMIT = "limit"
    FAILED = "failed"
    GAVE_UP = "gave_up"
    CLEARED = "cleared"
    LEFT = "left"


HOLDS_SLOT = frozenset({State.STARTING, State.WORKING})
# In these, the end of the runner's process is a failure.
UNDER_WAY = HOLDS_SLOT | {State.WAITING, State.NEEDS_USER}
NEEDS_RUNNER = frozenset({State.STARTING, State.CLOSING})
REPORTED = frozenset(list(Step)[list(Step).index(Step.STARTED) :])

NOT_STARTED = "No agent was started"
KEY_PREFIX = "run-"
INTERIM = frozenset({"blocked", "working"})  # The outcomes of an answer that leaves its ask open.
OUTCOMES = frozenset({"done", "failed", "answered", "cancelled"})

_TRANSITIONS: dict[Step, tuple[frozenset[State] | set[State], State]] = {
    Step.WORK: ({State.IDLE, State.ENDED, State.LIMITED}, State.QUEUED),
    Step.LAUNCH: ({State.QUEUED}, State.STARTING),
    Step.STARTED: ({State.STARTING}, State.WORKING),
    Step.GO: ({State.QUEUED}, State.WORKING),
    Step.ASK: ({State.WORKING}, State.NEEDS_USER),
    Step.ANSWERED: ({State.NEEDS_USER}, State.WORKING),
    Step.WAIT: ({State.WORKING}, State.WAITING),
    Step.READY: ({State.WAITING}, State.QUEUED),
    Step.LIMIT: (UNDER_WAY, State.LIMITED),
    Step.RETRY: (UNDER_WAY, State.QUEUED),
    Step.REST: (UNDER_WAY, State.IDLE),
    Step.CLOSE: (frozenset(State), State.CLOSING),
    Step.GONE: ({State.IDLE, State.CLOSING}, State.ENDED),
}


def after(state: State, step: Step) -> State:
    origins, target = _TRANSITIONS.get(step, (frozenset(), state))
    return target if state in origins else state


def may_retry(failures: int) -> bool:
    return failures <= limits.RUN_RETRIES


def outcome(said: str, *, passed: bool | None, cut_short: bool) -> str:
    """`said` is the outcome that the agent gave, and `passed` the check's result if one ran."""
    if cut_short or passed is False or said == "failed":
        return "failed"
    return "done" if passed or said == "done" else ""


def as_seen(ask: str, delivery: Delivery, run: Run | None, *, is_remote: bool) -> tuple[Stage, str] | None:
    """What the asker's `status` says of an open ask, if a run has it or none was started for it."""
    furthest, shown = delivery.furthest(), text.literal if is_remote else str
    if furthest is Stage.UNDELIVERABLE and delivery.note.startswith(NOT_STARTED):
        why = delivery.note.removeprefix(NOT_STARTED).removeprefix(": ")
        return furthest, f"{NOT_STARTED}: {shown(why)}."
    if (
        run is None
        or furthest in (None, Stage.UNDELIVERABLE, Stage.ANSWERED)
        or (run.ask == ask and run.outcome)
    ):
        return None
    stage, sentence = _SEEN[State(run.state)]
    return stage, f"{sentence}: {shown(run.why)}." if run.why else f"{sentence}."


_SEEN = {
    State.QUEUED: (Stage.QUEUED, "Queued for an agent on call"),
    State.STARTING: (Stage.WORKING, "An agent is starting"),
    State.WORKING: (Stage.WORKING, "An agent is working on it"),
    State.WAITING: (Stage.WAITING, "Its agent has not started"),
    State.NEEDS_USER: (Stage.WAITING, "Its agent needs its user"),
    State.LIMITED: (Stage.WAITING, "Its agent is paused"),
    State.IDLE: (Stage.WAITING, "Its agent is between turns"),
    State.CLOSING: (Stage.WORKING, "Its agent is being stopped"),
    State.ENDED: (Stage.WAITING, "Its agent is stopped, and is resumed when there is news for it"),
}
