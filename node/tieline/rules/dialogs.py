"""A permission dialog's states, and what makes an answer to one void."""

import enum
import hashlib

from tieline import limits
from tieline.rules import names
from tieline_proto import events_pb2 as events


class Standing(enum.StrEnum):
    OPEN = "open"
    ANSWERED = "answered"  # The person has spoken, and the session's side has not yet taken that.
    APPROVED = "approved"
    DENIED = "denied"
    CLOSED = "closed"  # With no answer.


WAITING = frozenset({Standing.OPEN, Standing.ANSWERED})
ERRANDS = frozenset({"clock", "approve", "deny", "stop", "logs", "reply"})
UNATTENDED = 300.0  # Seconds without input, after which nobody is taken to be at a terminal.


def digest(seat: str, tool: str, given: str) -> bytes:
    """Binds an answer to what the person saw."""
    return hashlib.sha256("\0".join((seat, tool, given)).encode()).digest()


def is_fresh(given_at: float, now: float) -> bool:
    """Both times are by the clock of the machine that acts, so that no other's can make a late yes count."""
    return 0 <= now - given_at <= limits.ERRAND_AGE


def is_unattended(last_input: float | None, opened_at: float, now: float, *, is_away: bool) -> bool:
    """Whether a dialog may be kept from its window. A key pressed since it opened outranks `away`."""
    if last_input is None:
        return is_away
    return now - last_input > UNATTENDED or (is_away and last_input <= opened_at)


def event_fault(event: events.Event) -> str | None:
    if event.HasField("dialog"):
        dialog = event.dialog
        is_named = names.is_entry_id(dialog.id) and names.is_seat(dialog.seat)
        fits = (
            len(dialog.input.encode()) <= limits.DIALOG_INPUT
            and len(dialog.tool + dialog.where) <= limits.PATH
        )
        if not (is_named and fits and dialog.state in set(Standing)):
            return "its dialog is malformed"
    if event.HasField("errand"):
        errand = event.errand
        words = errand.subject + errand.refusal + errand.seat + errand.resume
        if errand.kind not in ERRANDS or len(words) > limits.PATH * 2 or len(errand.text) > limits.TEXT_BYTES:
            return "its errand is malformed, or not known to this version"
    return None
