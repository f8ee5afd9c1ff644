"""Triage in real nodes, through the command."""

import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.machines import until


def wake_up(seat):
    return [entry["id"] for entry in next(seat.stream("Wait", once=True, timeout=100))["entries"]]


def test_a_program_is_tried_first_puts_seats_last_and_wakes_everyone_on_a_fault(lab):
    desk = lab.machine()
    (judge := desk.cwd / "judge.py").write_text(
        "import json, sys\nasked = json.load(sys.stdin)\nassert 'crash' not in asked['text']\n"
        "print(json.dumps({'rule_out': [seat for seat, focus in asked['seats'].items() if 'CSS' in focus]}))"
    )
    assert "nothing has changed" in desk.fails("triage", "command", "--", "false")
    assert desk.json("triage")["triage"] == "off"
    desk.run("triage", "command", "--timeout", "60s", "--", sys.executable, judge)
    lead, db, css, unfocused = (desk.seat(name) for name in ("web#lead", "db#a", "web#css", "docs#c"))
    db.call("Focus", text="indexes"), css.call("Focus", text="CSS")
    for question, woken in (("Which index?", [db, unfocused]), ("Did it crash?", [db, css, unfocused])):
        sent = lead.send("QUESTION", question)
        assert [wake_up(seat) for seat in woken] == [[sent["id"]]] * len(woken)
        db.call("Working", id=sent["id"])
        until(lambda: desk.json("stats")["saved"].get("triage") == 1)
        assert [seat for seat in (db, css, unfocused) if seat.inbox()[0]["wakes"]] == woken
    assert "status 1" in desk.json("triage")["fault"]


def test_waves_cross_machines_and_outlast_a_kill(lab):
    desk, box = lab.mesh("desk", "box")
    for machine in desk, box:
        machine.run("triage", "local")
    lead, ops, login = desk.seat("web#lead"), desk.seat("app#ops"), box.seat("app#login")
    ops.call("Focus", text="nightly backups"), login.call("Focus", text="password reset")
    with ThreadPoolExecutor() as threads:
        first = threads.submit(wake_up, login)
        until(lambda: lead.seats().get("app@box#login", {}).get("wakeable"))
        ask = lead.send("QUESTION", "Why does the password reset link give a 404?")["id"]
        assert first.result() == [ask]
    until(lambda: "Wave 2. In its inbox, unread. Triage wakes it if" in lead.run("status", ask).stdout)
    desk.kill()
    with open(desk.home.config, "a") as config:
        config.write('triage_wait = "1s"\n')
    desk.up()
    assert wake_up(ops) == [ask]
