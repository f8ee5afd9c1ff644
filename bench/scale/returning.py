"""Every device dials at once, at a relay that has little time for them."""

import asyncio
import signal
import subprocess
import time
from contextlib import contextmanager

from bench import measure
from bench.scale.links import AT_ONCE, TICK, dial, offers
from tests.support.light import crowd, run_async, until
from tests.support.machines import free_port
from tests.support.relays import Relay

LINKS, MESH = 1_000, 5
RUNS, RESTS = 0.01, 0.09  # Seconds. So a container with a CPU quota is treated.
AWAY, GIVEN_UP = 5, 300  # Seconds.


def returning(lab, run):
    """1,000 links return to a restarted relay that runs for a tenth of the time"""
    run_async(_measure(lab, run.trials))


async def _measure(lab, trials):
    address = f"127.0.0.1:{free_port()}"
    # Every light device has the same source address, as if it came through a load balancer.
    relay = Relay(lab, "--behind-balancer", "--address", address, listen=address)
    async with crowd(tick=TICK) as made:
        for code in offers(relay, LINKS // MESH):
            await made.mesh(code, MESH)
        await asyncio.gather(*(dial(made.devices[n::AT_ONCE]) for n in range(AT_ONCE)))
        for _ in range(trials):
            await until(lambda: all(device.settled for device in made.devices), 600)
            await asyncio.sleep(3)  # A link that has only just opened counts as part of the last outage.
            relay.kill()
            await asyncio.sleep(AWAY)
            await asyncio.to_thread(relay.start)
            with _throttled(relay.process):
                linked, seconds, standstill = await _watch(made.devices)
            measure.show(f"{linked:,} links are back after", measure.spoken(seconds))
            measure.judge("links that are missing", LINKS - linked, 0, "")
            measure.judge("the longest time without a gain", standstill, 10, "s")
    assert relay.stop() == 0 and "Traceback" not in relay.log()


@contextmanager
def _throttled(process):
    """From a process of its own, as a thread here would wait for the devices."""
    loop = f"while kill -STOP $0; do sleep {RESTS}; kill -CONT $0; sleep {RUNS}; done"
    with subprocess.Popen(["sh", "-c", loop, str(process.pid)]) as brake:
        try:
            yield
        finally:
            brake.kill()
    process.send_signal(signal.SIGCONT)


async def _watch(devices):
    began = gained_at = time.monotonic()
    most, standstill = 0, 0.0
    while most < len(devices) and time.monotonic() - began < GIVEN_UP:
        await asyncio.sleep(0.2)
        standstill = max(standstill, time.monotonic() - gained_at)
        if (linked := sum(device.settled for device in devices)) > most:
            most, gained_at = linked, time.monotonic()
    return linked, time.monotonic() - began, standstill
