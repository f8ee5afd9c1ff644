"""The processes that a harness starts: what they load, what they refuse, and how they outlast an upgrade."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import tieline
from tests.harness.clients import Bridge, Session
from tests.support.machines import TIELINE, until
from tieline import limits
from tieline.doors.mcp.tools import TOOLS
from tieline.harness.adapters import ADAPTERS, gemini
from tieline.harnesses import HARNESSES

HEAVY = {"grpc", "mcp", "pydantic", "rich", "http.client", "google.protobuf", "asyncio", "apsw"}
HEAVY |= {"argparse", "psutil", "socket", "subprocess", "typing"}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "agents"}}


def test_geminis_policy_names_tools_that_exist():
    assert {"inbox", "send"} <= set(gemini.TOOLS) <= set(TOOLS)


def test_each_adapter_has_one_row():
    assert list(ADAPTERS) == list(HARNESSES)


@pytest.mark.parametrize(
    ("command", "given", "answer", "banned"),
    [
        (
            ["hook", "gemini"],
            {"session_id": "s", "hook_event_name": "SessionStart"},
            "You are seat",
            "contextlib",
        ),
        (["mcp"], CALL, '"result"', "inspect"),
    ],
)
def test_the_hook_and_the_bridge_load_nothing_heavy(lab, command, given, answer, banned):
    desk = lab.machine()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", TIELINE, *command],
        env=desk.env,
        input=json.dumps(given),
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert answer in done.stdout and "tieline.local" in imported
    assert not imported & {*HEAVY, banned} and ("json" in imported) == (command == ["mcp"])


def test_a_hook_stops_reading_at_its_limit(lab):
    desk, written = lab.machine(up=False), 0
    hook = desk.spawn("hook", "claude", stdin=subprocess.PIPE)
    with suppress(BrokenPipeError):
        while written < 1_500 << 20:
            written += os.write(hook.stdin.fileno(), b" " * (1 << 20))
    assert hook.wait(60) == 0 and written < 2 * limits.STDIN_BYTES
    assert "limited to 16 MiB" in desk.log()


def test_the_bridge_refuses_an_endless_line_before_its_end_and_serves_the_next(lab):
    bridge = Bridge(lab.machine(), TIELINE_SEAT="agent")
    for _ in range(200):
        bridge.process.stdin.write("x" * (1 << 20))
    assert "limited to 16 MiB" in bridge.read()["error"]["message"]
    assert psutil.Process(bridge.process.pid).memory_info().rss < 100 << 20
    bridge.write("")
    assert bridge.use("inbox") == "Nothing unread."


def test_under_a_runner_the_hooks_do_nothing_and_the_tools_use_the_runners_seat(lab):
    desk = lab.machine()
    driven = {"TIELINE_RUN": "1", "TIELINE_SESSION_ID": "run"}
    seat = desk.json("whoami", env=driven)["seat"]
    start = json.dumps({"session_id": "its own", "hook_event_name": "SessionStart"})
    assert desk.run("hook", "gemini", stdin=start, env=driven).stdout == ""
    bridge = Bridge(desk, "gemini", **driven)
    assert seat in bridge.use("agents")
    bridge.process.stdin.close()
    bridge.process.wait(60)
    assert list(desk.operator().seats()) == [seat]


class Installed:
    """A copy of the package, which a machine runs and a test can upgrade."""

    def __init__(self, lab):
        self.desk = lab.machine(up=False)
        self.folder = self.desk.root / "site/tieline"
        shutil.copytree(Path(tieline.__file__).parent, self.folder)
        self.desk.env["PYTHONPATH"] = str(self.folder.parent)
        self.desk.up()

    def change(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        later = (self.folder / "version.py").stat().st_mtime + 10
        os.utime(self.folder / "version.py", (later, later))


def test_a_bridge_and_a_waiter_become_the_new_build_once_it_runs_and_drop_no_request(lab):
    installed = Installed(lab)
    desk = installed.desk
    peer, session = desk.seat("web#peer"), Session(desk, "first")
    bridge, waiter = Bridge(desk, TIELINE_SEAT="agent"), session.waiter()
    waiting = bridge.begin("wait")
    until(lambda: peer.seats()["work#agent"]["wakeable"], "the wait")

    installed.change("__main__.py", "import sys", "import not_copied_yet")
    bridge.write("{")
    assert bridge.read()["error"]["message"] == "The line is not JSON."

    installed.change("cli/agent/bridge.py", "is not JSON", "is no JSON at all")
    installed.change("cli/agent/waiter.py", "WAKE = 2", "WAKE = 42")
    installed.change("__main__.py", "import not_copied_yet", "import sys")
    bridge.write("{\n{")
    assert [bridge.read()["error"]["message"] for _ in range(2)] == ["The line is no JSON at all."] * 2
    desk.up()
    peer.send("QUESTION", "Which port?", to=["work#agent", session.name])
    answer = bridge.read()
    assert answer["id"] == waiting and "Which port?" in answer["result"]["content"][0]["text"]
    assert waiter.wait(60) == 42


def test_after_an_install_the_first_connection_opens_with_no_node_and_is_told_what_a_node_would_say(lab):
    usual, desk = Bridge(lab.machine(), "codex"), lab.machine(up=False)
    desk.run("install", "codex")
    assert not desk.pid
    (desk.root / "state/config.toml").write_text("nonsense =")
    first = Bridge(desk, "codex")
    assert (first.hello, first.request("tools/list")) == (usual.hello, usual.request("tools/list"))
