"""An erasure reaches what a task left beside its entry."""

import os

import pytest


@pytest.mark.parametrize(
    ("words", "outcome"), [("The key zebraquartz is refused.", "blocked"), ("On it", "")]
)
def test_an_erased_answer_leaves_no_note_on_its_ask(bus, desk, box, words, outcome):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    ask = lead.send("REQUEST", "Deploy it.", "api@box#dev")["id"]
    bus.sync()
    answer = dev.reply(ask, words, outcome=outcome)["id"]
    bus.sync()
    assert all(words in str(seat.status(ask)) for seat in (lead, dev))
    dev.withdraw(answer, erase=True)
    bus.sync()
    assert not any(words in str(seat.status(ask)) for seat in (lead, dev))


def test_erasing_a_queued_task_reaches_every_machine_that_got_its_files(bus, desk, box, cloud, tmp_path):
    lead, devs = desk.seat("web#lead"), [node.seat("api#dev", pid=os.getpid()) for node in (box, cloud)]
    for dev in devs:
        dev.busy("A release")
    bus.sync()
    (file := tmp_path / "key").write_text("zebraquartz")
    to = ["api@box#dev", "api@cloud#dev"]
    task = lead.send("REQUEST", "Deploy it.", to, any=True, direct=True, attach=[str(file)])["id"]
    devs[0].busy(off=True)
    bus.sync(), bus.advance(1), bus.sync()

    def has_file(node):
        return bool(node.store.column("SELECT seq FROM journal WHERE instr(body, ?)", b"zebraquartz"))

    assert list(lead.status(task)) == ["api@box#dev"] and has_file(cloud)
    lead.withdraw(task, erase=True)
    assert lead.ask("Status", id=task)["erasure"]["unconfirmed"] == ["box", "cloud"]
    bus.sync()
    assert not any(map(has_file, bus.nodes))
    assert sorted(lead.ask("Status", id=task)["erasure"]["confirmed"]) == ["box", "cloud", "desk"]
