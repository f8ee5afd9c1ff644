"""A recipient's state, and the sentence that explains it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tieline.durations import spoken
from tieline.rules import waking
from tieline.rules.delivery import Outlook

_UNREAD = "not yet read"
_TOTALS = (
    "done",
    "failed",
    "answered",
    "working",
    "blocked",
    "stalled",
    "waiting",
    "queued",
    "read",
    _UNREAD,
    "carried",
    "unsent",
    "parked",
    "undeliverable",
)
_OUTLOOKS = {
    Outlook.SPARED: "It was not woken: {}.",
    Outlook.GONE: "The session is gone, and gets it if it is resumed.",
    Outlook.WAITING: "Triage wakes it if no likelier seat takes this up.",
    Outlook.HELD: "The seat is busy, so its wake-up is held.",
    Outlook.COMING: "A wake-up is on its way.",
    Outlook.UNKNOWN: "Its machine does not say when it will be woken.",
    Outlook.DEAF: "Nothing is listening that can wake it, so it sees this at its next turn.",
}


class Contact(NamedTuple):
    """What is known of a remote recipient's machine."""

    host: str
    in_contact: bool
    has_path: bool
    silent_for: float | None
    hitch: str = ""

    @property
    def heard(self) -> str:
        if self.silent_for is None:
            return f"{self.host} has never been heard from"
        return f"{self.host} was last heard {spoken(self.silent_for)} ago"


def in_transit(state: str, contact: Contact) -> str:
    if contact.hitch and state == "unsent":
        return f"Not delivered yet, so no answer means nothing. It is kept here: {contact.hitch}"
    if contact.in_contact:
        return f"On its way: {contact.host} is in contact but has not confirmed it."
    where = "A carrier holds it." if state == "carried" else "It is kept here until the next link."
    if state == "unsent" and not contact.has_path:
        where = "There is no path to it now. It is kept here until there is one."
    return f"Not delivered yet: {contact.heard}, so no answer means nothing. {where}"


def unread(outlook: Outlook, reason: str | None) -> str:
    return f"In its inbox, unread. {_OUTLOOKS[outlook].format(waking.SPARED.get(reason or ''))}"


def as_known(sentence: str, contact: Contact | None) -> str:
    """Silence from another machine is only as fresh as the last word from it."""
    if contact is None:
        return sentence
    return f"{sentence} {contact.heard}{'' if contact.in_contact else ', so this may be out of date'}."


def totals(states: Sequence[str]) -> str:
    """Such as "3 of 5 working, 1 not yet read, 1 unsent"."""
    counts = Counter(_UNREAD if state in ("woken", "delivered") else state for state in states)
    order = dict.fromkeys([*_TOTALS, *counts])
    found = [(counts[label], label) for label in order if counts[label]]
    return ", ".join(
        f"{count} {label}" if n else f"{count} of {len(states)} {label}"
        for n, (count, label) in enumerate(found)
    )
