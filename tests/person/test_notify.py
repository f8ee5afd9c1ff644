"""Notifications, from real nodes to a real ntfy server."""

import json
import sys

from tests.person.ntfy import TOPIC, Ntfy
from tests.support.machines import until


def test_a_waiting_ask_is_told_once_an_answered_one_never_and_a_burst_as_one(lab):
    ntfy, box = Ntfy(lab).start(), lab.machine("box", notify_after="6s", send_budget=0)
    assert TOPIC not in box.run("notify", "add", "-", stdin=ntfy.url).stdout
    dev = box.seat("api#dev")
    box.operator().reply(dev.send("QUESTION", "Quick one?", to=["operator"])["id"], "Yes, go on.")
    waiting = dev.send("QUESTION", "May I drop the table?", to=["operator"])
    (told,) = until(ntfy.messages, "a notification")
    assert told["title"] == "tieline on box: 1 ask" and "api#dev" in told["message"]
    assert told["click"].endswith(f"/#entry={waiting['id']}") and "drop the table" not in json.dumps(told)

    box.down()
    box.up()
    for number in range(50):
        dev.send("QUESTION", f"And number {number}?", to=["operator"])
    until(lambda: len(ntfy.messages()) > 1, "the burst")
    assert ntfy.titles() == ["tieline on box: 1 ask", "tieline on box: 50 asks"]
    assert TOPIC not in box.log() + box.run("log").stdout + box.run("notify").stdout


def test_a_service_that_was_down_gets_it_later_and_doctor_shows_the_failure(lab):
    ntfy, box = Ntfy(lab), lab.machine("box", notify_after="1s")
    box.run("notify", "add", ntfy.url, "--text")
    box.seat("api#dev").send("QUESTION", "May I drop the table?", to=["operator"])

    def findings():
        return [found["text"] for found in box.call("Doctor")["findings"] if found["check"] == "notify"]

    (failure,) = until(findings, "the failure")
    assert "could not be reached" in failure and TOPIC not in failure + box.fails("notify", "test")
    (told,) = until(ntfy.start().messages, "the retry")
    assert "May I drop the table?" in told["message"]
    until(lambda: not findings(), "doctor to clear")


def test_of_two_machines_one_tells_and_the_box_tells_of_a_task_while_the_laptop_is_off(lab):
    ntfy, (desk, box) = Ntfy(lab).start(), lab.mesh("desk", "box", notify_after="12s")
    dev = box.seat("api#dev")
    for machine in (desk, box):
        machine.run("notify", "add", ntfy.url)
    dev.send("QUESTION", "Which way?", to=["operator"])
    until(ntfy.messages, "the ask")
    # The laptop's own item comes due after its turn for the box's has passed.
    desk.seat("web#lead").send("QUESTION", "And here?", to=["operator"])
    until(lambda: len(ntfy.messages()) > 1, "the laptop's ask")
    assert ntfy.titles() == ["tieline on box: 1 ask", "tieline on desk: 1 ask"]

    task = desk.operator().send("REQUEST", "Mend the rounding.", to=["api@box#dev"])
    until(lambda: dev.inbox(), "the task")
    desk.down()
    dev.reply(task["id"], "It cannot be done.", outcome="failed")
    until(lambda: len(ntfy.messages()) > 2, "the task's end")
    assert ntfy.titles()[2:] == ["tieline on box: 1 silent machine, 1 failed task"]


def test_a_program_is_given_the_title_and_body_and_only_the_person_changes_the_list(lab):
    box, file = lab.machine("box"), lab.root / "banner"
    program = [sys.executable, "-c", f"import sys; open({str(file)!r}, 'w').write(sys.argv[1])"]
    assert "person" in box.seat("api#dev").fails("notify", "add", "--", *program)
    assert "not one address" in box.fails("notify", "add", "nonsense://x")
    box.run("notify", "add", "--", *program)
    box.run("notify", "test")
    assert file.read_text() == "tieline on box: 1 test"
    assert box.json("notify", "remove", "1")["targets"] == []


def test_a_program_that_ends_at_once_has_not_failed(lab):
    box = lab.machine("box")
    box.run("notify", "add", "--", "true")
    for _ in range(40):
        assert box.call("Notify", action="test")["targets"][0]["fault"] is None


def test_a_node_that_is_stopped_while_it_tells_does_not_tell_again(lab):
    box, file = lab.machine("box", notify_after="1s"), lab.root / "banners"
    file.touch()
    lingering = f'echo "$0" >> {file}; until grep -q stopping {box.home.log}; do sleep 0.1; done; sleep 0.2'
    box.run("notify", "add", "--", "sh", "-c", lingering)
    dev = box.seat("api#dev")
    dev.send("QUESTION", "May I drop the table?", to=["operator"])
    until(file.read_text, "the first")
    box.down()
    box.up()
    dev.send("QUESTION", "And the index?", to=["operator"])
    until(lambda: file.read_text().count("\n") > 1, "the second")
    assert file.read_text().splitlines() == ["tieline on box: 1 ask"] * 2
