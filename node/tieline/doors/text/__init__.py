"""Results in words, for a terminal and for a model. Whatever a peer wrote is quoted or escaped."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from tieline.doors.text import calls, machine, mail, seats
from tieline.doors.text.voice import SHELL, Voice

__all__ = ["SHELL", "Voice", "render"]

_RENDERERS: dict[str, Callable[[Any, Voice], str]] = {
    "Whoami": seats.identity,
    "Env": seats.exports,
    "Agents": seats.listing,
    "Focus": seats.focus,
    "Quiet": seats.quiet,
    "Busy": seats.busy,
    "Rooms": seats.rooms,
    **dict.fromkeys(("Send", "Reply"), mail.sent),
    **dict.fromkeys(("AwaitAnswer", "Show"), mail.entry),
    **dict.fromkeys(("Inbox", "Unread"), mail.inbox),
    **dict.fromkeys(("History", "Search"), mail.history),
    **dict.fromkeys(("Status", "Withdraw"), mail.trace),
    "Wait": lambda wakeup, _: str(wakeup.doorbell),
    "Pending": mail.board,
    "Save": mail.saved,
    **dict.fromkeys(("Ring", "Answer", "Decline", "Say", "Hangup"), calls.call),
    "Calls": calls.listing,
    **dict.fromkeys(("Up", "Down"), machine.info),
    "Log": machine.log_line,
    "Stats": machine.statistics,
    "Backup": machine.backed_up,
    "Prune": machine.pruned,
}


def render(method: str, result: Message, voice: Voice) -> str:
    """The result's own words, if its method has any, and then its notices."""
    words = _RENDERERS[method](result, voice) if method in _RENDERERS else ""
    notices = "\n".join(map(mail.plain, getattr(result, "notices", ())))
    return ("\n\n" if hasattr(result, "entries") else "\n").join(filter(None, (words, notices)))
