"""From the start of a send until a waiting reader has its wake-up."""

import time
from contextlib import ExitStack, closing

from bench import measure, ours, texts
from tests.support.machines import until

PAUSE = 0.03  # Agents do not write back to back, so receipts are in and caches have cooled.
COMMANDS = "tieline, from `send` to `wait` as processes"


def wake(lab, run):
    """Send to wake-up, one machine"""
    _compare(lab, run, "local", of_hcom=0.5, as_commands=3)


def wake_direct(lab, run):
    """Send to wake-up, across a direct link"""
    with closing(ours.Route(lab, "direct")) as route:
        samples = measure.in_turns(300, {"tieline": route.wake}, PAUSE)
    measure.show_times(measure.medians(samples) | {"tieline, p99": measure.p99(samples["tieline"])})


def wake_relay(lab, run):
    """Send to wake-up, through a relay"""
    times = _compare(lab, run, "relay", of_hcom=0.2, as_commands=1)
    measure.judge("p99 against the median", times["tieline, p99"] / times["tieline"], 4)


def _compare(lab, run, shape, of_hcom, as_commands):
    with ExitStack() as stack:

        def trials(routes):
            return {name: stack.enter_context(closing(route)).wake for name, route in routes.items()}

        route = ours.Route(lab, shape)
        samples = measure.in_turns(300, trials({"tieline": route, **run.references.nats(lab, shape)}), PAUSE)
        tails = {f"{name}, p99": measure.p99(seconds) for name, seconds in samples.items()}
        commands = {COMMANDS: _by_commands(route), **trials(run.references.hcom(lab, shape))}
        times = measure.medians(samples | measure.in_turns(100, commands, PAUSE)) | tails
    measure.show_times(times)
    measure.compare(times, "tieline", run.references.nats_name, 3)
    measure.compare(times, "tieline", "hcom", of_hcom)
    if "hcom" in times:
        measure.judge("from command to command, against hcom", times[COMMANDS] / times["hcom"], as_commands)
    return times


def _by_commands(route):
    """The same as hcom's figure, which has a process's start in it."""
    writer, reader = route.near.seat("web#shell"), route.far.seat("api#shell")
    waiting = reader.spawn("wait", "--json")
    until(lambda: any(s["wakeable"] and n.endswith("#shell") for n, s in writer.seats().items()), "the wait")

    def trial():
        text, began = texts.text(), time.perf_counter()
        with writer.spawn("send", "QUESTION", text, "--to", "api#shell", "--direct") as sender:
            line, at = waiting.stdout.readline(), time.perf_counter()
            sender.wait()
        assert reader.inbox()[0]["id"] in line
        return at - began

    return trial
