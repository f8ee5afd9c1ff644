"""What each kind of refusal is in HTTP and in gRPC, and waiting that ends when the node stops."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import TypeVar

from grpc import StatusCode

from tieline import errors
from tieline.doors.node import Node
from tieline.rules import text
from tieline.store.database import DISK_FAULTS

T = TypeVar("T")
CODES: dict[type[errors.TielineError], tuple[int, StatusCode]] = {
    errors.Invalid: (400, StatusCode.INVALID_ARGUMENT),
    errors.Unauthenticated: (401, StatusCode.UNAUTHENTICATED),
    errors.Forbidden: (403, StatusCode.PERMISSION_DENIED),
    errors.NotFound: (404, StatusCode.NOT_FOUND),
    errors.Conflict: (409, StatusCode.FAILED_PRECONDITION),
    errors.TooLarge: (413, StatusCode.OUT_OF_RANGE),
    errors.OverBudget: (429, StatusCode.RESOURCE_EXHAUSTED),
    errors.TielineError: (500, StatusCode.INTERNAL),
    errors.Unavailable: (503, StatusCode.UNAVAILABLE),
    errors.Interrupted: (503, StatusCode.UNAVAILABLE),
    errors.TimedOut: (504, StatusCode.DEADLINE_EXCEEDED),
}

log = logging.getLogger(__name__)


def refusal(node: Node, error: Exception) -> errors.TielineError:
    """Any failure as one of the types in CODES, with a message that is safe on one line of a terminal."""
    if isinstance(error, DISK_FAULTS):
        error = node.core.ctx.store.refusal(error)
    elif not isinstance(error, errors.TielineError):
        log.error("A request failed", exc_info=error)
        error = errors.TielineError(f"tieline has a fault ({type(error).__name__}). See {node.home.log}.")
    kind = next(kind for kind in type(error).__mro__ if kind in CODES)
    message = text.safe(text.opening(str(error), 1_000)).encode(errors="backslashreplace").decode()
    return errors.named(kind.__name__, message, getattr(error, "retry_after", 0))


async def while_running(node: Node, work: Awaitable[T], *ends: Awaitable[object]) -> T:
    """Cancels the work, and raises Interrupted, if the node stops or one of `ends` comes first."""
    task = asyncio.ensure_future(work)
    others = [asyncio.ensure_future(end) for end in (node.machine.stopping.wait(), *ends)]
    try:
        await asyncio.wait([task, *others], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in (task, *others):
            each.cancel()
        await asyncio.wait([task])
    if task.cancelled():
        raise errors.Interrupted("The node is stopping. Try again.")
    return task.result()
