"""`tieline relay` on its own folder."""

import json
import socket
from contextlib import AsyncExitStack

import apsw
import pytest

from tests.relay.meshes_contract import MeshesContract, met
from tests.support import light
from tests.support.machines import free_port
from tests.support.relays import Relay
from tieline_proto.link_pb2 import Frame
from tieline_relay import limits
from tieline_relay.net import handshake
from tieline_relay.net.dial import dial


@pytest.fixture
def relay(lab):
    return Relay(lab)


@pytest.fixture
def server(lab):
    return lab.machine("server", up=False)


class TestFolder(MeshesContract):
    def files(self, relay):
        return relay.machine.root.rglob("*")


@light.with_crowd
async def test_it_counts_what_it_carries_logs_json_and_stops_cleanly(relay, crowd):
    here, away = await met(crowd, relay.code)
    here.send(bytes(5000))
    await light.until(lambda: relay.metric("tieline_relay_spool_bytes", mesh=here.mesh) > 5000)
    assert relay.metric("tieline_relay_parcels_total", direction="in") == 1
    assert (relay.metric("tieline_relay_links"), relay.metric("tieline_relay_ready"), relay.ready()) == (
        1,
        1,
        True,
    )
    assert relay.stop() == 0
    assert {line["device"] for line in relay.events("link_down")} == {here.id, away.id}
    assert {json.loads(line)["level"] for line in relay.log().splitlines()} == {"info"}
    assert relay.code not in relay.log()


@light.with_crowd
async def test_behind_a_balancer_a_crowd_from_one_address_is_let_in(lab, crowd):
    address = f"127.0.0.1:{free_port()}"
    relay = Relay(lab, "--behind-balancer", "--address", address, listen=address)
    (device,) = await crowd.mesh(relay.code, 1)
    device.dialler.review()
    ((relay_id, line),) = device.dialler.lines.items()
    opening = Frame(hello=handshake.hello(device.hub.keys, device.hub.roster, relay_id))
    async with AsyncExitStack() as waiting:
        for _ in range(limits.MAX_STRANGERS_OF_SOURCE + 1):
            _, answer = await waiting.enter_async_context(dial(line.routes, opening, "challenge"))
    assert answer.challenge.nonce


def test_an_unused_code_is_replaced_when_it_expires(lab):
    relay = Relay(lab, "--valid", "1s", "--address", " Relay.Example.COM:7447")
    assert relay.first["address"] == "relay.example.com:7447"
    assert json.loads(relay.process.stdout.readline())["code"] != relay.code


def test_a_folder_serves_one_process_and_a_port_one_relay(relay, server):
    assert "A relay is running" in relay.machine.fails("relay", "--listen", "127.0.0.1:0")
    assert "Choose another with --listen" in server.fails("relay", "--listen", relay.listen)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "with --metrics" in server.fails("relay", "--listen", "127.0.0.1:0", "--metrics", busy)
    assert "No mesh here starts with ''" in relay.machine.fails("relay", "--remove", "")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("", 2, "--listen 0.0.0.0:7447"),
        ("--listen 127.0.0.1:0 --meshes", 2, "not allowed"),
        ("--listen 127.0.0.1:0 --quota 4", 2, "not a size"),
        ("--listen 127.0.0.1:0 --cert relay.pem", 2, "go together"),
        ("--listen 127.0.0.1:0 --behind-balancer", 2, "--address"),
        ("--new-code --address 127.0.0.1:1", 2, "goes with --listen"),
        ("--new-code", 1, "No relay has run"),
        ("--listen http://127.0.0.1:0", 1, "not an address"),
        ("--listen 127.0.0.1:0 --cert none.pem --key none.key", 1, "Give a PEM certificate"),
    ],
)
def test_a_mistake_gets_one_line(server, flags, code, words):
    assert words in server.fails("relay", *flags.split(), code=code)


@pytest.mark.parametrize("name", ["relay.db", "spool.db"])
def test_a_folder_from_a_newer_version_is_refused_untouched(server, name):
    path = server.root / "state/relay" / name
    path.parent.mkdir(parents=True)
    newer = apsw.Connection(str(path))
    newer.pragma("user_version", 99)
    newer.close()
    before = path.read_bytes()
    assert "newer tieline" in server.fails("relay", "--listen", "127.0.0.1:0")
    assert path.read_bytes() == before
