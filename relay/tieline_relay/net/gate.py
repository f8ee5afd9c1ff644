"""Bounds on connections that have proved nothing: how many, for how long, and how often they may fail."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tieline_proto import link_pb2
from tieline_relay import limits
from tieline_relay.errors import MeshError, Unreachable
from tieline_relay.net.wire import TurnedAway


class Gate:
    """Behind a proxy all diallers have one address. Without `by_source`, the proxy limits by address."""

    def __init__(self, by_source: bool = True) -> None:
        self._by_source = by_source
        self.refused = 0
        self._inside: Counter[str] = Counter()
        # For each source, when its failures will all have been forgiven.
        self._debts: dict[str, float] = {}

    @property
    def strangers(self) -> int:
        return self._inside.total()

    @asynccontextmanager
    async def stranger(self, source: str) -> AsyncIterator[None]:
        owed = (self._debts.get(source, 0) - time.monotonic()) * limits.FAILURES_PER_SECOND
        greedy = self._inside[source] >= limits.MAX_STRANGERS_OF_SOURCE or owed >= limits.FAILURE_BURST
        if self.strangers >= limits.MAX_STRANGERS or (greedy and self._by_source):
            self.refused += 1
            raise TurnedAway(link_pb2.REASON_BUSY)
        self._inside[source] += 1
        try:
            async with asyncio.timeout(limits.STRANGER_TIME):
                yield
        except Unreachable:
            raise  # a dialler that tries several addresses hangs up on all but one
        except (MeshError, TimeoutError):
            self._charge(source)
            raise
        finally:
            self._inside -= Counter([source])

    def _charge(self, source: str) -> None:
        self.refused += 1
        self._debts[source] = (
            max(self._debts.pop(source, 0), time.monotonic()) + 1 / limits.FAILURES_PER_SECOND
        )
        if len(self._debts) > limits.MAX_SOURCES:
            del self._debts[next(iter(self._debts))]
