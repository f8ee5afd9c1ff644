"""One relay with many links over many meshes, from light devices in this process."""

import asyncio
import os
import time
from contextlib import closing, suppress

import psutil

from bench.scale.meter import Meter, beyond, memory, report
from tests.support.light import crowd, until
from tests.support.machines import free_port
from tests.support.postgres import sql
from tests.support.relays import Relay
from tieline_relay import limits
from tieline_relay.postgres.opening import in_database
from tieline_relay.service.storage import FolderStorage
from tieline_relay.service.tenants import new_code

ROUNDS = 3
TICK = 15
AT_ONCE = 20  # devices that dial together, and parcels under way together


async def measure(lab, options, server=None, processes=1):
    url = server.new_database() if server else ""
    # Every light device has the same source address, as if it came through a load balancer.
    address = f"127.0.0.1:{free_port()}"
    flags = "--behind-balancer", "--address", address
    relays = [Relay(lab, *flags, database=url, listen="" if n else address) for n in range(processes)]
    running = [psutil.Process(relay.process.pid) for relay in relays]
    meter = Meter(relay=lambda: running, **({"database": server.processes} if server else {}))
    count, empty = options.links // options.mesh_size, memory(running)
    links = count * options.mesh_size
    where = f"PostgreSQL, in {processes} process{'es' * (processes > 1)}" if server else "SQLite"
    print(f"A relay on {where}: {links} links in {count} meshes", flush=True)

    codes = offers(relays[0], count, url)
    # Ticking seldom keeps this process cheap, and moves no ping or heartbeat by more than that.
    async with crowd(tick=TICK) as all_of_them:
        meshes = [await all_of_them.mesh(code, options.mesh_size) for code in codes]
        with meter.spent() as spent:
            for mesh in meshes:
                for number, device in enumerate(mesh):
                    device.pin(relays[number % processes].listen)
            await asyncio.gather(*(dial(all_of_them.devices[n::AT_ONCE]) for n in range(AT_ONCE)))
            await until(lambda: all(device.settled for device in all_of_them.devices), 600)
            await asyncio.sleep(1)  # for the last cards
        report("a new link, with its first cards", spent, links)
        grown = 1e3 * (memory(running) - empty) / links
        print(f"  memory: {empty / processes:.0f} MB a process, and {grown:.0f} kB a link", flush=True)

        with meter.spent() as idle:
            await asyncio.sleep(options.idle)
        report("idle, of one core", idle, idle["wall"], "%")

        for size in (1_000, 100_000):
            with meter.spent() as spent:
                await asyncio.gather(*(converse(meshes[n::AT_ONCE], size) for n in range(AT_ONCE)))
            report(f"a parcel of {size // 1000} kB, with its receipt", beyond(idle, spent), ROUNDS * count)
        for mesh in meshes:
            assert len(mesh[1].got) == 2 * ROUNDS

        if server:
            stored = sql(url, "SELECT avg(length(envelope))::int FROM tieline.cards")[0][0]
            print(f"  a card: {stored} bytes", flush=True)
            await recover(server, all_of_them.devices)
    for relay in relays:
        assert relay.stop() == 0 and "Traceback" not in relay.log()


def offers(relay, count, url=""):
    with closing(in_database(url) if url else FolderStorage(relay.machine.root / "state/relay")) as storage:
        return [new_code(storage.store, limits.MESH_QUOTA, 3600)[0] for _ in range(count)]


async def dial(devices):
    for device in devices:
        device.dialler.review()
        await device.hub.until(lambda device=device: device.hub.links)


async def converse(meshes, size):
    """Each entry waits for the last one's receipt, so none shares a parcel."""
    for sender, recipient, *_ in meshes * ROUNDS:
        sent = sender.send(os.urandom(size), to=recipient)
        await sender.hub.until(lambda s=sender, r=recipient, n=sent: s.progress(r, n) == "confirmed")


async def recover(server, devices):
    """Every device dials again at once, from this process, which competes with the relay for the cores."""
    server.crash()
    await until(lambda: not any(device.hub.links for device in devices))
    server.start()
    start = time.monotonic()
    with suppress(TimeoutError):
        await until(lambda: all(device.hub.links for device in devices), 60)
    linked = sum(bool(device.hub.links) for device in devices)
    print(
        f"  after a crash of the database: {linked} linked again in {time.monotonic() - start:.0f} s",
        flush=True,
    )
