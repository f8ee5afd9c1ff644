"""What a runner tells its agent. Like any doorbell it holds ids, and none of a peer's words."""

from collections.abc import Sequence

from tieline.runner.permissions import Denial
from tieline_proto import node_pb2 as api

_UNATTENDED = "You are seat {seat}, and nobody is at your terminal. To ask something, `send` a QUESTION."
_READ_ONLY = "You may only read: change no file and run no command."
_WORKTREE = (
    "This folder is a git worktree of your own. What you leave in it is committed, and goes back with your "
    "answer when your turn ends, so you need not commit."
)
_ANSWER = (
    "Do what is asked, and then answer with the tieline `send` tool: type ANSWER, `re` the ask's id, and for "
    "a REQUEST the outcome done or failed."
)


def waking(orders: api.Orders, *, read_only: bool, has_worktree: bool, remembers: bool) -> str:
    """Empty if there is nothing to wake the agent for."""
    owed = [ask for ask in orders.asks if not ask.HasField("answer")]
    lines = [orders.doorbell] if orders.doorbell else []
    for ask in owed:
        named = f"{ask.type} {ask.id}"
        if ask.prompted:
            resume = "Carry on from where you were." if remembers else "Some of the work may be done already."
            lines.append(f"[tieline] {named} still needs your answer. The `entry` tool shows it. {resume}")
        elif ask.id not in orders.doorbell:
            lines.append(
                f"[tieline] {named} waits for you. Read it with the tieline `inbox` or `entry` tool."
            )
    if not lines:
        return ""
    lines.append(_UNATTENDED.format(seat=orders.seat))
    if read_only or has_worktree:
        lines.append(_READ_ONLY if read_only else _WORKTREE)
    return "\n".join([*lines, _ANSWER] if owed else lines)


def after_denials(denials: Sequence[Denial]) -> str:
    """The protocol gives a refusal no words, and some agents end their turn at one."""
    lines = [f"[tieline] This was not allowed: {denial.what} ({denial.reason})." for denial in denials]
    return "\n".join([*lines, "Go on without it, or answer that you cannot."])
