"""CPU time and memory of groups of processes. CPU time holds up on a busy machine, and wall time does not."""

import time
from contextlib import contextmanager, suppress

import psutil


def cpu(processes):
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def memory(processes):
    """Megabytes that are the processes' own, without the libraries that they share."""
    return sum(process.memory_full_info().uss for process in processes) / 1e6


class Meter:
    def __init__(self, **groups):
        """Each group is a function that lists its processes."""
        self._groups = groups

    @contextmanager
    def spent(self):
        """Yields a dictionary that afterwards holds each group's CPU seconds, and `wall`."""
        spent, before = {}, self._read()
        yield spent
        spent.update({name: value - before[name] for name, value in self._read().items()})

    def _read(self):
        return {name: cpu(group()) for name, group in self._groups.items()} | {"wall": time.monotonic()}


def beyond(idle, spent):
    """What was spent, less what idling for as long costs."""
    share = spent["wall"] / idle["wall"]
    return {name: seconds - share * idle[name] for name, seconds in spent.items()} | {"wall": spent["wall"]}


def report(what, spent, per, unit="ms"):
    """Prints each group's CPU time, divided by `per`."""
    scale = {"ms": 1e3, "%": 100}[unit]
    costs = [
        f"{name} {scale * seconds / per:.1f} {unit}" for name, seconds in spent.items() if name != "wall"
    ]
    print(f"  {what}: {', '.join(costs)} (in {spent['wall']:.1f} s)", flush=True)
