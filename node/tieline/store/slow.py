"""Slow work that a transaction or a view finds it needs, such as running git. It may not do that itself."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")
Runner = Callable[[Callable[[], None]], Awaitable[None]]


class NeedsFirst(Exception):
    """The work is rolled back, `job` runs in a thread, and the work starts again. Such a job uses no table.

    One that does names another way to `run` it.
    """

    def __init__(self, job: Callable[[], None], run: Runner = asyncio.to_thread) -> None:
        super().__init__("this needs a slow job first, so it must run through `Store.write`")
        self.job, self.run = job, run


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await attempt()
        except NeedsFirst as need:
            job, run = need.job, need.run
        await run(job)


class Once:
    """The results of one request's slow jobs, kept between its attempts."""

    def __init__(self) -> None:
        self._results: dict[str, object] = {}
        self.tidying: list[Callable[[], None]] = []  # Writes for the request's end, however that comes.

    def kept(self, name: str, value: T) -> T:
        """The value that the first attempt gave."""
        found: T = self._results.setdefault(name, value)  # type: ignore[assignment]
        return found

    def result(self, name: str, job: Callable[[], T], run: Runner = asyncio.to_thread) -> T:
        if name not in self._results:
            raise NeedsFirst(lambda: self._results.update({name: job()}), run)
        found: T = self._results[name]  # type: ignore[assignment]
        return found
