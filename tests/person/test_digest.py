"""The morning's report."""

import asyncio

from tests.support.bus import Bus
from tieline.daemon import assembly
from tieline.doors import methods, text
from tieline_proto.node_pb2 import DigestRequest


def digest(node, **asked):
    result = asyncio.run(assembly.digest(node.core).since(DigestRequest(**asked)))
    return result, methods.render("Digest", result, text.SHELL)


def night(**settings):
    bus = Bus("desk", "box", "cloud", send_budget=0, loop_limit=0, **settings)
    bus.nodes[0].terms = {"role": "admin"}
    person, dev = bus.nodes[0].operator(), bus.nodes[1].seat("api#dev")
    bus.nodes[2].seat("docs#dev")
    bus.sync()
    return bus, person, dev


def test_it_says_what_waits_what_ended_what_is_stuck_and_what_is_not_known():
    bus, person, dev = night()
    desk, box, cloud = bus.nodes
    cloud.online = False
    briefs = {
        word: person.send("REQUEST", f"Task {word}.", "api@box#dev", room="main")["id"] for word in "ABCD"
    }
    person.send("REQUEST", "Task E.", "docs@cloud#dev")
    bus.sync()
    done = dev.reply(briefs["A"], "Rounded.", outcome="done")
    dev.reply(briefs["B"], "The tests fail.", outcome="failed")
    dev.reply(briefs["C"], "I lack the key.", outcome="blocked")
    box.seat("web#other").reply(briefs["D"], "Only a comment.")
    dev.send("QUESTION", "May I?", "operator")
    bus.advance(600)
    bus.sync()
    result, words = digest(desk)
    assert [(line.id, line.text) for line in result.finished.lines] == [(done["id"], "Task A.")]
    assert [(line.text, line.why) for line in result.failed.lines] == [("Task B.", "The tests fail.")]
    assert [(line.text, line.why) for line in result.stuck.lines] == [("Task C.", "blocked: I lack the key.")]
    assert [line.text for line in result.undelivered.lines] == ["Task E."] and result.open == 3
    assert result.waiting.lines[0].text == "May I?" and "cloud was last heard 10 min ago" in words

    again, _ = digest(desk)
    assert (again.entries, again.finished.count, again.stuck.count) == (0, 0, 1)
    assert digest(desk, since=3_600)[0].finished.count == 1


def test_ten_thousand_entries_fit_one_screen_and_the_counts_agree_with_history_and_pending():
    bus = Bus(send_budget=0, loop_limit=0)
    (desk,) = bus.nodes
    person, dev = desk.operator(), desk.seat("api#dev")
    for number in range(130):
        dev.send("QUESTION", f"Question {number}? " * 30, "operator", direct=True)
        brief = person.send("REQUEST", f"Task {number}. " * 30, "api#dev")
        dev.reply(brief["id"], "Words. " * 50, outcome=("done", "failed", "blocked")[number % 3])
    with desk.store.transaction():
        while desk.ctx.tables.entries.count_between(0, 2**62) < 10_000:
            for _ in range(10):
                desk.core.asks.filing.tell("api#dev", "A notice.")
    result, words = digest(desk)
    assert len(words.splitlines()) <= 24 and max(map(len, words.splitlines())) <= 100
    assert result.entries == len(person.history(limit=20_000)) >= 10_000
    assert (result.finished.count, result.failed.count, result.stuck.count) == (44, 43, 43)
    board = person.pending()
    assert (result.waiting.count, result.open) == (board["owed_total"], board["asks_total"]) == (130, 43)


def test_a_bare_tieline_gives_the_state_and_the_next_step(lab):
    desk = lab.machine(up=False)
    assert "`tieline install`" in desk.run().stdout and not desk.pid
    desk.up()
    dev = desk.seat("api#dev")
    dev.send("QUESTION", "A private matter?", to=["operator"], direct=True)
    shown = desk.run().stdout
    assert "Waiting on you: 1." in shown and "pending --operator" in shown and len(shown.splitlines()) == 4
    assert dev.run().stdout.startswith("api#dev\n") and "person" in dev.fails("digest")
    assert "A private matter?" in desk.run("digest").stdout
