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
    while time.monotonic() - start < limits.KEEPALIVE + limits.DOUBT:
        sent = dev.send("FACT", "Small.")
        until(lambda: lead.inbox(peek=True, limit=99)[-1]["id"] == sent["id"])  # noqa: B023
        assert peer(desk, "box")["linked"] and peer(box, "desk")["linked"]
    assert lead.inbox(peek=True)[0]["attachments"][0]["arrived"] == 0  # Its first chunk takes 35 s.
    for each in desk, box:
        each.host.throttle(None)
    until(lambda: lead.inbox(peek=True)[0]["attachments"][0]["arrived"] == 1_500_000, "the file")
    assert Path(*lead.json("save", with_file["id"])["files"]).read_bytes() == file.read_bytes()
    assert "link_down" not in Path(desk.home.log).read_text()


@in_world
async def test_a_link_that_falls_silent_stops_counting_at_both_ends_until_it_is_heard(world):
    world.patch.setattr(limits, "BEAT", 0.2)
    world.patch.setattr(limits, "DOUBT", 0.4)
    world.admit("a", "b")
    a, b = world.hub("a"), world.hub("b")
    route, flowing = await world.listen(a), asyncio.Event()

    async def pump(reader, writer):
        while data := await reader.read(1 << 16):
            await flowing.wait()
            writer.write(data)

    async def between(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*route.address.split(":"))
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer), return_exceptions=True)

    async def both_say(counts):
        for hub, other in (a, b), (b, a):
            await hub.until(lambda: hub.exchange.peer(other.keys.device, 0).linked == counts)  # noqa: B023

    async with await asyncio.start_server(between, "127.0.0.1", 0) as line:
        flowing.set()
        by_line = Direct(f"127.0.0.1:{line.sockets[0].getsockname()[1]}", route.certificate)
        linking = asyncio.create_task(b.connect(world.id("a"), [by_line]))
        await linked(a, b)
        link = a.links[world.id("b")]
        flowing.clear()
        await both_say(False)
        flowing.set()
        await both_say(True)
        assert a.links[world.id("b")] is link
        a.close()
        await linking
