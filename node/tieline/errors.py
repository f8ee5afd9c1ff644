"""Refusals. The type says whose fault it is, and each door maps the types once.

A message is one line for a person: the cause, then the next step.
"""


class TielineError(Exception):
    """The node refused a request or could not carry it out. Nothing was half done."""

    def __init__(self, cause: str = "", *, fix: str = "") -> None:
        """Give the next step as `fix` where `doctor` may show it, apart from the cause."""
        super().__init__(f"{cause} {fix}" if fix else cause)
        self.cause, self.fix = cause, fix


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


def describe(error: TielineError) -> dict[str, object]:
    """A refusal in JSON. Its kind is the nearest of the types above."""
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == __name__)
    wait = {"retry_after": error.retry_after} if isinstance(error, OverBudget) else {}
    return {"error": str(error), "kind": kind.__name__, **wait}


def named(kind: str, message: str, retry_after: int = 0) -> TielineError:
    """The refusal that a door sent by its type's name. One from a later version is a plain TielineError."""
    found = globals().get(kind)
    if found is OverBudget:
        return OverBudget(message, retry_after)
    return (found if isinstance(found, type) and issubclass(found, TielineError) else TielineError)(message)
