"""Who closes an ask, and how it ends."""

import asyncio

import pytest

from tests.support.bus import said
from tests.tasks.calling import call
from tieline import Conflict, Forbidden, Invalid, TimedOut
from tieline.rules.tasks import Halt, is_promise
from tieline.services.mesh.replication.intake import SetAside

GUEST = {"role": "guest", "rooms": frozenset({"main"})}


@pytest.fixture(params=["local", "remote"])
def crew(request, bus):
    """A lead and three workers."""
    lead = bus.nodes[0].seat("web#lead")
    workers = [bus.nodes[n % 3 if request.param == "remote" else 0].seat(f"crew#w{n}") for n in (1, 2, 3)]
    bus.sync()
    return lead, *workers


def state(agent, id):
    return agent.ask("Status", id=id)["state"]


def halt(agent, cause):
    agent.act(lambda core, seat: core.asks.workers.turn_died(seat, cause))


@pytest.mark.parametrize("outcome", ["done", "failed"])
def test_an_outcome_shows_in_the_answer_in_status_and_on_the_board_for_a_day(bus, crew, outcome):
    lead, dev, *_ = crew
    ask = lead.send("REQUEST", "Profile it.", "crew#w1")["id"]
    bus.sync()
    answer = dev.reply(ask, "See the notes.", outcome=outcome)["id"]
    bus.sync()
    assert lead.inbox()[0]["outcome"] == outcome and f"outcome {outcome}" in lead.words("Inbox")
    trace = lead.ask("Status", id=ask)
    assert (trace["state"], trace["outcome"], trace["recipients"][0]["answer"]) == (
        "answered",
        outcome,
        answer,
    )
    assert [(each["id"], each["outcome"]) for each in lead.pending()["finished"]] == [(ask, outcome)]
    assert f'{ask} [{outcome}] "Profile it.": see {answer}' in lead.words("Pending")
    bus.advance(90_000)
    assert lead.pending()["finished"] == []


def test_a_reply_with_no_outcome_is_never_shown_as_done(bus, crew):
    lead, dev, *_ = crew
    asks = [lead.send("REQUEST", f"Task {n}", "crew#w1")["id"] for n in range(2)]
    bus.sync()
    dev.reply(asks[0], "Here is what I found."), dev.reply(asks[1], "FAILED: the build is broken.")
    bus.sync()
    assert [lead.ask("Status", id=ask)["outcome"] for ask in asks] == [None, "failed"]
    for wrong in (
        {"id": asks[0], "outcome": "finished"},
        {"id": lead.send("FACT", "Hi")["id"], "outcome": "done"},
    ):
        with pytest.raises(Invalid, match="outcome"):
            lead.reply(text="So.", **wrong)


def test_a_blocked_task_wakes_its_lead_and_stays_open(bus, crew):
    lead, dev, *_ = crew
    ask = lead.send("REQUEST", "Deploy it.", "crew#w1")["id"]
    bus.sync()
    blocked = dev.reply(ask, "I have no key.", outcome="blocked")["id"]
    bus.sync()
    assert lead.woken() == [blocked] and lead.pending()["summary"] == "1 of 1 blocked"
    bus.advance(1), dev.working(ask, "got one"), bus.sync()
    assert lead.pending()["summary"] == "1 of 1 working"
    dev.reply(ask, "Deployed.", outcome="done"), bus.sync()
    assert lead.ask("Status", id=ask)["outcome"] == "done"


def test_a_bare_promise_counts_as_working_and_wakes_nobody(bus, crew):
    lead, dev, *_ = crew
    ask = lead.send("REQUEST", "Profile it.", "crew#w1")["id"]
    bus.sync()
    for words in ("Will do!", "need another hour"):
        assert said(dev.reply(ask, words), "counts as `working`")
        bus.sync()
    (recipient,) = lead.status(ask).values()
    assert (recipient["state"], recipient["note"], lead.woken()) == ("working", "need another hour", [])
    assert [owed["id"] for owed in dev.pending()["owed"]] == [ask]
    with pytest.raises(TimedOut):
        asyncio.run(call(lead, "AwaitAnswer", id=ask, timeout=0.01))


def test_only_words_that_say_nothing_else_are_a_promise():
    assert all(map(is_promise, ["ok", "On it.", "Sure, I'll take a look", "I need 20 more minutes", "👍"]))
    assert not any(
        map(is_promise, ["done", "yes", "No", "will do?", "ok, merged", "I need the key", "now", ""])
    )


def test_a_bystanders_reply_and_the_askers_own_are_comments(bus, crew):
    lead, dev, other, _ = crew
    ask = lead.send("REQUEST", "Profile it.", "crew#w1")["id"]
    bus.sync()
    assert said(other.reply(ask, "Mind the cache."), "is a comment")
    lead.reply(ask, "And the index too.")
    with pytest.raises(Forbidden, match="to finish"):
        other.reply(ask, "Did it.", outcome="done")
    with pytest.raises(Forbidden, match="not sent to you"):
        other.working(ask)
    bus.sync()
    assert [state(each, ask) for each in crew] == ["open"] * 4 and len(lead.status(ask)) == 1
    answer = dev.reply(ask, "It is the join.")["id"]
    bus.sync()
    assert asyncio.run(call(lead, "AwaitAnswer", id=ask)).id == answer


def test_a_request_to_three_named_seats_is_open_for_each(bus, crew):
    lead, *workers = crew
    ask = lead.send("REQUEST", "Rebase.", ["crew#w1", "crew#w2", "crew#w3"])["id"]
    bus.sync()
    workers[0].reply(ask, "Rebased.", outcome="done"), bus.sync()
    workers[1].working(ask), bus.sync()
    assert [len(each.pending()["owed"]) for each in workers] == [0, 1, 1]
    assert lead.pending()["summary"] == "1 of 3 done, 1 working, 1 not yet read"
    workers[1].reply(ask, "Conflicts.", outcome="failed"), workers[2].reply(ask, "Rebased.", outcome="done")
    bus.sync()
    assert [state(each, ask) for each in crew] == ["answered"] * 4
    assert lead.ask("Status", id=ask)["outcome"] == "failed"


@pytest.mark.parametrize("to", [(), "crew"])
def test_a_broadcast_or_an_ask_to_a_project_needs_one_answer(bus, crew, to):
    lead, dev, *_ = crew
    ask = lead.send("QUESTION", "Which port?", to)["id"]
    bus.sync(), dev.reply(ask, "8080"), bus.sync()
    assert [state(each, ask) for each in crew] == ["answered"] * 4


def test_the_heir_of_a_gone_seat_can_answer_its_ask(bus, desk, box):
    lead, first = desk.seat("web#lead"), box.seat("api")
    bus.sync()
    ask = lead.send("REQUEST", "Profile it.", first.name)["id"]
    bus.sync(), first.end()
    box.seat("api").reply(ask, "It is the join.", outcome="done"), bus.sync()
    assert lead.ask("Status", id=ask)["outcome"] == "done"


def test_a_guest_cannot_answer_for_the_person(bus, desk, box):
    box.terms = GUEST
    dev = desk.seat("api#dev")
    ask = dev.send("QUESTION", "May I force-push?", "operator")["id"]
    bus.sync(), box.operator().reply(ask, "Yes"), bus.sync()
    assert [owed["id"] for owed in desk.operator().pending()["owed"]] == [ask]
    with pytest.raises(TimedOut):
        asyncio.run(call(dev, "AwaitAnswer", id=ask, timeout=0.01))


def test_a_guests_answer_to_an_ask_in_a_room_it_does_not_share_is_set_aside(bus, desk, box):
    box.terms = GUEST
    dev, guest = desk.seat("api#dev"), box.seat("ext#dev")
    dev.rooms("create", "inner")
    ask = dev.send("QUESTION", "Ship it?", room="inner")["id"]
    bus.sync(), guest.send("ANSWER", "Yes")
    ((seq, event),) = box.unsent(desk)
    event.entry.re = ask
    with pytest.raises(SetAside, match="outside the guest's rooms"):
        desk.receive(box, [(seq, event)])
    assert state(dev, ask) == "open"


@pytest.mark.parametrize(("cause", "words"), [(Halt.LIMIT, "usage limit"), (Halt.ERROR, "to an error")])
def test_the_lead_is_told_once_and_at_once_when_a_workers_turn_dies(bus, crew, cause, words):
    lead, dev, *_ = crew
    ask = lead.send("REQUEST", "Profile it.", "crew#w1")["id"]
    bus.sync(), dev.inbox(), halt(dev, cause), halt(dev, cause), bus.sync()
    assert len(lead.woken()) == 1
    (notice,) = lead.texts()
    assert words in notice and f"tieline reassign {ask}" in notice
    assert lead.pending()["summary"] == "1 of 1 stalled"
    with pytest.raises(Conflict, match=words):
        asyncio.run(call(lead, "AwaitAnswer", id=ask))
    dev.working(ask), bus.sync()
    assert lead.pending()["summary"] == "1 of 1 working"


def test_the_lead_is_told_when_one_of_several_workers_ends(bus, crew):
    lead, one, other, _ = crew
    ask = lead.send("REQUEST", "Rebase.", ["crew#w1", "crew#w2", "crew#w3"])["id"]
    bus.sync(), one.reply(ask, "Rebased."), bus.sync(), lead.inbox()
    one.end(), bus.sync()
    assert lead.woken() == []
    other.end(), bus.sync()
    assert len(lead.woken()) == 1 and "is gone" in lead.texts()[0]
