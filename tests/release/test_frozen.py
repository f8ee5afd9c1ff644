"""What a release stored, sent or offered works in every later one. Never change a fixture to pass these."""

import asyncio
import json
import tarfile
import tempfile
from pathlib import Path

import filelock
import pytest

from tests.mesh.nodes import Node
from tests.release import surface
from tests.support.machines import until
from tieline_proto.link_pb2 import Frame
from tieline_relay.net import handshake

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("*/node"))
AGEING = ("age_seconds",)


@pytest.fixture(params=RELEASES or [None], ids=lambda folder: folder and folder.parent.name)
def release(request):
    return request.param


def unpack(release, name, folder):
    with tarfile.open(release / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((release / "facts.json").read_text())


def test_no_public_name_is_gone(release):
    assert set((release / "surface.txt").read_text().splitlines()) - surface.names() == set()


def test_frozen_state_folders_open_whole_and_sync_and_their_codes_work(lab, release):
    desk, box = (lab.machine(name, up=False) for name in ("desk", "box"))
    for machine in (desk, box):
        facts = unpack(release, machine.name, machine.home.path)
    with filelock.FileLock(Path(tempfile.gettempdir(), "tieline-frozen-address.lock")):
        desk.up()
        lead = desk.seat("app#agent")
        now = {entry["id"]: entry for entry in lead.call("History", limit=99)["entries"]}
        for then in facts["history"]:
            assert all(now[then["id"]][key] == value for key, value in then.items() if key not in AGEING)
        retry = lead.send("QUESTION", "Which port?", to=["app@box"], request_id="first")
        assert retry["id"] == facts["first"] and lead.call("Calls")["calls"][0]["summary"] == "Never mind."
        (found,) = lead.call("Search", words="cafe")["entries"]
        assert found["id"] in [entry["id"] for entry in lead.inbox()]
        assert Path(*lead.json("save", found["id"])["files"]).read_text() == "An attached file.\n"

        box.up()
        assert [entry["text"] for entry in until(box.seat("app#agent").inbox)] == [
            "Written while box was off."
        ]
        assert lab.machine("cloud").json("join", facts["invite"])["host"] == "cloud"
        (key := box.cwd / "recovery").write_text(facts["recovery_key"])
        assert [peer["host"] for peer in box.json("revoke", "cloud", "--recovery-key", key)["revoked"]] == [
            "cloud"
        ]
        desk.kill()


def test_a_frozen_exchange_proves_its_keys_and_delivers(release, tmp_path):
    recorded = unpack(release, "box", tmp_path)["frames"]
    dialler, listener = (
        [Frame.FromString(bytes.fromhex(f)) for f in recorded[end]] for end in ("dialler", "listener")
    )
    hello = dialler[0].hello
    signed = handshake.transcript(hello, listener[0].challenge.nonce)

    async def replay():
        box = await Node(tmp_path, host="box").start()
        try:
            hub, now = box.hub, box.core.ctx.now()
            assert handshake.check(hub.roster, hello.dialler, handshake.DIALLER, signed, dialler[1].proof)
            assert handshake.check(hub.roster, hello.listener, handshake.LISTENER, signed, listener[1].proof)
            assert not box.read()
            hub.exchange.link_up(hello.listener, now)
            for frame in listener:
                if frame.HasField("traffic"):
                    hub.exchange.receive(hello.listener, frame.traffic, now)
            return [entry.text for entry in box.read()]
        finally:
            await box.stop()

    assert asyncio.run(replay()) == ["Written while box was off."]
