"""Long work on the event loop, in slices, so that nobody waits behind it.

The work is ordinary code on a stack of its own. Where it calls `pause` after its slice is used up, the loop
serves the others. A thread would not do: each of a request's many system calls would queue for the GIL.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from greenlet import getcurrent, greenlet

T = TypeVar("T")
SLICE = 0.001  # Seconds.
_TURNS = 12  # Of the loop, in which a short request gets from its socket to its answer.
_SHARE = 4  # Slices' worth of time after which long work goes on, however busy the loop is.

clock: Callable[[], float] = time.perf_counter
_queues = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()


class Sliced(greenlet, Generic[T]):  # type: ignore[misc]
    result: T

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__()
        self._work, self._until = work, 0.0

    def run(self) -> None:
        self.result = self._work()

    def step(self) -> bool:
        """Runs one slice, and says whether that was the last."""
        self._until = clock() + SLICE
        self.switch()
        return bool(self.dead)

    def is_due(self) -> bool:
        return clock() > self._until

    def suspend(self) -> None:
        self.parent.switch()

    def pause(self) -> None:
        if self.is_due():
            self.suspend()

    def abandon(self) -> None:
        """Unwinds work that is unfinished."""
        if self:
            self.throw()


def current() -> Sliced[Any] | None:
    return job if isinstance(job := getcurrent(), Sliced) else None


def pause() -> None:
    """Others may be served here. Outside such work it does nothing."""
    if isinstance(job := getcurrent(), Sliced):
        job.pause()


async def run(work: Callable[[], T]) -> T:
    """For work that uses no table."""
    job = Sliced(work)
    try:
        while not job.step():
            await give_way()
    finally:
        job.abandon()
    return job.result


async def give_way() -> None:
    """Between two slices. Long works take turns, so that many delay a request no more than one."""
    loop = asyncio.get_running_loop()
    async with _queues.get(loop) or _queues.setdefault(loop, asyncio.Lock()):
        until = clock() + _SHARE * SLICE
        for _ in range(_TURNS):
            await asyncio.sleep(0)
            if clock() > until:
                break
