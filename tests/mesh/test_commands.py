"""The mesh's commands as people type them, with real nodes."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.machines import free_port, until
from tests.support.relays import Relay
from tieline_relay.pairing.codes import Kind, read_code


def hosts(machine, *flags):
    return {peer["host"]: peer for peer in machine.json("peers", *flags)["peers"]}


def test_bad_input_to_pairing_gets_one_line_and_leaves_nothing_half_done(lab):
    desk, box = lab.machine("desk"), lab.machine("box")
    assert "tieline up --listen" in desk.fails("invite", "box")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = desk.fails("up", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert "already in use" in busy and "--listen" in busy
    assert "not an address" in desk.fails("up", "--listen", "http://desk/")
    assert desk.up()["listen"] is None
    desk.up("--listen", f"127.0.0.1:{free_port()}")

    code, brief = (desk.json("invite", "box", "--valid", valid)["code"] for valid in ("15m", "1ms"))
    assert "not in a mesh" in box.fails("leave")
    assert "not a pairing code" in box.fails("join", "hello")
    assert "cut short or mistyped" in box.fails("join", code[:-9])
    assert "tieline join" in box.fails("adopt", code)
    assert "has expired" in box.fails("join", brief)
    assert "not a duration" in desk.fails("invite", "box", "--valid", "soon", code=2)
    assert "not allowed with" in desk.fails("invite", "box", "--admin", "--guest", code=2)
    desk.down()
    assert "connection refused" in box.fails("join", code)
    assert "is not paired" in box.run("peers").stdout
    assert not hosts(desk)

    box.run("join", f'  "{code[:60].upper()}\r\n ', f'{code[60:]}" \n')
    assert list(hosts(desk)) == ["box"]
    assert "Did you mean box?" in desk.fails("revoke", "bx")
    assert "tieline leave" in desk.fails("revoke", "desk")
    assert "Cannot read" in desk.fails("revoke", "box", "--recovery-key", "no-such-file")
    box.run("leave")
    assert "used already" in box.fails("join", "-", stdin=f"\ufeff{code}\r\n")
    assert (hosts(desk), hosts(desk, "--all")["box"]["standing"]) == ({}, "left")


def test_the_stolen_laptop_drill(lab):
    laptop, box, desk = lab.machine("laptop"), lab.machine("box", listen=True), lab.machine("desk")
    laptop.run("adopt", box.run("offer").stdout, "--host", "box")
    desk.run("join", laptop.run("invite", "desk").stdout, "--timeout", "60s")
    with open("/dev/full", "w") as full:
        assert laptop.spawn("recovery-key", stdout=full).wait() != 0
    (box.cwd / "key.txt").write_text(laptop.run("recovery-key").stdout, encoding="utf-16", newline="\r\n")
    assert "not on this machine" in laptop.fails("recovery-key")

    assert "--recovery-key" in box.fails("revoke", "laptop")
    keep = desk.json("peers")["this_machine"]["fingerprint"]
    told = box.run("revoke", "laptop", "--recovery-key", "key.txt", "--keep", keep).stdout
    assert "Revoked laptop" in told and "Kept desk" in told
    assert not hosts(box, "--all")["laptop"]["linked"]
    dev = box.seat("api#dev")
    desk.seat("web#lead").send("FACT", "No new pairing.")
    assert until(dev.inbox)[0]["text"] == "No new pairing."
    assert list(hosts(desk)) == ["box"]
    assert "was revoked" in laptop.fails("sync")


def test_a_cloud_box_joins_posts_its_result_through_a_relay_and_is_gone(lab):
    desk, cloud = lab.machine("desk"), lab.machine("cloud", up=False)
    lead = desk.seat("web#lead")
    desk.run("adopt", Relay(lab).code)
    code = desk.run("invite", "ci", "--reusable", "--valid", "30d", "--token-expires", "2h").stdout
    host = cloud.json("join", code, "--timeout", "60s")["host"]
    desk.down()
    cloud.run("send", "FACT", "Build 412 passed.")
    cloud.run("leave")
    cloud.kill()
    desk.run("sync")
    assert [(e["from"], e["text"]) for e in lead.inbox()] == [(f"work@{host}#shell", "Build 412 passed.")]


def test_a_guest_is_invited_to_rooms_and_its_seats_start_in_them(lab):
    desk, guest = lab.machine("desk", listen=True), lab.machine("guest")
    lead = desk.seat("web#lead")
    for room in ("lobby", "review"):
        lead.call("Rooms", action="create", room=room)
    guest.run("join", desk.run("invite", "guest", "--guest", "--room", "Lobby,review").stdout)
    visitor = guest.seat("docs#visitor")
    assert "shares lobby review" in desk.run("peers").stdout
    for room in ("main", "lobby"):
        lead.send("FACT", f"Said in {room}.", room=room)
    guest.run("sync")
    assert [entry["text"] for entry in visitor.inbox()] == ["Said in lobby."]


def test_after_everything_is_killed_starting_only_an_agent_resumes_sync(lab):
    desk, box = lab.mesh("desk", "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    until(lambda: "api@box#dev" in lead.seats())
    box.kill()
    sent = lead.send("REQUEST", "Rebuild, please.", to=["api@box#dev"])
    agent = dev.spawn("mcp", stdin=subprocess.PIPE)
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
        file=agent.stdin,
        flush=True,
    )
    until(lambda: lead.states(sent["id"])["api@box#dev"] != "unsent", "the entry to be delivered")
    assert [entry["id"] for entry in dev.inbox()] == [sent["id"]]


def test_an_invite_is_listed_and_cancelled_and_its_code_is_nowhere_on_a_machine_that_joined(lab):
    desk, cloud = lab.machine("desk", listen=True), lab.machine("cloud")
    assert "No invite" in desk.run("invites").stdout
    made = desk.json("invite", "ci", "--reusable")
    cloud.run("join", "-", stdin=f"Hi! Run this:\n> tieline join {made['code']}\nThanks, Sam")
    stored = b"".join(path.read_bytes() for path in Path(cloud.home.path).iterdir() if path.is_file())
    assert made["code"].encode() not in stored and read_code(Kind.INVITE, made["code"]).secret not in stored
    row = desk.run("invites").stdout.splitlines()[1]
    assert row.startswith(f"{made['id']}  ci ") and row.endswith("reusable, 1 joined")
    assert "invites cancel INVITE" in desk.fails("invites", "cancel", code=2)
    assert "is cancelled" in desk.run("invites", "cancel", "ci").stdout
    assert desk.json("invites")["invites"] == []


def test_a_revoked_machine_gets_no_mail_from_an_admin_that_is_restored(lab):
    desk, box = lab.mesh("desk", "box")
    desk.run("backup", backup := desk.cwd / "backup.tar")
    box.down()
    desk.run("revoke", "box")
    desk.run("restore", backup)
    assert hosts(desk) == {}

    desk.down()
    shutil.rmtree(desk.home.path)
    assert "tieline peers --confirm" in desk.run("restore", backup).stdout
    assert "tieline peers --confirm" in desk.run("peers").stdout
    assert desk.seat("web#lead").run("peers", "--confirm", code=None).returncode == 1
    assert "--confirm" not in desk.run("peers", "--confirm").stdout
