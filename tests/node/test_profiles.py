"""Which node a command, a hook or a server uses, by its folder."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.harness.clients import Bridge
from tests.oncall.boxes import Box
from tests.support.machines import Shell
from tests.support.repos import Repo
from tieline.errors import Forbidden, Unavailable
from tieline.home import Home
from tieline.profiles.choosing import OffTheBus


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder with two profiles and a folder that is off, and what a client chooses in each."""
    root = tmp_path.resolve()
    for name in os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(root))
    claims = {"acme": "acme", "acme/secret": "off", "acme/own": "default", "in itech": "initech"}
    for folder in [*claims, "acme/api/src", "acme-too", ".tieline/profiles"]:
        (root / folder).mkdir(parents=True)
    lines = [f"{name} {(root / folder).stat().st_ino} {root / folder}\n" for folder, name in claims.items()]
    (root / ".tieline/profiles/.folders").write_text("".join(lines))

    def chosen(folder, **variables):
        with monkeypatch.context() as patch:
            patch.chdir(root / folder)
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return Home().profile

    chosen.root, chosen.list = root, root / ".tieline/profiles/.folders"
    return chosen


def test_the_nearest_listed_folder_decides(user):
    folders = ["acme", "acme/api/src", "acme/own", "acme-too", "in itech", "."]
    assert list(map(user, folders)) == ["acme", "acme", "default", "default", "initech", "default"]
    with pytest.raises(OffTheBus):
        user("acme/secret")


def test_a_worktree_elsewhere_goes_with_its_repository(user):
    Repo.new(user.root / "acme/api").git("worktree", "add", user.root / "tree")
    Repo.new(user.root / "acme/secret").git("worktree", "add", user.root / "hidden")
    assert user("tree") == "acme"
    with pytest.raises(OffTheBus):
        user("hidden")


def test_a_folder_that_was_moved_or_is_reached_by_a_link_does_not_fall_to_the_default(user):
    (user.root / "way").symlink_to(user.root / "acme/api")
    assert user("way", PWD=user.root / "way") == "acme"
    (user.root / "acme/out").symlink_to(user.root / "acme-too")
    with pytest.raises(Unavailable, match="profile add acme"):
        user("acme/out", PWD=user.root / "acme/out")
    (user.root / "in itech").rename(user.root / "renamed")
    with pytest.raises(Unavailable, match="profile add initech"):
        user("renamed")


def test_a_variable_cannot_take_a_folder_to_another_mesh(user):
    main = user.root / ".tieline"
    assert user("acme", TIELINE_HOME=main) == user(".", TIELINE_HOME=main / "profiles/acme") == "acme"
    for variables in (
        {"TIELINE_HOME": main / "profiles/initech"},
        {"TIELINE_HOME": user.root / "elsewhere"},
        {"TIELINE_HOME": main, "TIELINE_RUN": "an agent on call"},
    ):
        for folder in ("acme", "acme/secret"):
            with pytest.raises(Forbidden):
                user(folder, **variables)


@pytest.mark.parametrize("variable", ["TIELINE_SESSION_ID", "CODEX_SESSION_ID"])
def test_a_session_stays_in_the_profile_that_it_started_in(user, variable):
    first, second = {variable: "first/../session"}, {variable: "second session"}
    assert [user("acme", **first), user("acme/api", **first), user(".", **second)] == ["acme"] * 2 + [
        "default"
    ]
    for folder, session in [(".", first), ("in itech", first), ("acme", second)]:
        with pytest.raises(Forbidden, match="This session started in"):
            user(folder, **session)


def test_a_list_saved_by_an_editor_reads_the_same_and_a_broken_or_lost_one_stops_everything(user):
    user.list.write_bytes(b"\xef\xbb\xbf" + user.list.read_bytes().replace(b"\n", b"/\r\n\r\n"))
    assert user("acme") == "acme"
    for broken in ("acme\n", "../up 0 /tmp\n", "acme 0 relative\n"):
        user.list.write_text(broken)
        with pytest.raises(Unavailable, match="Line 1"):
            user(".")
    user.list.unlink()
    with pytest.raises(Unavailable, match="Cannot read"):
        user("acme")


def shell_in(machine, name):
    (folder := machine.root / name).mkdir(parents=True, exist_ok=True)
    return Shell(machine.lab, machine.env, folder)


def test_a_folder_that_is_off_starts_no_node_and_its_harness_notices_nothing(lab):
    desk = lab.machine(up=False)
    private = shell_in(desk, "private")
    assert private.json("profile", "off", ".")["here"] == "off"
    event = json.dumps({"session_id": "first", "cwd": str(private.cwd), "hook_event_name": "SessionStart"})
    done = desk.run("hook", "codex", stdin=event)
    assert not done.stdout + done.stderr and not os.path.exists(desk.home.log)
    assert Bridge(private, "codex").request("tools/list") == {"tools": []}
    assert "off the bus" in private.fails("send", "FACT", "Hello")
    assert "This session started in" in desk.fails("whoami", env={"CODEX_SESSION_ID": "first"})
    assert "off the bus" in private.json("doctor", code=None)["findings"][0]["text"]
    assert "person's alone" in desk.fails("profile", "remove", private.cwd, env={"TIELINE_SEAT": "agent"})
    assert not os.path.exists(desk.home.database)

    for words, why in [(["x", "nowhere"], "not a folder"), (["x", "~"], "home folder"), (["?", "."], "name")]:
        assert why in desk.fails("profile", "add", *words)
    assert private.json("profile", "remove", ".")["here"] == "default"


def test_a_folder_changes_hands_whole(lab):
    desk, other = lab.mesh("desk", "other")
    acme, box = shell_in(desk, "api"), Box(desk)
    bridge = Bridge(acme)
    box.add()
    assert "oncall remove api" in desk.fails("profile", "add", "Acme", acme.cwd)
    desk.call("RemoveOnCall", project="api")
    assert "profile add" in acme.fails("join", lab.machine(listen=True).call("Invite", host="desk")["code"])

    state = desk.json("profile", "add", "Acme", acme.cwd)["profiles"][1]["home"]
    bridge.begin("send", type="FACT", text="From before the change")
    assert "Restart this session" in bridge.read()["error"]["message"]
    assert "belongs to the profile acme" in desk.fails(
        "send", "FACT", "Look", "--attach", acme.cwd / "README"
    )

    node = acme.spawn("up", "--foreground")
    assert state in node.stdout.readline()
    program = "import tieline; print(tieline.Client().whoami().profile)"
    python = lab.start([sys.executable, "-c", program], env=acme.env, cwd=acme.cwd, stdout=-1, text=True)
    assert python.stdout.read() == "acme\n" and desk.call("Whoami")["profile"] == "default"
    assert (
        "Profile: acme" in acme.run("whoami").stdout
        and "in use is acme" in acme.run("doctor", code=None).stdout
    )
    assert not acme.json("peers")["peers"] and not other.operator().call("History")["entries"]

    assert state in desk.run("profile", "remove", "acme").stdout
    assert node.wait() == 0 and Path(state, "tieline.db").exists()
