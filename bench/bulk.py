"""Many entries at once: a backlog, busy writers, and a relay that comes back."""

import os
import shutil
import time
from collections import defaultdict
from contextlib import closing

from bench import measure, ours
from bench.measure import timed, wait_for
from tests.support.machines import Lab

OUTAGES = (2, 20)  # Seconds for which the relay is away.
BACKLOG, WRITTEN = 10_000, 8_000
DIRECT = "tieline, over a direct link"


def catch_up(lab, run):
    """Catch-up of 10,000 entries through a relay, from the start of the reader's process"""
    times = defaultdict(list)
    for name, route in _routes(run, **{DIRECT: "direct"}):
        _fall_behind(route, BACKLOG)
        times[name].append(timed(route.start_reader) + timed(_arrival, route, BACKLOG))
    measure.show_trials(times)
    measure.compare_each(times, "tieline", run.references.nats_name, 1)


def backlog(lab, run):
    """Catch-up of 100,000 entries, against that of 10,000"""
    times, peaks = defaultdict(list), {}
    for count in (BACKLOG, 10 * BACKLOG):
        with Lab() as other, closing(ours.Route(other, "relay")) as route:
            _fall_behind(route, count)
            for _ in _from_the_same_state(route, run.trials):
                times[f"{count:,}"].append(timed(route.start_reader) + timed(_arrival, route, count))
                peaks[count] = max(peaks.get(count, 0), measure.peak_megabytes(route.far.pid))
    measure.show_trials(times)
    for count, peak in peaks.items():
        measure.show(f"the reader's node at its peak, {count:,}", f"{peak:.0f} MB")
    few, many = measure.medians(times).values()
    measure.judge("100,000 against 10,000, time", many / few, 12)
    measure.judge("100,000 against 10,000, memory", peaks[10 * BACKLOG] / peaks[BACKLOG], 1.25)


def writers(lab, run):
    """Eight writers, 8,000 entries, until the last is on the reader's disk beyond a relay"""
    times = defaultdict(list)
    for name, route in _routes(run):
        times[name].append(timed(route.write, WRITTEN) + timed(_arrival, route, WRITTEN))
    measure.show_trials(times, lambda seconds: f"{WRITTEN / seconds:,.0f} a second")
    for most in (2, 1):
        measure.compare(measure.medians(times), "tieline", run.references.nats_name, most)


def recovery(lab, run):
    """From the restart of a killed relay until the 80 entries that were written meanwhile have arrived"""
    times = {outage: defaultdict(list) for outage in OUTAGES}
    for name, route in _routes(run):
        route.write(count := 8)
        _arrival(route, count)
        for outage in OUTAGES:
            time.sleep(3)  # A link that has only just opened counts as part of the last outage.
            route.kill_hub()
            route.write(80)
            time.sleep(outage)
            times[outage][name].append(timed(route.start_hub) + timed(_arrival, route, count := count + 80))
    for outage, found in times.items():
        measure.show_trials({f"{name}, away for {outage} s": each for name, each in found.items()})
        measure.compare(medians := measure.medians(found), "tieline", run.references.nats_name, 1)
        measure.judge("the aim", medians["tieline"], 3, "s")


def _routes(run, **other_shapes):
    """They take turns, each new and alone on the machine."""
    for _ in range(run.trials):
        for name, shape in {**other_shapes, "tieline": "relay"}.items():
            with Lab() as lab, closing(ours.Route(lab, shape)) as route:
                yield name, route
        with Lab() as lab:
            for name, route in run.references.nats(lab, "relay").items():
                with closing(route):
                    yield name, route


def _fall_behind(route, count):
    route.stop_reader()
    route.write(count)
    route.flush()


def _from_the_same_state(route, trials):
    """Puts back the stopped reader's and the relay's files, as writing the entries again takes minutes."""
    route.near.down()
    route.kill_hub()
    folders = [route.far.root / "state", route.relay.machine.root / "state"]
    for folder in folders:
        folder.rename(folder.with_name("kept"))
    for trial in range(trials):
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(folder.with_name("kept"), folder, ignore=shutil.ignore_patterns("run"))
        os.sync()
        route.start_hub()
        yield trial
        route.stop_reader()
        route.kill_hub()


def _arrival(route, count):
    wait_for(lambda: route.received() == count, f"{count:,} entries")
