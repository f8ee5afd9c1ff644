"""How each addressee's part in an ask has ended, or why it has not, for `status` and the board."""

from collections.abc import Sequence
from dataclasses import dataclass

from tieline import limits
from tieline.rules import tasks, tracing
from tieline.rules.delivery import Stage
from tieline.rules.tasks import Halt, Outcome
from tieline.services.context import Context
from tieline.services.mail.answers import Answers
from tieline.store.entries import Filed
from tieline.store.receipts import AnyDelivery
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

_ENDINGS = {Outcome.DONE: "Done", Outcome.FAILED: "It failed"}


@dataclass
class Outcomes:
    ctx: Context
    answers: Answers

    def add(self, ask: Filed, trace: api.Trace, deliveries: Sequence[AnyDelivery]) -> None:
        """`deliveries` stand in the order of the trace's recipients."""
        if ask.state == "plain":
            return
        latest, halts = self.answers.latest(ask.id), self.ctx.tables.tasks.halts(ask.id)
        for recipient, delivery in zip(trace.recipients, deliveries, strict=True):
            if answer := latest.get(delivery.place):
                _add_answer(recipient, delivery, answer, is_open=trace.state == "open")
            cause = halts.get(delivery.place)
            if cause and cause is not Halt.GONE and trace.state == "open" and not delivery.answered_at:
                recipient.state = Stage.STALLED
                recipient.explanation = f"It {tasks.HALTS[cause]}, and has given no word since."
        outcomes = [Outcome(each.outcome) for each in trace.recipients if each.HasField("answer")]
        worst = tasks.worst(outcomes)
        if worst and (worst is not Outcome.DONE or trace.state == "answered"):
            trace.outcome = worst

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
