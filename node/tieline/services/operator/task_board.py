"""The page's board: the REQUESTs of every machine that are open, or ended lately."""

from collections.abc import Iterator
from dataclasses import dataclass

from tieline import limits
from tieline.rules import columns, text
from tieline.rules.columns import Column
from tieline.rules.delivery import Stage
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.mail.status import Status
from tieline.services.operator.rows import READER, Json, quote, summed
from tieline.store.entries import Filed
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event

OPEN, ENDED = 200, 40  # The most tasks of each sort that are shown, the latest.
_AGE = 7 * limits.DAY  # For which a task that has ended is shown.
_HOLDERS = 3
_SPOKE = (Stage.WORKING, Stage.BLOCKED, Stage.STALLED, Stage.ANSWERED)


@dataclass
class TaskBoard:
    ctx: Context
    entries: Entries
    status: Status

    def all(self) -> Json:
        table, since = self.ctx.tables.entries, self.ctx.now() - _AGE
        waiting: list[Filed | Event] = [*reversed(self.ctx.tables.parked.latest()), *table.open_requests()]
        tasks = [task for task in waiting if self._is_task(task)]
        expired = [task for task in table.expired(ENDED) if (task.expires_at or 0) > since]
        shown: list[Filed | Event] = [*tasks[-OPEN:], *table.finished_since(since, ENDED), *expired]
        return {"tasks": list(filter(None, map(self.card, shown))), "unlisted": max(0, len(tasks) - OPEN)}

    def card(self, task: Filed | Event) -> Json | None:
        """None for what is no task, or is one no longer."""
        if not self._is_task(task):
            return None
        if isinstance(task, Event):
            trace, entry, at, is_local = self.status.parked(task), task.entry, task.at, True
        elif filed := self.ctx.tables.entries.at(task.seq):
            trace, entry, at = self.status.trace(READER, filed), self.entries.body(filed), filed.dated
            is_local = not filed.author
        else:
            return None
        if trace.state in ("withdrawn", "replaced"):
            return None
        holders = [each for each in trace.recipients if entry.to or each.state in _SPOKE]
        stages = [each.state for each in trace.recipients]
        column = columns.of_task(trace.state, trace.outcome, stages, is_broadcast=not entry.to)
        if trouble := column in (Column.QUEUED, Column.WORKING) and self._trouble(task, holders):
            column = Column.BLOCKED
        answer = max(self._answers(holders), key=lambda filed: filed.seq, default=None)
        run = next((each.run for each in holders if each.HasField("run")), None)
        return {
            "id": task.id,
            "column": column,
            "state": trace.state,
            "brief": quote(entry),
            "from": trace.entry.sender,
            "room": entry.room,
            "at": at,
            "holders": [{"seat": each.seat, "state": each.state} for each in holders[:_HOLDERS]],
            "others": max(0, len(holders) - _HOLDERS),
            "note": trouble or self._note(holders, answer, column),
            "answer": answer and self._answer(answer),
            "run": run and _run(run, task.id),
            "is_local": is_local and isinstance(task, Filed),
            "may_withdraw": is_local and trace.state == "open",
        }

    def _is_task(self, task: Filed | Event) -> bool:
        if isinstance(task, Event):
            return task.entry.type == "REQUEST"
        return task.type == "REQUEST" and task.kind == "message" and not task.routine

    def _trouble(self, task: Filed | Event, holders: list[api.Recipient]) -> str:
        """What holds up a seat that owes it, and that `status` has no state for. A run tells its own."""
        owing = {each.seat for each in holders if each.state != Stage.ANSWERED and not each.HasField("run")}
        directory = self.status.directory
        for each in self.entries.deliveries(task.id) if owing else ():
            if (name := directory.name(each.place)) in owing and (seat := directory.seat(each.place)):
                if self.status.seats.observed(seat).liveness == "gone":
                    return f"The session of {name} is gone."
                if seat.activity == "needs_user":
                    return f"{name} waits at a permission dialog."
        return ""

    def _answers(self, holders: list[api.Recipient]) -> Iterator[Filed]:
        return filter(None, (self.ctx.tables.entries.get(each.answer) for each in holders))

    def _note(self, holders: list[api.Recipient], answer: Filed | None, column: Column) -> str:
        """The last word of whoever has it, or else what is known."""
        if answer and column in (Column.DONE, Column.FAILED, Column.BLOCKED):
            return quote(self.entries.body(answer))
        if not holders:
            return "Nobody in its room has taken it up."
        first = min(holders, key=lambda each: (each.state == Stage.ANSWERED, each.note_age_seconds))
        if column is Column.WORKING and first.note:
            return text.safe(first.note)
        return text.safe(first.explanation)

    def _answer(self, answer: Filed) -> Json:
        return {"id": answer.id, "at": answer.dated, "commits": summed(self.entries.body(answer))}


def _run(run: api.Run, task: str) -> Json:
    """The cost is the whole run's, which may have had other asks too."""
    usage = run.usage
    return {
        "seat": run.seat,
        "is_going": run.state not in ("ended", "closing") and not (run.ask == task and run.outcome),
        "tokens": usage.tokens if usage.HasField("tokens") else None,
        "cost": usage.cost if usage.HasField("cost") else None,
        "currency": usage.currency,
    }
