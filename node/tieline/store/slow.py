"""Slow work that a transaction or a view finds it needs, such as running git. It may not do that itself."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


class NeedsFirst(Exception):
    """The work is rolled back, `job` runs in a thread, and the work starts again. A job uses no table."""

    def __init__(self, job: Callable[[], None]) -> None:
        super().__init__("this needs a slow job first, so it must run through `Store.write`")
        self.job = job


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await attempt()
        except NeedsFirst as need:
            job = need.job
        await asyncio.to_thread(job)


class Once:
    """The results of one request's slow jobs, kept between its attempts."""

    def __init__(self) -> None:
        self._results: dict[str, object] = {}

    def result(self, name: str, job: Callable[[], T]) -> T:
        if name not in self._results:
            raise NeedsFirst(lambda: self._results.update({name: job()}))
        found: T = self._results[name]  # type: ignore[assignment]
        return found
