"""Refusals. The type says whose fault it is, and each door maps the types once.

A message is one line for a person: the cause, then the next step.
"""


class TielineError(Exception):
    """The node refused a request or could not carry it out. Nothing was half done."""


class Invalid(TielineError):
    """The request is malformed or makes no sense in the present state."""


class Unauthenticated(TielineError):
    """The request carries no credential that the node knows."""


class Forbidden(TielineError):
    """The caller is known, and may not do this."""


class NotFound(TielineError):
    """No such seat, room, host or entry is known here."""


class Conflict(TielineError):
    """The request clashes with something that already stands."""


class TooLarge(TielineError):
    """The input is past a stated limit."""


class OverBudget(TielineError):
    """The seat has spent its waking sends. It may try again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TimedOut(TielineError):
    """What the caller waited for did not happen in time."""


class Unavailable(TielineError):
    """The node, its disk or a peer cannot do this now."""


class Interrupted(Unavailable):
    """The node went away before it answered, so the request may or may not have been carried out."""


def named(kind: str, message: str, retry_after: int = 0) -> TielineError:
    """The refusal that a door sent by its type's name. One from a later version is a plain TielineError."""
    found = globals().get(kind)
    if found is OverBudget:
        return OverBudget(message, retry_after)
    return (found if isinstance(found, type) and issubclass(found, TielineError) else TielineError)(message)
