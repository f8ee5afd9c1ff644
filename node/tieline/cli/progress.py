"""Progress of attachments, for a person at a terminal. The node moves them whether or not anyone watches."""

import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from tieline.cli import frame
from tieline.cli.frame import Arguments

_STANDSTILL = 5.0  # Seconds without progress after which the command stops watching.


def upload(args: Arguments, entry: str) -> None:
    def measure() -> tuple[int, int]:
        trace = frame.call(args, "Status", {"id": entry}).result
        total = sum(file["size"] for file in trace["entry"]["attachments"])
        remote = [each["file_bytes"] for each in trace["recipients"] if each["evidence"] == "remote"]
        return min(remote, default=total), total

    if not _watch("Sending", measure):
        Console(stderr=True).print("The rest goes in the background, as the machines sync.")


def download(args: Arguments, entry: str) -> None:
    def measure() -> tuple[int, int]:
        files = frame.call(args, "Show", {"id": entry}).result["attachments"]
        return sum(file["arrived"] for file in files), sum(file["size"] for file in files)

    _watch("Receiving", measure)


def _watch(label: str, measure: Callable[[], tuple[int, int]]) -> bool:
    (done, total), moved_at = measure(), time.monotonic()
    if done >= total:
        return True
    columns = (label, BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn())
    with suppress(KeyboardInterrupt), Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(label, completed=done, total=total)
        while done < total and time.monotonic() - moved_at < _STANDSTILL:
            time.sleep(0.1)
            if (now := measure()[0]) != done:
                done, moved_at = now, time.monotonic()
            bar.update(task, completed=done)
    return done >= total
