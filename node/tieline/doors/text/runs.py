"""Runs and dialogs, in words."""

from tieline.doors.text.entries import literal, plain
from tieline.durations import spoken
from tieline.rules import text, usage
from tieline_proto import node_pb2 as api


def run_line(run: api.Run) -> str:
    state = usage.standing(run) + (f" ({literal(run.why)})" if run.why else "")
    has_run = run.state not in ("queued", "starting") or run.usage.ByteSize()
    return f"{state}, {usage.words(run.usage)}" if has_run else state


def dialog(item: api.Dialog) -> str:
    """The input is shown whole, for the person answers for all of it."""
    step = f"`tieline approve {item.id}` or `tieline deny {item.id} [REASON]`"
    if not item.answerable:
        step = f"Answer it in its window: {plain(item.where)}"
    return (
        f"Dialog {item.id}: {item.seat} asks to use {plain(item.tool)}\n{text.quoted(item.input)}\n  {step}"
    )


def seat_facts(seat: api.Seat) -> str:
    """A row of `agents`, for a project that is on call or for a run's seat."""
    facts = (
        seat.you and "you",
        seat.harness,
        "on call" if seat.on_call else run_line(seat.run),
        seat.on_call and seat.liveness == "live" and not seat.wakeable and "but not for this machine",
        seat.evidence == "remote" and f"remote, as of {spoken(seat.age_seconds)} ago",
    )
    return ", ".join(fact for fact in facts if fact) + (f": {literal(seat.focus)}" if seat.focus else "")


def used(recipient: api.Recipient) -> str:
    has_run = recipient.HasField("run") and recipient.run.state not in ("queued", "starting")
    return f" Used: {usage.words(recipient.run.usage)}." if has_run else ""
