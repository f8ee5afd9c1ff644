"""How much of one lane may be unconfirmed on one link, and when to send it again."""

import math
from collections import deque

from tieline_relay.sync import limits


class Window:
    """It grows while receipts come promptly. A slow link keeps it small, so a question never queues long."""

    def __init__(self, bounds: tuple[int, int] | None = None, growth: int = 1) -> None:
        self._flying: deque[tuple[int, int, float]] = deque()
        self._bytes = 0
        self._least, self._most = bounds or (limits.MIN_WINDOW, limits.MAX_WINDOW)
        self.size = self._least
        self._growth = growth  # bytes for each byte that is confirmed at once
        self._quickest = math.inf
        self._moved_at = 0.0
        self._patience = limits.RESEND_AFTER

    @property
    def empty(self) -> bool:
        return not self._flying

    @property
    def room(self) -> int:
        return max(self.size - self._bytes, 0)

    @property
    def stalled(self) -> bool:
        """Whether it has given up once since the last receipt."""
        return self._patience > limits.RESEND_AFTER

    def sent(self, upto: int, size: int, now: float) -> None:
        if self.empty:
            self._moved_at = now
        self._flying.append((upto, size, now))
        self._bytes += size

    def confirm(self, position: int, now: float) -> None:
        while self._flying and self._flying[0][0] <= position:
            _, size, sent_at = self._flying.popleft()
            self._bytes -= size
            self._moved_at, self._patience = now, limits.RESEND_AFTER
            took = abs(now - sent_at)
            self._quickest = min(self._quickest, took)
            growth = self._growth if took < limits.QUEUE_DELAY else 1
            step = growth * size if took < self._quickest + limits.QUEUE_DELAY else -size
            self.size = min(max(self.size + step, self._least), self._most)

    def excuse(self, now: float) -> None:
        """The line is still busy, so no receipt is overdue."""
        self._moved_at = now

    def clear(self) -> None:
        self._flying.clear()
        self._bytes = 0

    def gives_up(self, now: float) -> bool:
        """Whether what is in flight must count as lost. If so, the next wait is longer."""
        if self.empty or abs(now - self._moved_at) < self._patience:
            return False
        self.clear()
        self.size = self._least
        self._patience = min(2 * self._patience, limits.MAX_RESEND_AFTER)
        return True
