"""Whoever stops reading holds up nobody else, and has lost nothing when it reads again."""

import asyncio
import json
import os
import signal
from types import SimpleNamespace

import pytest

from tests.node.test_grpc import stock
from tests.support.machines import until
from tieline import Client, local
from tieline.doors import web
from tieline.home import Home
from tieline_proto.node_pb2 import WaitRequest

BUFFERED = 500_000  # More bytes than a socket and the server hold for one reader.


@pytest.fixture
def desk(lab):
    return lab.machine(send_budget=0, loop_limit=0)


def converse(one, other, name):
    asked = one.send("QUESTION", "Still there?", to=[name], direct=True)
    assert next(other.stream("Wait", once=True, timeout=60))["entries"][-1]["id"] == asked["id"]
    assert [entry["id"] for entry in other.inbox()] == [asked["id"]]


@pytest.mark.parametrize("door", ["http", "client", "grpc"])
def test_a_stopped_waiter_holds_up_no_other_seat_and_is_told_of_every_entry_later(desk, door):
    lead, dev, stuck = (desk.seat(name) for name in ("web#lead", "api#dev", "api#stuck"))
    with Client(home=desk.home.path, project="api", seat="stuck") as client:
        first = lead.send("FACT", "The first.", to=["api#stuck"], direct=True)["id"]
        if door == "http":
            wakeups = (wakeup["count"] for wakeup in stuck.stream("Wait", timeout=200))
        elif door == "client":
            wakeups = (wakeup.count for wakeup in client.wait(timeout=200))
        else:
            node, token = stock(desk, stuck)
            wakeups = (wakeup.count for wakeup in node.Wait(WaitRequest(timeout=200), metadata=token))
        told, count = next(wakeups), BUFFERED // 1_500
        for number in range(count):
            lead.send("FACT", f"{number} {'word ' * 300}", to=["api#stuck"], direct=True)
        converse(lead, dev, "api#dev")
        while told <= count:
            told += next(wakeups)
        assert told == count + 1 and stuck.inbox(limit=1)[0]["id"] == first
        wakeups.close()


def test_a_stopped_log_follower_holds_up_nobody_and_misses_no_line(desk):
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev", TIELINE_ROOMS="other")
    crowd = [desk.seat(f"crowd#{number}") for number in range(40)]
    next(lines := lead.stream("Log", follow=True))
    sent = [lead.send("FACT", f"Build {n} passed.")["id"] for n in range(BUFFERED // 250 // len(crowd))]
    converse(lead, dev, "api#dev")
    seen = []
    while len(seen) < len(sent) * len(crowd):
        if (line := next(lines))["kind"] == "delivered":
            seen.append(line["entry"])
    assert seen == [id for id in sent for _ in crowd]


def test_requests_that_never_end_hold_up_nobody(desk):
    stalled = [local.connect(Home(desk.home.path)) for _ in range(100)]
    head = f"POST /v1/Send HTTP/1.1\r\nhost: localhost\r\n{local.PROCESS_HEADER}: {local.describe({})}\r\n"
    for number, connection in enumerate(stalled):
        connection.sendall((head + ("content-length: 100\r\n\r\n{" if number % 2 else "")).encode())
    converse(desk.seat("web#lead"), desk.seat("api#dev"), "api#dev")
    for connection in stalled:
        connection.close()


def test_a_long_stream_to_a_quick_reader_shares_the_node():
    order = []

    async def source():
        asyncio.get_running_loop().call_soon(order.append, "another request")
        for number in range(100):
            yield number

    async def send(message):
        order.extend(json.loads(line) for line in message.get("body", b"").split())

    async def serve():
        node = SimpleNamespace(machine=SimpleNamespace(stopping=asyncio.Event()))
        await web.Lines(node, source())({}, asyncio.Future, send)

    asyncio.run(serve())
    assert order.index("another request") < 10 and len(order) == 101


def test_a_frozen_peer_holds_up_no_other_machine_and_catches_up(lab):
    desk, box, frozen = lab.mesh("desk", "box", "frozen", send_budget=0)
    lead, dev, sleeper = desk.seat("web#lead"), box.seat("api#dev"), frozen.seat("api#sleeper")
    until(lambda: len(lead.seats()) == 3, "the cards")
    os.kill(frozen.pid, signal.SIGSTOP)
    # Twice the largest window of a lane.
    sent = [lead.send("FACT", f"{n} {'word ' * 40_000}", tldr="Long.")["id"] for n in range(42)]
    until(lambda: dev.call("Whoami")["unread"] == len(sent), "the other machine's copies")
    assert [entry["id"] for entry in dev.inbox(limit=100)] == sent
    converse(lead, dev, "api@box#dev")
    assert lead.states(sent[-1])["api@frozen#sleeper"] in ("unsent", "carried")
    os.kill(frozen.pid, signal.SIGCONT)
    until(lambda: sleeper.call("Whoami")["unread"] >= len(sent), "the frozen machine's copies")
    assert [entry["id"] for entry in sleeper.inbox(limit=100)] == sent
