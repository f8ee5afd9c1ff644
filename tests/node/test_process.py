"""The node as a process: started on demand, never twice, replaced, and failing by name."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import tieline
from tests.support.machines import TIELINE, until
from tests.support.needs import lacking
from tieline import version


def nodes_of(machine):
    def is_node(process):
        try:
            return "tieline.daemon" in process.cmdline() and process.environ()["HOME"] == str(machine.root)
        except (psutil.Error, KeyError):
            return False

    return [process.pid for process in psutil.process_iter() if is_node(process)]


def listening(seat):
    until(lambda: seat.json("agents")["seats"] and seat.seats()[seat.name]["wakeable"], "the listener")


def test_ten_commands_at_once_start_one_node_and_all_succeed(lab):
    desk = lab.machine(up=False)
    commands = [desk.spawn("send", "fact", f"Number {n}") for n in range(10)]
    assert [command.wait() for command in commands] == [0] * 10
    assert nodes_of(desk) == [desk.pid]
    assert len(desk.json("history")["entries"]) == 10


def test_two_nodes_started_on_one_folder_become_one(lab):
    desk = lab.machine(up=False)
    both = [desk.spawn("up", "--foreground", "--json", "--host", "desk") for _ in range(2)]
    (pid,) = {json.loads(each.stdout.readline())["pid"] for each in both}
    assert pid in [each.pid for each in both]
    assert desk.json("down")["pid"] == pid
    assert [each.wait() for each in both] == [0, 0] and nodes_of(desk) == []
    assert desk.json("down")["running"] is False and desk.json("up")["host"] == "desk"


def test_the_state_is_private_and_a_long_path_still_has_a_socket(lab):
    desk = lab.machine(up=False)
    desk.env["TIELINE_HOME"] = str(desk.root / ("Café 100% " + "x" * 120))
    desk.home = type(desk.home)(desk.env["TIELINE_HOME"])
    try:
        desk.run("whoami")
        modes = [
            os.stat(path).st_mode & 0o777 for path in (desk.home.path, desk.home.sockets, desk.home.database)
        ]
        assert modes == [0o700, 0o700, 0o600]
    finally:
        desk.kill()
        shutil.rmtree(desk.home.sockets)


def test_a_newer_client_replaces_the_node_and_a_wait_carries_on(lab):
    desk = lab.machine()
    dev, old = desk.seat("api#dev"), desk.pid
    waiting = dev.spawn("wait", "--json")
    listening(dev)
    shutil.copytree(Path(tieline.__file__).parent, desk.root / "new" / "tieline")
    file = desk.root / "new" / "tieline" / "version.py"
    file.write_text(file.read_text().replace(tieline.__version__, "99.0.0"))
    sent = desk.json(
        "send", "question", "Still there?", "--to", "api", env={"PYTHONPATH": str(desk.root / "new")}
    )
    assert json.loads(waiting.stdout.readline())["entries"][0]["id"] == sent["id"]
    info = desk.up()
    assert info["version"] == "99.0.0" and info["pid"] != old and nodes_of(desk) == [info["pid"]]


def test_a_wait_outlives_a_killed_node_and_ends_with_down(lab):
    desk = lab.machine()
    dev = desk.seat("api#dev")
    waiting = dev.spawn("wait")
    listening(dev)
    desk.kill()
    sent = desk.json("send", "question", "Still there?", "--to", "api")
    assert sent["id"] in waiting.stdout.readline()
    desk.run("down")
    assert waiting.wait() == 1 and "tieline down" in waiting.stderr.read() and not desk.pid


def test_a_reader_killed_after_its_wake_up_leaves_the_entry_unread_and_is_woken_once_more(lab):
    desk = lab.machine(rewake_after="1s")
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    sent = lead.send("QUESTION", "Which port?", to=["api"])
    reader = dev.spawn("wait")
    assert sent["id"] in reader.stdout.readline()
    reader.kill()
    reader.wait()
    assert sent["id"] in dev.run("wait", "--once").stdout
    assert "1 unread" in dev.fails("wait", "--timeout", "2500ms", code=3)
    assert [entry["id"] for entry in dev.inbox()] == [sent["id"]]


def test_a_full_disk_refuses_by_name_loses_nothing_and_ends_a_wait(lab):
    desk = lab.machine(up=False)
    os.mkdir(desk.home.path)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", desk.home.path]).returncode:
        lacking("this user cannot mount a small disk")
    try:
        desk.up()
        lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
        waiting = dev.spawn("wait")
        listening(dev)
        accepted = [lead.send("FACT", "Before.")["id"]]
        with pytest.raises(OSError, match="No space"):
            Path(desk.home.file("filler")).write_bytes(bytes(9 << 20))
        assert "is full" in lead.fails("send", "fact", "-", "--tldr", "Big.", stdin="x" * 200_000)
        assert waiting.wait() == 1 and "is full" in waiting.stderr.read()
        os.unlink(desk.home.file("filler"))
        accepted.append(lead.send("FACT", "After.")["id"])
        desk.kill()
        assert [entry["id"] for entry in dev.json("inbox")["entries"]] == accepted
    finally:
        desk.kill()
        subprocess.run(["umount", "--lazy", desk.home.path], check=True)


def test_an_unreadable_database_refuses_by_name_and_ends_a_wait(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    kept = lead.send("FACT", "Before.")["id"]
    waiting = dev.spawn("wait")
    listening(dev)
    os.chmod(desk.home.database, 0)
    assert "tieline.db cannot be used" in lead.fails("send", "fact", "Lost?")
    assert waiting.wait() == 1 and "tieline.db" in waiting.stderr.read()
    os.chmod(desk.home.database, 0o600)
    assert [entry["id"] for entry in dev.inbox()] == [kept]
    desk.down()
    Path(desk.home.database).write_bytes(b"not a database" * 100)
    assert "tieline.db cannot be used" in lead.fails("send", "fact", "Lost?")


def test_a_store_from_a_newer_version_is_refused_untouched(lab):
    desk = lab.machine()
    desk.down()
    connection = sqlite3.connect(desk.home.database)
    connection.execute("PRAGMA user_version = 999")
    connection.close()
    before = Path(desk.home.database).read_bytes()
    assert "newer tieline" in desk.fails("whoami")
    assert Path(desk.home.database).read_bytes() == before


def test_a_broken_config_and_a_busy_port_are_one_line_and_change_nothing(lab):
    desk = lab.machine(up=False)
    desk.home.make()
    (config := Path(desk.home.config)).write_text("host = \n")
    assert "config.toml" in desk.fails("whoami")
    config.write_text(mine := '# mine\nhost = "desk"\n')
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert str(port) in desk.fails("up", "--host", "other", "--listen", f"127.0.0.1:{port}")
    assert config.read_text() == mine and desk.json("whoami")["host"] == "desk"
    desk.up("--host", "Big Desk")
    assert config.read_text() == '# mine\nhost = "big-desk"\n'


def test_up_gives_a_running_node_the_callers_settings_and_forgets_those_that_are_unset(lab):
    desk = lab.machine()
    lead, _ = desk.seat("web#lead"), desk.seat("api#dev")
    desk.run("up", env={"TIELINE_SEND_BUDGET": "1", "TIELINE_SEND_REFILL": "1"})
    lead.send("QUESTION", "One?")
    assert "over your budget" in lead.fails("send", "question", "Two?")
    desk.run("up")
    assert lead.send("QUESTION", "Three?")["wakes"]


@pytest.mark.parametrize("command", [["send", "fact", "Hello"], ["peers"], ["hook", "claude"], ["mcp"]])
def test_a_command_imports_neither_grpc_nor_the_mcp_sdk(lab, command):
    desk = lab.machine()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", TIELINE, *command],
        env=desk.env,
        input=b"{}",
        capture_output=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "tieline.local" in imported
    assert not imported & {
        "grpc",
        "mcp",
        "google.protobuf",
        "asyncio",
        "apsw",
        "pydantic",
        "rich",
        "http.client",
    }


def test_a_send_loads_no_parser_of_arguments_patterns_or_json(lab):
    desk = lab.machine()
    command = [sys.executable, "-X", "importtime", "-c", "from tieline.__main__ import main; exit(main())"]

    def imported(*words):
        done = subprocess.run([*command, *words], env=desk.env, capture_output=True, text=True, check=True)
        return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    assert {"argparse", "re"} <= imported("send", "FACT", "--room=main", "hello")
    assert not {"argparse", "re", "json", "collections"} & imported("send", "FACT", "hi", "--room", "main")


@pytest.mark.parametrize(
    ("older", "newer"),
    [("0.2.0rc1+9", "0.2.0+1"), ("0.2.0rc9+9", "0.2.5+1"), ("0.9.0+1", "0.10.0+1"), ("0.2.0+9", "0.2.0+10")],
)
def test_builds_are_ordered_by_version_and_then_by_when_they_were_installed(older, newer):
    assert version.is_newer(newer, older)
    assert not version.is_newer(older, newer) and not version.is_newer("", older)
