"""What a release stored opens in every later one. Never change a fixture to pass these."""

import json
import tarfile
import tempfile
from pathlib import Path

import filelock
import pytest

from tests.support.machines import until

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("*/node"))
AGEING = ("age_seconds",)


@pytest.fixture(params=RELEASES or [None], ids=lambda folder: folder and folder.parent.name)
def release(request):
    return request.param


def unpack(release, name, folder):
    with tarfile.open(release / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((release / "facts.json").read_text())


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
