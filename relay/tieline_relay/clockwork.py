"""Jobs that recur, whatever the wall clock does. APScheduler goes by that clock alone."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.asyncio import AsyncIOScheduler

Job = Callable[[], Awaitable[None]]
_JUMP = timedelta(minutes=1)


class _Jobs(MemoryJobStore):  # type: ignore[misc]
    """After a step back APScheduler would wait it out, and after a sleep it would list every missed run."""

    def get_due_jobs(self, now: datetime) -> Any:
        for job in self.get_all_jobs():
            if not now - _JUMP < job.next_run_time <= now + job.trigger.interval:
                job.next_run_time = now
                self.update_job(job)
        return super().get_due_jobs(now)


@contextmanager
def every(jobs: Mapping[Job, float]) -> Iterator[None]:
    """Runs each job at its interval in seconds. One that is late still runs, and once."""
    defaults = {"coalesce": True, "misfire_grace_time": None}
    scheduler = AsyncIOScheduler(timezone=UTC, jobstores={"default": _Jobs()}, job_defaults=defaults)
    for job, seconds in jobs.items():
        scheduler.add_job(_quietly_ended, "interval", [job], seconds=seconds)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


async def _quietly_ended(job: Job) -> None:
    with suppress(asyncio.CancelledError):  # APScheduler would log its own cancelling as a fault.
        await job()
