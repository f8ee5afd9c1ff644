"""How long to wait before trying again."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator

from tieline_relay import limits


def pause(outage: float, longest: float = limits.SLOW_REDIAL) -> float:
    """Doubles up to two seconds, stays there for a minute, then grows with the outage."""
    quick = min(max(outage, 0.1), limits.QUICK_REDIAL)
    return min(max(quick, outage / 30), longest) * random.uniform(0.5, 1)


async def tries(seconds: float = math.inf, longest: float = limits.SLOW_REDIAL) -> AsyncIterator[float]:
    """Yields the time that has passed: at once, and after each pause. No pause runs across `seconds`."""
    since = time.monotonic()
    while True:
        yield time.monotonic() - since
        waited = time.monotonic() - since
        await asyncio.sleep(min(pause(waited, longest), seconds - waited if waited < seconds else math.inf))
