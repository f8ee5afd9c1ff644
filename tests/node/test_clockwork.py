import asyncio
from datetime import datetime, timedelta
from unittest import mock

import pytest

from tieline_relay import clockwork


@pytest.mark.parametrize("step", [timedelta(hours=-1), timedelta(days=300)], ids=["set back", "slept"])
def test_jobs_go_on_when_the_clock_jumps(step):
    class Jumped(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + step

    async def main():
        beats = asyncio.Queue()

        async def beat():
            beats.put_nowait(None)

        with clockwork.every({beat: 0.02}):
            await beats.get()
            with mock.patch("apscheduler.schedulers.base.datetime", Jumped):
                async with asyncio.timeout(30):
                    for _ in range(5):
                        await beats.get()

    asyncio.run(main())
