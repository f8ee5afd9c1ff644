"""Taking times, and printing each beside its target."""

import itertools
import re
import statistics
import time
from pathlib import Path

import psutil


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def in_turns(rounds, trials, pause=0.0):
    """Each trial's seconds, by its name. They take turns, so that a busy moment slows all of them alike."""
    found = {name: [] for name in trials}
    for round_ in range(-max(2, rounds // 20), rounds):
        for name, trial in trials.items():
            time.sleep(pause)
            seconds = trial()
            if round_ >= 0:
                found[name].append(seconds)
    return found


def medians(samples):
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def p99(seconds):
    return statistics.quantiles(seconds, n=100, method="inclusive")[98]


def wait_for(condition, what, timeout=600):
    """Looks often enough to time what takes seconds, and seldom enough not to slow it."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)


def megabytes(pid):
    """Resident now."""
    return psutil.Process(pid).memory_info().rss / 1e6


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def idle_share(pids, seconds):
    """The percentage of one core that each process takes while nothing is asked of it."""

    def used():
        return [sum(itertools.islice(psutil.Process(pid).cpu_times(), 2)) for pid in pids]

    before = used()
    time.sleep(seconds)
    return [100 * (after - start) / seconds for start, after in zip(before, used(), strict=True)]


def spoken(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f} ms"


def show(what, figure):
    print(f"  {what:58}{figure:>12}", flush=True)


def show_times(times):
    for what, seconds in times.items():
        show(what, spoken(seconds))


def show_trials(samples, words=spoken):
    for what, trials in samples.items():
        print(f"  {what:58}{words(statistics.median(trials)):>12}   of {', '.join(map(words, trials))}")


def judge(what, found, most, unit="x"):
    print(f"  {what:58}{found:>10.2f} {unit:3} at most {most:g}: {'met' if found <= most else 'MISSED'}")


def compare(times, ours, reference, most):
    if reference in times:
        judge(f"against {reference}", times[ours] / times[reference], most)


def compare_each(samples, ours, reference, most):
    for number, (own, other) in enumerate(zip(samples[ours], samples.get(reference, ()), strict=False), 1):
        judge(f"against {reference}, run {number}", own / other, most)
