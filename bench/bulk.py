"""Many entries at once: a backlog, busy writers, and a relay that comes back."""

import time
from contextlib import closing

from bench import measure, ours
from bench.measure import timed, wait_for
from tests.support.machines import Lab

OUTAGES = (2, 20)  # Seconds for which the relay is away.
BACKLOG, WRITTEN = 10_000, 8_000


def catch_up(lab, run):
    """Catch-up of 10,000 entries through a relay, from the start of the reader's process"""
    times, memory = {}, {}
    for name, route in _routes(lab, run):
        times[name] = _catch_up(route, BACKLOG, memory if name == "tieline" else None)
    with Lab() as other:
        times["tieline, over a direct link"] = _catch_up(ours.Route(other, "direct"), BACKLOG)
    with Lab() as other:
        times["tieline, 100,000"] = _catch_up(ours.Route(other, "relay"), 10 * BACKLOG, memory)
    measure.show_times(times)
    for count, peak in memory.items():
        measure.show(f"the reader's node at its peak, {count:,}", f"{peak:.0f} MB")
    measure.compare(times, "tieline", run.references.nats_name, 1)
    measure.judge("100,000 against 10,000, time", times["tieline, 100,000"] / times["tieline"], 12)
    measure.judge("100,000 against 10,000, memory", memory[10 * BACKLOG] / memory[BACKLOG], 1.25)


def writers(lab, run):
    """Eight writers, 8,000 entries, until the last is on the reader's disk beyond a relay"""
    times = {}
    for name, route in _routes(lab, run):
        times[name] = timed(route.write, WRITTEN) + timed(_arrival, route, WRITTEN)
        measure.show(name, f"{WRITTEN / times[name]:,.0f} a second")
    measure.compare(times, "tieline", run.references.nats_name, 1)


def recovery(lab, run):
    """From the restart of a killed relay until the 80 entries that were written meanwhile have arrived"""
    times = {outage: {} for outage in OUTAGES}
    for name, route in _routes(lab, run):
        route.write(count := 8)
        _arrival(route, count)
        for outage in OUTAGES:
            time.sleep(3)  # A link that has only just opened counts as part of the last outage.
            route.kill_hub()
            route.write(80)
            time.sleep(outage)
            times[outage][name] = timed(route.start_hub) + timed(_arrival, route, count := count + 80)
    for outage, found in times.items():
        measure.show_times({f"{name}, away for {outage} s": seconds for name, seconds in found.items()})
        measure.compare(found, "tieline", run.references.nats_name, 1)
        measure.judge("the aim", found["tieline"], 3, "s")


def _routes(lab, run):
    """One at a time, each alone on the machine."""
    with Lab() as other, closing(ours.Route(other, "relay")) as route:
        yield "tieline", route
    for name, route in run.references.nats(lab, "relay").items():
        with closing(route):
            yield name, route


def _arrival(route, count):
    wait_for(lambda: route.received() == count, f"{count:,} entries")


def _catch_up(route, count, memory=None):
    def arrived():
        if memory is not None:
            memory[count] = max(memory.get(count, 0), measure.megabytes(pid))
        return route.received() == count

    route.stop_reader()
    route.write(count)
    route.flush()
    began = time.perf_counter()
    route.start_reader()
    pid = memory is not None and route.far.pid
    wait_for(arrived, f"{count:,} entries")
    return time.perf_counter() - began
