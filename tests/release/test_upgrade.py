"""Machines that the first release made are upgraded. Only commands are used, as a user would."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.release.old import VERSION, upgrade
from tests.support.machines import free_port, until
from tests.support.relays import Relay

AGENT = {"TIELINE_PROJECT": "app", "TIELINE_SEAT": "agent"}


def agent(machine, *arguments):
    return machine.json(*arguments, env=AGENT)


def send(machine, text, other, *flags):
    return agent(machine, "send", "REQUEST", text, "--to", f"app@{other.name}#agent", *flags)["id"]


def state(machine, entry):
    (recipient,) = agent(machine, "status", entry)["recipients"]
    return recipient["state"]


def unread(machine):
    return sorted(entry["text"] for entry in agent(machine, "inbox", "--peek")["entries"])


def fingerprints(machine):
    return {peer["host"]: peer["fingerprint"] for peer in machine.json("peers")["peers"]}


def pair_through_a_relay(lab, old):
    relay = Relay(lab, machine=old.machine(lab, "relay"))
    desk, box = old.machine(lab, "desk"), old.machine(lab, "box")
    desk.up("--host", "desk")
    desk.run("adopt", relay.code)
    box.run("join", desk.json("invite", "box")["code"], "--timeout", "100s")
    for machine in (desk, box):
        agent(machine, "whoami")
    for machine in (desk, box):
        until(lambda machine=machine: len(agent(machine, "agents")["seats"]) == 2, "the other's seat")
    return {"desk": desk, "box": box, "relay": relay}


@pytest.mark.parametrize("order", ["desk relay box", "relay box desk"])
def test_two_machines_and_a_relay_are_upgraded_one_at_a_time_and_each_entry_arrives_once(lab, old, order):
    mesh = pair_through_a_relay(lab, old)
    desk, box, relay = mesh.values()
    paired = fingerprints(desk), fingerprints(box)
    (file := desk.cwd / "notes.txt").write_text("An attached file.\n")

    read = send(desk, "read", box)
    until(lambda: agent(box, "inbox")["entries"], "the first entry")
    sent = {"unread": send(desk, "unread", box)}
    until(lambda: unread(box), "the second entry")
    box.run("down")
    sent["carried"] = send(desk, "carried", box, "--attach", file)
    until(lambda: state(desk, sent["carried"]) == "carried", "the relay")
    relay.stop()
    sent["unsent"] = send(desk, "unsent", box, "--request-id", "once")
    back = {"unsent": send(box, "unsent", desk)}
    assert (state(desk, sent["unsent"]), state(box, back["unsent"])) == ("unsent", "unsent")

    for step, name in enumerate(order.split()):
        upgrade(relay.machine if name == "relay" else mesh[name])
        if step == 0:
            relay.start()  # While it was off nothing could move, so the upgrade met mail in every state.
        elif name == "relay":
            relay.stop()
            relay.start()
        sent[name] = send(desk, f"after {name}", box)
        back[name] = send(box, f"after {name}", desk)

    def texts(entries):
        return sorted(f"after {name}" if name in mesh else name for name in entries)

    until(lambda: unread(box) == texts(sent) and unread(desk) == texts(back), "every entry, once")
    assert send(desk, "unsent", box, "--request-id", "once") == sent["unsent"]
    for machine in (desk, box, desk):
        machine.run("sync", "--timeout", "60s")
        assert machine.up()["version"] != VERSION
    assert (unread(box), unread(desk)) == (texts(sent), texts(back))
    assert (fingerprints(desk), fingerprints(box)) == paired
    assert Path(*agent(box, "save", sent["carried"])["files"]).read_text() == file.read_text()
    agent(box, "reply", read, "Done.")
    until(lambda: state(desk, read) == "answered", "the answer to an ask from before")
    assert "Traceback" not in relay.log()


def test_an_old_backup_restores_with_its_mail_settings_and_pairing(lab, old):
    desk, box = old.machine(lab, "desk"), old.machine(lab, "box")
    desk.up("--host", "desk", "--listen", f"127.0.0.1:{free_port()}")
    box.run("join", desk.json("invite", "box")["code"])
    agent(box, "whoami")
    box.run("sync")
    send(desk, "before the backup", box)
    until(lambda: unread(box))
    Path(box.home.config).write_text('rooms = ["main", "ops"]\n')
    box.run("backup", backup := lab.root / "box.tar")
    send(desk, "after the backup", box)
    until(lambda: len(unread(box)) == 2)
    box.run("down")

    upgrade(desk)
    replacement = lab.machine("box", up=False)
    replacement.run("restore", backup)
    desk.up()
    until(lambda: unread(replacement) == ["after the backup", "before the backup"], "both entries, once")
    assert replacement.json("whoami")["rooms"] == ["main", "ops"]


def commands_in(settings):
    """Every hook's command line, by its event."""
    return {
        event: [hook["command"] for group in groups for hook in group["hooks"]]
        for event, groups in json.loads(settings.read_text())["hooks"].items()
    }


def tools_of(machine, command):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = machine.lab.start(command, env=machine.env, cwd=machine.cwd, **pipes)

    def write(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    write(id=1, method="initialize", params=hello)
    server.stdout.readline()
    write(method="notifications/initialized")
    write(id=2, method="tools/list")
    return {tool["name"] for tool in json.loads(server.stdout.readline())["result"]["tools"]}


def test_the_lines_that_the_old_install_wrote_still_run(lab, old):
    desk = old.machine(lab, "desk")
    desk.run("install", "claude", "codex", "gemini", "opencode")
    desk.up()
    upgrade(desk)
    desk.up()

    def read(name):
        return (tomllib if name.endswith(".toml") else json).loads((desk.root / name).read_text())

    servers = [
        read(".claude.json")["mcpServers"]["tieline"],
        read(".codex/config.toml")["mcp_servers"]["tieline"],
        read(".gemini/settings.json")["mcpServers"]["tieline"],
    ]
    commands = [[server["command"], *server["args"]] for server in servers]
    for command in (*commands, read(".config/opencode/opencode.json")["mcp"]["tieline"]["command"]):
        assert tools_of(desk, command) >= {"send", "inbox", "agents"}, command

    program = lab.start(["sleep", "600"])
    for settings, variables in {
        ".claude/settings.json": {"CLAUDECODE": "1", "CLAUDE_PID": str(program.pid)},
        ".codex/hooks.json": {},
        ".gemini/settings.json": {},
    }.items():
        project = settings.split("/")[0].strip(".")
        event = {"session_id": project, "cwd": str(desk.cwd), "hook_event_name": "SessionStart"}
        lines = [line for line in commands_in(desk.root / settings)["SessionStart"] if "--wait" not in line]
        done = subprocess.run(
            ["sh", "-c", *lines],
            input=json.dumps(event | {"source": "startup"}),
            env=desk.env | variables | {"TIELINE_PROJECT": project},
            cwd=desk.cwd,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "") and f"{project}#" in done.stdout, settings
