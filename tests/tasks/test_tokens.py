"""What spares agents turns and tokens."""

import pytest

from tieline import Conflict, Invalid
from tieline.doors import text
from tieline.doors.text.entries import entry

BRIEF = (
    "Part {0}: move the handlers in src/part{0} to the new router, and keep their routes and status codes. "
    "Run the tests of that folder before you commit. Do not touch the shared models: another worker has "
    "them. Answer with the commit, and with anything that you had to leave out."
)


def test_with_ten_briefs_a_worker_reads_its_own_and_one_line_for_each_other(desk):
    lead, workers = desk.seat("web#lead"), [desk.seat(f"crew#w{n}") for n in range(10)]
    ids = [lead.send("REQUEST", BRIEF.format(n), worker.name)["id"] for n, worker in enumerate(workers)]
    whole = [entry(each, text.SHELL) for each in _views(workers[3], ids)]
    assert [each["for_others"] for each in workers[3].inbox()] == [False] + [True] * 9
    words = workers[3].words("Inbox")
    assert BRIEF.format(3) in words and words.count("\nNot for you: REQUEST ") == 9
    assert len(words) * 3 <= len("\n\n".join(whole))


def _views(agent, ids):
    for id in ids:
        agent.show(id)
        yield agent.last


def test_a_seat_in_several_rooms_writes_to_its_default_one(desk):
    lead = desk.seat("web#lead", rooms=("ops", "main"))
    lead.rooms("create", "art")
    assert lead.send("FACT", "One")["room"] == "ops"
    assert [room["name"] for room in lead.rooms("default", "art")["rooms"] if room["default"]] == ["art"]
    assert lead.send("FACT", "Two")["room"] == "art"
    lead.rooms("leave", "art")
    assert lead.send("FACT", "Three")["room"] == "main"


def test_history_takes_a_start_and_a_writer(bus, desk, box):
    lead, near, far = desk.seat("web#lead"), desk.seat("api#a"), box.seat("api#b")
    first = near.send("FACT", "Old")["id"]
    bus.advance(7_200), far.send("FACT", "Far"), bus.sync(), bus.advance(1), near.send("FACT", "Near")
    for n in range(70):
        lead.send("FACT", f"Noise {n}")

    def texts(**fields):
        return [each["text"] for each in lead.history(**fields)]

    assert texts(sender="api") == ["Old", "Far", "Near"] and texts(sender="api@box") == ["Far"]
    for since in (first, first[:6], "1h", "2027-01-15T09:00Z"):
        assert texts(sender="API#a", since=since) == ["Near"]


def test_agents_leaves_out_idle_shells(desk):
    lead, shell = desk.seat("web#lead"), desk.seat("api", key="")
    assert list(lead.agents()) == ["web#lead"] and shell.name in lead.agents(all=True)
    assert shell.name in shell.agents()
    shell.focus("the release")
    assert shell.name in lead.agents()


def test_a_running_session_takes_a_name_and_keeps_its_mail(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api")
    dev.rooms("create", "ops"), dev.focus("orders"), bus.sync()
    before = lead.send("FACT", "Use port 80.", dev.name)["id"]
    bus.sync()
    me = dev.ask("Name", name="Reviewer")
    assert (me["seat"], me["rooms"]) == ("api#reviewer", ["main", "ops"]) and me == dev.ask("Whoami")
    after = lead.send("QUESTION", "Which host?", dev.name)["id"]
    bus.sync()
    assert lead.agents()["api@box#reviewer"]["focus"] == "orders" and dev.woken() == [before, after]
    dev.reply(after, "db"), bus.sync()
    assert lead.pending()["asks"] == [] and [e["text"] for e in lead.inbox() if e["wakes"]] == ["db"]


def test_a_name_is_refused_to_a_shell_and_to_a_session_with_an_open_ask(desk):
    with pytest.raises(Invalid, match="TIELINE_SEAT=x"):
        desk.seat("api", key="").ask("Name", name="x")
    dev = desk.seat("api")
    dev.send("QUESTION", "Anyone?")
    with pytest.raises(Conflict, match="open ask"):
        dev.ask("Name", name="x")
