"""Whole jobs, on real nodes."""

import json
import queue
import threading
from contextlib import suppress

from tests.support.machines import until
from tests.support.relays import Relay
from tieline import TielineError


def test_a_lead_hands_five_briefs_to_two_machines_and_is_woken_only_by_the_answers(lab):
    desk, box, cloud = lab.mesh("desk", "box", "cloud")
    lead = desk.seat("web#lead")
    crew = {
        f"crew@{m.name}#{name}": m.seat(f"crew#{name}")
        for m, own in ((box, "abc"), (cloud, "de"))
        for name in own
    }
    until(lambda: set(crew) <= lead.seats().keys())
    cloud.down()
    wakeups = queue.SimpleQueue()

    def listen():
        with suppress(TielineError):
            for wakeup in lead.stream("Wait"):
                wakeups.put([entry["id"] for entry in wakeup["entries"]])

    def board_says(summary):
        until(lambda: lead.call("Pending")["summary"] == summary, summary)

    threading.Thread(target=listen, daemon=True).start()
    briefs = {name: lead.send("REQUEST", f"Profile module {name[-1]}.", to=[name])["id"] for name in crew}
    board_says("3 of 5 not yet read, 2 unsent")
    for name in list(crew)[:3]:
        assert briefs[name] in [entry["id"] for entry in crew[name].inbox() if entry["wakes"]]
        crew[name].call("Working", id=briefs[name], note=f"on {name[-1]}")
    board_says("3 of 5 working, 2 unsent")
    assert [each["note"] for each in lead.json("pending")["recipients"]] == [
        "on a",
        "on b",
        "on c",
        None,
        None,
    ]
    cloud.up()
    board_says("3 of 5 working, 2 not yet read")
    assert wakeups.empty()
    for done, name in enumerate(crew, 1):
        answer = crew[name].reply(briefs[name], f"Module {name[-1]} is fine.")
        assert wakeups.get(timeout=60) == [answer["id"]]
        assert len(lead.call("Pending")["asks"]) == 5 - done
        lead.inbox()
    assert wakeups.empty() and desk.call("Stats")["wakeups"] == 5


def test_a_call_and_7_kb_cross_a_relay_whole(lab):
    relay, desk, box = Relay(lab), lab.machine("desk"), lab.machine("box")
    desk.call("Adopt", code=relay.code)
    box.call("Join", code=desk.call("Invite", host="box")["code"])
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    until(lambda: lead.seats().get("api@box#dev", {}).get("liveness") == "live")
    dev.call("Busy", reason="rebasing")
    refused = lead.call("Ring", to="api", subject="schema", opening="Talk?")
    until(
        lambda: lead.call("Calls", id=refused["id"])["calls"][0]["reason"] == "the callee is busy: rebasing"
    )
    dev.call("Busy", off=True)
    assert dev.inbox()[0]["kind"] == "voicemail"
    lead.call("Ring", to="api", subject="schema", opening="Now?")
    until(dev.inbox), dev.call("Answer", text="working on it")
    line = "é\r\n\t✓ " * 800 + "END"
    dev.run("say", "-", "--tldr", "Long.", stdin=line)
    assert [entry["kind"] for entry in next(lead.stream("Wait", once=True))["entries"]] == ["line"]
    assert lead.inbox(limit=9)[0]["text"] == line
    lead.call("Hangup", text="Agreed.")
    until(lambda: dev.call("Calls")["calls"][0]["summary"] == "Agreed.")


def test_the_demo_tells_its_story_and_cleans_up(lab):
    desk = lab.machine(up=False)
    (scratch := desk.root / "tmp").mkdir()
    told = json.loads(desk.run("demo", "--json", env={"TMPDIR": str(scratch)}).stdout)
    assert told["while_off"] == "unsent" and [entry["evidence"] for entry in told["entries"]] == ["remote"]
    assert (told["task"]["outcome"], told["task"]["commits"]["files"]) == ("done", ["tax.py +1 -1"])
    assert list(scratch.iterdir()) == [] and not (desk.root / "state").exists()


def test_a_newcomer_never_up_with_its_inviter_finds_mail_and_seats_waiting_at_the_relay(lab):
    relay, laptop, box = Relay(lab), lab.machine("laptop"), lab.machine("box")
    laptop.call("Adopt", code=relay.code)
    lead, dev = laptop.seat("web#lead"), box.seat("api#dev")
    code = laptop.call("Invite", host="box")["code"]
    laptop.down()
    assert box.call("Join", code=code)["pending"]
    assert "still pending" in dev.words("Send", type="FACT", text="Too early.")
    box.down(), laptop.up()
    until(lambda: len(laptop.call("Sync", timeout=60)["peers"]) == 2)
    lead.send("FACT", "Welcome.")
    laptop.call("Sync"), laptop.down(), box.up()
    assert [entry["text"] for entry in until(dev.inbox)] == ["Welcome."]
    assert dev.send("QUESTION", "Which port?", to=["web@laptop"])["wakes"] == ["web@laptop#lead"]


def test_the_recovery_key_is_moved_to_a_new_file_and_never_over_one(lab):
    desk = lab.machine(listen=True)
    desk.call("Invite", host="box")
    (desk.cwd / "taken").write_text("mine")
    assert "exists" in desk.fails("recovery-key", "taken")
    desk.run("recovery-key", "key")
    assert "not on this machine" in desk.fails("recovery-key", "key")
    assert (desk.cwd / "key").read_text().startswith("recovery") and (
        desk.cwd / "taken"
    ).read_text() == "mine"
