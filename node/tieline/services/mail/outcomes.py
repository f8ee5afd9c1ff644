"""How each addressee's part in an ask has ended, or why it has not, for `status` and the board."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tieline import limits
from tieline.rules import tasks, tracing
from tieline.rules.delivery import Stage
from tieline.rules.names import Place
from tieline.rules.tasks import Halt, Outcome
from tieline.services.context import Context
from tieline.services.mail.answers import Answers
from tieline.store.entries import Filed
from tieline.store.receipts import AnyDelivery
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_ENDINGS = {Outcome.DONE: "Done", Outcome.FAILED: "It failed"}


@dataclass
class Ends:
    """Of one ask."""

    state: str
    latest: dict[Place, Filed]
    halts: dict[Place, Halt]
    outcomes: list[Outcome] = field(default_factory=list)

    def add(self, recipient: api.Recipient, delivery: AnyDelivery) -> None:
        if not (self.latest or self.halts):
            return
        if answer := self.latest.get(delivery.place):
            _add_answer(recipient, delivery, answer, is_open=self.state == "open")
        cause = self.halts.get(delivery.place)
        if cause and cause is not Halt.GONE and self.state == "open" and not delivery.answered_at:
            recipient.state = Stage.STALLED
            recipient.explanation = f"It {tasks.HALTS[cause]}, and has given no word since."
        if recipient.HasField("answer"):
            self.outcomes.append(Outcome(recipient.outcome))

    def sum_up(self, trace: api.Trace) -> None:
        worst = tasks.worst(self.outcomes)
        if worst and (worst is not Outcome.DONE or self.state == "answered"):
            trace.outcome = worst


@dataclass
class Outcomes:
    ctx: Context
    answers: Answers

    def of(self, ask: Filed, state: str) -> Ends:
        if ask.state == "plain":
            return Ends(state, {}, {})
        return Ends(state, self.answers.latest(ask.id), self.ctx.tables.tasks.halts(ask.id))

    def finished(self, seat: Seat) -> list[Filed]:
        """The seat's REQUESTs that were answered lately, the latest first."""
        since = self.ctx.now() - limits.FINISHED_AGE
        return self.ctx.tables.entries.answered_since(seat.name, since, limits.FINISHED)


def tally(asks: Sequence[api.Trace]) -> str:
    """Such as "4 of 5 done, 1 failed"."""
    return tracing.totals([ask.outcome or _standing(ask) for ask in asks])


def _standing(ask: api.Trace) -> str:
    states = {recipient.state for recipient in ask.recipients}
    return states.pop() if ask.state == "open" and len(states) == 1 else ask.state


def _add_answer(recipient: api.Recipient, delivery: AnyDelivery, answer: Filed, *, is_open: bool) -> None:
    outcome = Outcome(answer.outcome or "")
    if outcome.ends:
        recipient.explanation = f"{_ENDINGS[outcome]}: see {answer.id}." if outcome else recipient.explanation
    elif outcome is Outcome.BLOCKED and is_open and (delivery.working_at or 0) <= answer.dated:
        recipient.state, recipient.explanation = Stage.BLOCKED, f"It cannot go on: see {answer.id}."
    else:
        return
    recipient.answer = answer.id
    if outcome:
        recipient.outcome = outcome
