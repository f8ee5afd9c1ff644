"""Whether the other end of a link is still there. Anything heard from it answers a ping."""

import asyncio
import math
import time
from collections.abc import Callable

from tieline_relay import limits
from tieline_relay.net.budget import WorkBudget


class Pulse:
    """A `watched` link is pinged whenever it is quiet. Any other, only if what was sent on it got no reply.

    A relay has too many links to watch them all.
    """

    def __init__(
        self, budget: WorkBudget, ping: Callable[[], None], changed: Callable[[], None], watched: bool
    ) -> None:
        self.doubted = False  # a ping is overdue, so it does not count as a link
        self.dead = False
        self.asked_at: float | None = None  # of the first ping since it was heard
        self._budget = budget
        self._ping = ping
        self._changed = changed
        self._watched = self._expecting = watched
        self._heard_at = self._look_at = time.monotonic()
        self._pinged_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._look()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def heard(self) -> None:
        self._heard_at, self.asked_at, self._expecting = time.monotonic(), None, self._watched
        if self.doubted:
            self.doubted = False
            self._changed()

    def sent(self) -> None:
        self._expecting = True
        self._look_soon()

    def ask(self) -> None:
        now = time.monotonic()
        self.asked_at, self._pinged_at = self.asked_at or now, now
        self._ping()
        self._look_soon()

    def _look_soon(self) -> None:
        soon = time.monotonic() + limits.BEAT / 3
        if self._timer and self._look_at > soon:
            self._look_again(soon)

    def _look_again(self, at: float) -> None:
        self.stop()
        self._look_at = at
        self._timer = asyncio.get_running_loop().call_later(at - time.monotonic(), self._look)

    def _look(self) -> None:
        now = time.monotonic()
        # Silence says nothing of the peer while this end is not reading.
        if now - self._look_at > limits.BEAT / 3 or self._budget.overdrawn:
            self._heard_at, self.asked_at = now, self.asked_at and now
        # Pings go on while none is answered: on a slow line they tell the sender that this end is there.
        waiting = self._expecting or self.asked_at
        quiet = waiting and now - max(self._heard_at, self._pinged_at) >= limits.BEAT
        if quiet or now - self._pinged_at >= limits.PING_INTERVAL:
            self.ask()
        before = self.doubted, self.dead
        self.doubted |= bool(self.asked_at and now - self.asked_at >= limits.BEAT)
        self.dead = now - self._heard_at > limits.SILENCE
        soon = self._expecting or self.asked_at
        self._look_again(now + limits.BEAT / 3 if soon else self._pinged_at + limits.PING_INTERVAL)
        if (self.doubted, self.dead) != before:
            self._changed()
