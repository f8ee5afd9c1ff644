"""The way to a listener: its name, the proxy, and the cause that is given when a dial fails."""

import asyncio
from unittest.mock import patch

import pytest

from tests.mesh.test_links import in_world
from tests.support.machines import free_port
from tieline_proto.link_pb2 import Frame
from tieline_relay import limits
from tieline_relay.errors import Unreachable
from tieline_relay.net.addresses import Address
from tieline_relay.net.dial import Direct, dial
from tieline_relay.net.listener import Reception
from tieline_relay.net.probe import WrongCertificate, proxy_for
from tieline_relay.net.tls import Certificate


@pytest.mark.parametrize(
    ("no_proxy", "address", "direct"),
    [
        ("192.168.0.0/16", "192.168.4.7", True),
        ("example.com, 10.1.2.3/8", "10.200.0.1", True),
        ("fd00::/8", "[fd12::1]", True),
        ("fd12::1", "[fd12::1]", True),
        (".example.com", "desk.example.com", True),
        ("192.168.0.0/16", "192.169.0.1", False),
        ("192.168.0.0/16,fd00::/8,", "desk.example.com", False),
    ],
)
def test_no_proxy_takes_names_addresses_and_ranges(monkeypatch, no_proxy, address, direct):
    monkeypatch.setenv("https_proxy", "proxy.example.com:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(Address.parse(address)) == ("" if direct else "http://proxy.example.com:3128")


def test_a_name_that_only_the_systems_resolver_knows_is_dialled(net, lab):
    """The C library takes 127.1 for an address. To gRPC's own resolver it is an unknown name."""
    alone = net.host().prefix
    desk = lab.machine("desk", prefix=alone, listen="127.0.0.1:7447")
    desk.up("--address", "127.1:7447")
    box = lab.machine("box", prefix=alone)
    assert box.json("join", desk.json("invite", "box")["code"])["peers"][0]["linked"]


async def failure(*routes):
    with pytest.raises(Unreachable) as raised:
        async with dial(routes, Frame(), "challenge"):
            pass
    return raised.value


@in_world
async def test_a_replaced_listener_is_known_by_type_among_other_causes(world):
    old, closed = Certificate.generate().published, f"127.0.0.1:{free_port()}"
    address = (await world.listen(world.hub("a"))).address
    error = await failure(Direct(closed, old), Direct(address, old))
    assert isinstance(error, WrongCertificate)
    assert f"{closed} (connection refused)" in str(error)
    assert "no trusted CA" in str(await failure(Direct(address)))


@in_world
async def test_a_balancer_that_hangs_up_is_not_taken_for_a_replaced_listener(world):
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as balancer:
        address = f"127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
        error = await failure(Direct(address, Certificate.generate().published))
    assert not isinstance(error, WrongCertificate) and "certificate" not in str(error)


@in_world
async def test_a_dialler_keeps_its_place_in_the_queue_of_a_listener_that_is_slow_to_answer(world):
    serve, callers = Reception.Link, []

    async def late(self, *call):
        callers.append(call)
        await asyncio.sleep(2 * limits.DIAL_TIME)
        await serve(self, *call)

    world.admit("a", "b")
    with patch.object(limits, "DIAL_TIME", 2), patch.object(Reception, "Link", late):
        await world.listen(world.hub("a"))
        dialler = world.dial_all(hub := world.hub("b"))
        await hub.until(lambda: not dialler.dialling)
    assert hub.links and len(callers) == 1


@in_world
async def test_a_restart_does_not_settle_for_the_failure_of_an_attempt_that_began_before_it(world):
    world.admit("a", "b")
    await world.listen(world.hub("a"))
    hub, began, may_fail = world.hub("b"), asyncio.Event(), asyncio.Event()
    causes = iter(["stale", "fresh"])

    async def connect(*_):
        began.set()
        await may_fail.wait()
        raise Unreachable(next(causes))

    hub.connect = connect
    dialler = world.dial_all(hub)
    await began.wait()
    dialler.restart()
    may_fail.set()
    await hub.until(lambda: not dialler.dialling)
    assert dialler.lines[world.id("a")].problem == "fresh"
