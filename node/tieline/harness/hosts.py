"""The processes that hooks have reported for, whatever their programs are called."""

from tieline.services.seats import sessions


class Harnesses:
    def __init__(self) -> None:
        self._starts: dict[int, float] = {}

    def has(self, pid: int) -> bool:
        return pid in self._starts and sessions.is_running(pid, self._starts[pid])

    def add(self, pid: int) -> None:
        if not self.has(pid) and (start := sessions.started(pid)) is not None:
            self._starts = {other: at for other, at in self._starts.items() if self.has(other)} | {pid: start}
