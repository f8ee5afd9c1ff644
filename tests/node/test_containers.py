"""Clients that have only a container's socket, or a URL and a token. `tests/harness` adds the namespaces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.clients import Bridge
from tests.support.machines import PATH, Shell, until
from tests.support.repos import Repo
from tieline import Forbidden, Invalid, TooLarge, afar, limits, local
from tieline.afar import chores
from tieline.cli.frame import Answer
from tieline.rules import containers


def client(lab, name, cwd=None, **variables):
    (home := lab.root / name).mkdir()
    return Shell(lab, {"HOME": str(home), "PATH": PATH, "LANG": "C.UTF-8", **variables}, cwd or home)


def socket_of(machine, project):
    return machine.seat(project).call("Container")["socket"]


def test_no_path_that_a_container_names_leads_out_of_its_place():
    for path in ("/work", "//work", "../../work", "/a/../../../work/"):
        assert containers.held("api", path) == "/dev/null/api/work"
    assert (containers.of("/dev/null/api/work"), containers.inside("/dev/null/api/work")) == ("api", "/work")
    assert (containers.of("/work"), containers.inside(containers.held("api", "/"))) == ("", "/")


def test_a_container_has_only_seats_of_its_own_and_outlives_a_restart(lab):
    desk = lab.machine()
    lead, outside = desk.seat("api#lead"), desk.seat("api", TIELINE_SESSION_ID="s-1")
    told = desk.seat("api").json("env", "--container")
    assert os.listdir(told["folder"]) == [Path(told["socket"]).name]
    assert f"source={told['folder']}," in desk.seat("api").words("Container")
    inside = client(lab, "inside", TIELINE_SOCKET=told["socket"], TIELINE_PROJECT="web")
    lead.send("FACT", "Hush", to=[outside.name], direct=True)

    assert inside.json("whoami")["seat"] == "api#container-shell"
    assert inside.json("inbox", env={"TIELINE_SESSION_ID": "s-1"})["entries"] == []
    assert "outside this container" in inside.fails("inbox", env={"TIELINE_SEAT": "lead"})
    inside.env["TIELINE_SEAT"] = "dev"
    assert inside.json("focus", "tax", "--files", "src/tax.py")["files"] == ["src/tax.py"]

    folder, waiting = os.stat(told["folder"]).st_ino, inside.spawn("wait", "--once")
    until(lambda: lead.seats()["api#dev"]["wakeable"])
    desk.kill()
    assert "Run `tieline up` outside" in inside.fails("whoami") and not desk.pid
    assert "none is started here" in inside.fails("up", "--foreground")
    desk.up()
    lead.send("QUESTION", "Still there?", to=["api#dev"])
    assert "1 waiting" in waiting.communicate()[0] and os.stat(told["folder"]).st_ino == folder

    waiting = inside.spawn("wait", "--once")
    until(lambda: lead.seats()["api#dev"]["wakeable"])
    desk.seat("api").call("Container", close=True)
    until(lambda: not lead.seats()["api#dev"]["wakeable"])
    assert "No node answers at TIELINE_SOCKET" in inside.fails("whoami")
    assert not list(Path(inside.env["HOME"]).iterdir()), "it never started a node"


def test_files_and_commits_pass_through_the_clients_own_hands(lab):
    desk = lab.machine()
    ours = Repo.new(desk.root / "api")
    theirs, lead = ours.clone(lab.root / "clone"), desk.seat("api#lead")
    variables = {"TIELINE_SOCKET": socket_of(desk, "api"), "TIELINE_SEAT": "dev"}
    inside = client(lab, "inside", theirs.path, **variables)
    bridge = Bridge(inside)
    bridge.use("agents")
    large = os.urandom(5 * limits.CHUNK)
    ours.commit("Grow", {"large": large}), ours.commit("Start the work")
    ours.write({"AGENTS.md": "The brief"})
    carried = {"attach": [str(ours.path / "AGENTS.md")], "branch": "", "folder": str(ours.path)}
    task = lead.send("REQUEST", "Finish it", to=["api#dev"], **carried)["id"]

    saved = Path(bridge.use("entry", action="save", id=task).splitlines()[0])
    assert saved.is_relative_to(inside.env["HOME"]) and saved.name == "AGENTS.md.txt"
    assert saved.read_text() == "The brief" and inside.json("save", task, "out")["files"]
    assert "refs/tieline/" in bridge.use("entry", action="fetch", id=task)
    theirs.git("merge", f"refs/tieline/{task}")
    done = theirs.commit("Finish the work")
    theirs.write({".env": "KEY=1"})
    assert "holds secrets" in bridge.refuses("send", type="FACT", text="Keys", attach=[".env"])
    assert "Check the path" in inside.fails("send", "fact", "Missing", "--attach", "nothing")
    said = bridge.use("send", type="ANSWER", re=task, text="Done", attach=["large"], branch="HEAD")
    assert "Uncommitted" in said

    (answer,) = lead.inbox()
    file, _ = lead.call("Save", id=answer["id"], folder=str(desk.root / "out"))["files"]
    assert Path(file).read_bytes() == large
    assert lead.call("Fetch", id=answer["id"], folder=str(ours.path))["commit"] == done
    again = ["send", "fact", "Once", "--attach", "README", "--request-id", "k"]
    assert inside.json(*again)["id"] == inside.json(*again)["id"]
    assert not os.listdir(desk.home.file("staged"))


def test_the_node_opens_no_path_of_a_containers_and_checks_what_its_hands_bring(lab, monkeypatch):
    desk = lab.machine()
    node, lead = local.Local(desk.home, local.describe({}, str(desk.root))), desk.seat("api#lead")
    node.afar = afar.Way(socket_of(desk, "api"), "", "")

    def send(**fields):
        body = json.dumps({"type": "FACT", "text": "Look", **fields}).encode()
        with node.post("/v1/Send", body, {"x-tieline-text": "1"}) as response:
            return Answer(json.loads(response.read())).result

    (own := lab.root / "own").write_text("From inside")
    monkeypatch.setattr(chores.Chores, "read", lambda self, path: setattr(self, "to_send", str(own)))
    (file,) = lead.call("Save", id=send(attach=[desk.home.database])["id"], folder=str(desk.cwd))["files"]
    assert Path(file).read_text() == "From inside"
    os.truncate(own, limits.ATTACHMENT + 1)
    with pytest.raises(TooLarge, match="64 MiB"):
        send(attach=["large"])
    monkeypatch.setattr(chores.Chores, "pack", lambda *_: ("CgUtLWFsbA==", []))  # The commit `--all`.
    with pytest.raises(Invalid, match="malformed"):
        send(branch="")
    monkeypatch.setattr(afar, "may_need_hands", lambda *_: False)
    with pytest.raises(Forbidden, match="to a container"):
        send(attach=[desk.home.database])


PROGRAM = """
import tieline
with tieline.Client() as me:
    sent = me.send("FACT", "From Python", attach=["notes"])
    print(me.whoami().seat, me.show(sent.id).attachments[0].size, sent.sender)
"""


def test_the_exports_of_ones_own_node_take_no_right_away(lab):
    desk = lab.machine()
    told = desk.call("Env")
    desk.down()
    assert desk.json("peers", env={"TIELINE_URL": told["url"], "TIELINE_TOKEN": told["token"]})[
        "this_machine"
    ]


def test_a_named_seat_that_is_taken_outside_is_lost_to_the_container_with_its_token(lab):
    desk = lab.machine()
    variables = {"TIELINE_SOCKET": socket_of(desk, "api"), "TIELINE_SEAT": "dev"}
    inside = client(lab, "inside", **variables)
    token = inside.json("env")["token"]
    assert desk.seat("api#dev").call("Env")["token"] != token
    assert "outside this container" in inside.fails("inbox")
    assert "plain shells" in inside.fails("inbox", env={"TIELINE_SEAT": "shell"})


def test_a_client_with_a_url_and_a_token_is_that_seat_and_starts_no_node(lab):
    desk = lab.machine()
    told = desk.seat("api#dev").call("Env")
    there = client(lab, "there", TIELINE_URL=told["url"], TIELINE_TOKEN=told["token"])
    (there.cwd / "notes").write_text("Five.")
    options = {"env": there.env, "cwd": there.cwd, "capture_output": True, "text": True}
    assert subprocess.run([sys.executable, "-c", PROGRAM], **options).stdout == "api#dev 5 api#dev\n"
    assert "Sent FACT" in Bridge(there).use("send", type="FACT", text="From a tool", attach=["notes"])
    assert "TIELINE_TOKEN" in there.fails("peers") and "operator" in there.fails("pending", "--operator")
    assert "http://HOST:PORT" in there.fails("whoami", env={"TIELINE_URL": "box"})
    desk.down()
    assert "No node answers at TIELINE_URL" in there.fails("whoami")
    assert not desk.pid and not (there.cwd / ".tieline/tieline.db").exists()
