"""Mail counts as read only once it has been handed over, and no answer is too big to take."""

import os
from unittest import mock

import grpc
import pytest

import tieline
from tests.support.bus import Bus
from tests.support.machines import until
from tieline_proto import node_pb2, node_pb2_grpc


def test_what_cannot_be_printed_stays_unread(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    unwritable = os.open(os.devnull, os.O_RDONLY)
    asking = lead.spawn("ask", "api", "Which port?", stdout=unwritable)
    (question,) = until(lambda: dev.inbox(peek=True))
    assert dev.spawn("inbox", stdout=unwritable).wait() == 1
    os.close(unwritable)
    assert lead.states(question["id"]) == {dev.name: "delivered"}
    assert "Which port?" in dev.run("inbox").stdout and lead.states(question["id"]) == {dev.name: "read"}
    dev.reply(question["id"], "8080")
    assert asking.wait() == 1 and "8080" in lead.run("inbox").stdout


def test_what_one_reader_is_printing_goes_to_no_other_unless_it_dies(lab):
    (desk,) = Bus().nodes
    lead, dev, reader = desk.seat("web#lead"), desk.seat("api#dev"), lab.start(["sleep", "600"])
    lead.send("FACT", "First")
    assert dev.texts(reader=reader.pid) == ["First"]
    lead.send("FACT", "Second")
    assert dev.texts() == ["Second"]
    reader.kill()
    reader.wait()
    assert dev.texts() == ["First"]


def test_a_stock_client_can_take_any_answer_and_ours_still_honour_a_limit(lab):
    desk = lab.machine(send_budget=0)
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    ids = [lead.send("FACT", f"{n} " + "x" * 250_000, tldr="Long", to=["api"])["id"] for n in range(20)]
    for arguments in (["history"], ["inbox", "--peek"]):
        assert [entry["id"] for entry in dev.json(*arguments, "--limit", 20)["entries"]] == ids
    with mock.patch.dict(os.environ, dev.env, clear=True), tieline.Client() as client:
        for page in (client.history(limit=99), client.inbox(peek=True, limit=99)):
            assert [entry.id for entry in page.entries] == ids and not page.remaining

    token = [("authorization", f"Bearer {dev.call('Env')['token']}")]
    with grpc.insecure_channel(desk.home.grpc_target()) as channel:
        node = node_pb2_grpc.NodeStub(channel)
        assert node.History(node_pb2.HistoryRequest(limit=99), metadata=token).remaining
        first = node.Inbox(node_pb2.InboxRequest(limit=99), metadata=token)
    rest = dev.json("inbox", "--limit", 99)["entries"]
    assert first.remaining == len(rest) > 0 and [e.id for e in first.entries] + [e["id"] for e in rest] == ids
    assert dev.call("Whoami")["unread"] == 0


def test_history_goes_back_to_a_date():
    bus = Bus()
    lead = bus.nodes[0].seat("web#lead")
    lead.send("FACT", "Old")
    bus.advance(4 * 86_400)
    lead.send("FACT", "New")
    assert [entry["text"] for entry in lead.history(before="2027-01-17")] == ["Old"]
    assert lead.history(before="2026-12-30 08:00") == []
    with pytest.raises(tieline.NotFound):
        lead.history(before="20270117")
