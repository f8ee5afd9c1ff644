"""The gRPC door, with a stock client."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import grpc
import pytest

from tests.support.machines import until
from tieline_proto import node_pb2, node_pb2_grpc

PAGE = Path(__file__).parents[2] / "docs/api.md"
WAITERS = {
    "client": "import tieline; list(tieline.Client().wait())",
    "grpc": """
import grpc, sys
from tieline_proto import node_pb2, node_pb2_grpc
node = node_pb2_grpc.NodeStub(grpc.insecure_channel(sys.argv[1]))
list(node.Wait(node_pb2.WaitRequest(), metadata=[("authorization", f"Bearer {sys.argv[2]}")]))
""",
}


@pytest.fixture
def desk(lab):
    return lab.machine(send_budget=0, loop_limit=0)


def stock(desk, seat, *options):
    channel = grpc.insecure_channel(f"unix:{desk.home.grpc_socket}", options)
    return node_pb2_grpc.NodeStub(channel), [("authorization", f"Bearer {seat.call('Env')['token']}")]


def test_the_pages_example_runs_as_written(desk):
    dev = desk.seat("api#dev")
    desk.seat("web#lead").send("FACT", "Hello", to=["api"])
    example = re.search(r"## gRPC.*?```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    script = 'eval "$(tieline env)" && exec "$0" -c "$1"'
    shown = subprocess.check_output(["sh", "-c", script, sys.executable, example], env=dev.env, text=True)
    assert shown == "web#lead Hello\n"


def test_an_oversized_send_is_not_told_to_try_again(desk):
    node, token = stock(desk, desk.seat("api#dev"))
    for size in (300_000, 20_000_000):
        with pytest.raises(grpc.RpcError) as refused:
            node.Send(node_pb2.SendRequest(type="FACT", tldr="Big", text="x" * size), metadata=token)
        assert refused.value.code() is grpc.StatusCode.OUT_OF_RANGE


def test_keepalive_pings_do_not_end_a_wait(desk):
    often = ("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)
    node, token = stock(desk, desk.seat("api#dev"), *often)
    with pytest.raises(grpc.RpcError, match="Nothing woke you"):
        list(node.Wait(node_pb2.WaitRequest(timeout=4), metadata=token))


def test_a_repeat_does_nothing_twice_and_a_refusal_has_its_kind(desk):
    dev, (node, token) = desk.seat("api#dev"), stock(desk, desk.seat("web#lead"))
    asked, keyed = node_pb2.SendRequest(type="FACT", text="Once", to=["api"]), [("x-tieline-request", "k")]
    assert node.Send(asked, metadata=token + keyed) == node.Send(asked, metadata=token + keyed)
    assert [entry["text"] for entry in dev.inbox()] == ["Once"]
    with pytest.raises(grpc.RpcError) as refused:
        node.Send(node_pb2.SendRequest(type="FACT", text="Hello", to=["nobody"]), metadata=token)
    assert refused.value.code() is grpc.StatusCode.NOT_FOUND
    assert dict(refused.value.trailing_metadata())["tieline-error"] == "NotFound"


@pytest.mark.parametrize("script", WAITERS.values(), ids=WAITERS)
def test_a_frozen_waiter_does_not_keep_the_node_from_stopping(lab, desk, script):
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    token = dev.call("Env")["token"]
    waiter = lab.start([sys.executable, "-c", script, desk.home.grpc_target(), token], env=dev.env)
    until(lambda: lead.seats()[dev.name]["wakeable"])
    os.kill(waiter.pid, signal.SIGSTOP)
    for number in range(150):
        lead.send("QUESTION", f"{number} {'word ' * 400}", to=[dev.name])
    assert json.loads(desk.run("down", "--json", timeout=40).stdout)["running"] is False
    assert not desk.pid
