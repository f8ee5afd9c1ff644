"""Lines that are slow, or that go silent without a word."""

import asyncio
import random
import time
from pathlib import Path

from tests.mesh.test_links import in_world, linked
from tests.mesh.test_networks import machine, peer
from tests.support.machines import until
from tieline_relay import limits
from tieline_relay.net.dial import Direct
from tieline_relay.records import Role


def test_at_64_kbits_a_link_holds_and_entries_overtake_a_file(net, lab):
    desk, box = machine(net, lab, "desk", listen=True), machine(net, lab, "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    box.run("join", desk.run("invite", "box").stdout)
    for each in desk, box:
        each.host.throttle("64kbit")
    (file := lab.root / "large.bin").write_bytes(random.Random(1).randbytes(1_500_000))
    with_file = dev.send("FACT", "With a file.", attach=[str(file)])
    until(lambda: lead.inbox(peek=True))
    start = time.monotonic()
    while time.monotonic() - start < limits.KEEPALIVE + 2 * limits.BEAT:
        sent = dev.send("FACT", "Small.")
        until(lambda: lead.inbox(peek=True, limit=99)[-1]["id"] == sent["id"])  # noqa: B023
        assert peer(desk, "box")["linked"] and peer(box, "desk")["linked"]
    assert lead.inbox(peek=True)[0]["attachments"][0]["arrived"] == 0  # Its first chunk takes 35 s.
    for each in desk, box:
        each.host.throttle(None)
    until(lambda: lead.inbox(peek=True)[0]["attachments"][0]["arrived"] == 1_500_000, "the file")
    assert Path(*lead.json("save", with_file["id"])["files"]).read_bytes() == file.read_bytes()
    assert "link_down" not in Path(desk.home.log).read_text()


async def on_a_line(world, role):
    """`a`, a device that has dialled it, and an event without which no byte passes between them."""
    world.patch.setattr(limits, "BEAT", 0.3)
    world.admit("a", "b", role)
    a, b = world.hub("a"), world.hub("b")
    route, flowing = await world.listen(a), asyncio.Event()

    async def pump(reader, writer):
        while data := await reader.read(1 << 16):
            await flowing.wait()
            writer.write(data)

    async def between(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*route.address.split(":"))
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer), return_exceptions=True)

    line = await world.stack.enter_async_context(await asyncio.start_server(between, "127.0.0.1", 0))
    flowing.set()
    by_line = Direct(f"127.0.0.1:{line.sockets[0].getsockname()[1]}", route.certificate)
    world.stack.callback(asyncio.create_task(b.connect(world.id("a"), [by_line])).cancel)
    await linked(a, b)
    await asyncio.gather(
        *(hub.until(lambda hub=hub: all(map(hub.exchange.idle, hub.links))) for hub in (a, b))
    )
    return a, b, flowing


def counts(hub):
    return all(hub.exchange.peer(device, 0).linked for device in hub.links)


@in_world
async def test_a_link_of_two_nodes_that_falls_silent_stops_counting_at_both_ends_until_it_is_heard(world):
    a, b, flowing = await on_a_line(world, Role.MEMBER)
    links = dict(a.links)
    flowing.clear()
    await asyncio.gather(a.until(lambda: not counts(a)), b.until(lambda: not counts(b)))
    flowing.set()
    await asyncio.gather(a.until(lambda: counts(a)), b.until(lambda: counts(b)))
    assert a.links == links


@in_world
async def test_a_silent_link_with_a_relay_stops_counting_when_it_is_checked_or_used(world):
    a, relay, flowing = await on_a_line(world, Role.RELAY)
    await a.check_links()
    assert counts(a)
    flowing.clear()
    await a.check_links()
    assert a.links and not counts(a)
    relay.publish([world.token("a", "news")])
    await relay.until(lambda: not counts(relay))
    assert relay.links


@in_world
async def test_a_link_that_stays_silent_is_closed(world):
    world.patch.setattr(limits, "PING_INTERVAL", 0.5)
    a, _, flowing = await on_a_line(world, Role.RELAY)
    link = a.links[world.id("b")]
    world.patch.setattr(limits, "SILENCE", 1)
    flowing.clear()
    await link.ended.wait()
    assert link.pulse.dead
