"""`--any`, handing a task on, and waiting for several."""

import asyncio

import pytest

from tests.support.bus import said
from tests.tasks.calling import call
from tieline import Forbidden, Invalid, TimedOut
from tieline.rules.tasks import Halt


@pytest.fixture
def lead(desk):
    return desk.seat("web#lead")


def settle(bus):
    bus.sync(), bus.advance(2), bus.sync()


def brief(lead, text="Brief", to="crew", **fields):
    return lead.send("REQUEST", text, to, any=True, **fields)


def owed(agent):
    return [entry["id"] for entry in agent.pending()["owed"]]


def gather(lead, **fields):
    return asyncio.run(call(lead, "Gather", **fields))


def test_tasks_wait_in_order_for_the_first_free_agent_on_any_machine(bus, desk, box, cloud, lead):
    near, far, off = desk.seat("crew#a"), box.seat("crew#b"), cloud.seat("crew#c")
    bus.sync()
    cloud.online = False
    sent = [brief(lead, f"Brief {n}") for n in range(5)]
    ids = [each["id"] for each in sent]
    assert [each["waits_for_agent"] for each in sent] == [False, False, True, True, True]
    assert said(sent[2], "No agent is free") and sent[2]["wakes"] == []
    settle(bus)
    assert lead.pending()["summary"] == "3 of 5 queued, 2 not yet read"
    assert [owed(near), owed(far)] == [ids[:1], ids[1:2]] and lead.agents()["crew@box#b"]["task"] == ids[1]
    far.reply(ids[1], "Fine.", outcome="done"), settle(bus)
    assert owed(far) == [ids[2]]
    cloud.online = True
    settle(bus)
    assert owed(off) == [ids[3]] and off.woken() == [ids[3]]
    near.reply(ids[0], "No luck.", outcome="failed")
    assert owed(near) == [ids[4]]


def test_the_queue_never_picks_a_shell_and_finds_an_agent_that_starts_later_elsewhere(bus, desk, box, lead):
    shell = desk.seat("crew", key="")
    task = brief(lead)["id"]
    settle(bus)
    assert shell.inbox() == [] and lead.agents(idle=True) == {}
    with pytest.raises(Invalid, match="never a shell"):
        brief(lead, to="crew#shell")
    worker = box.seat("crew")
    settle(bus)
    assert worker.woken() == [task]


def test_a_queued_task_can_be_withdrawn_or_expire_and_holds_up_no_other_mail(bus, desk, lead):
    worker = desk.seat("crew#a")
    worker.busy()
    withdrawn, _, kept = brief(lead, "One"), brief(lead, "Two", expires=5), brief(lead, "Three")
    assert not lead.send("QUESTION", "Still there?", "crew#a")["parked"]
    lead.withdraw(withdrawn["id"]), bus.advance(10), worker.inbox(), worker.busy(off=True), settle(bus)
    assert worker.woken() == [kept["id"]]


def test_a_worker_that_hit_its_limit_gets_no_task_for_a_while(bus, desk, box, lead):
    worker = box.seat("crew#a")
    bus.sync()
    first = brief(lead, "One")["id"]
    bus.sync(), worker.inbox()
    worker.act(lambda core, seat: core.asks.workers.turn_died(seat, Halt.LIMIT))
    bus.sync(), lead.withdraw(first)
    second = brief(lead, "Two")["id"]
    settle(bus)
    assert owed(worker) == []
    bus.advance(1_800), settle(bus)
    assert owed(worker) == [second]


def test_an_ask_to_a_project_waits_for_its_next_agent_and_not_for_a_shell(bus, desk, box, lead):
    shell = box.seat("api", key="")
    bus.sync()
    sent = lead.send("QUESTION", "Which port?", "api")
    bus.sync()
    assert said(sent, "No agent of api@box is live") and shell.texts() == ["Which port?"]
    assert box.seat("api").woken() == [sent["id"]]


def test_an_ask_that_a_shell_has_answered_waits_for_nobody(bus, desk, lead):
    shell = desk.seat("api", key="")
    ask = lead.send("QUESTION", "Which port?", "api")["id"]
    shell.reply(ask, "8080")
    assert lead.states(ask) == {"api#shell": "answered"} and desk.seat("api").inbox() == []


@pytest.mark.parametrize("direct", [False, True])
def test_a_task_is_handed_on_with_its_files_and_thread(bus, box, cloud, lead, tmp_path, direct):
    first = box.seat("crew#a")
    (file := tmp_path / "plan.txt").write_text("The plan")
    bus.sync()
    old = brief(lead, "Fix the tax.", attach=[str(file)], direct=direct)["id"]
    bus.sync(), first.inbox(), first.reply(old, "The rate table is missing.", outcome="failed")
    bus.sync()
    new = lead.ask("Send", reassign=old, text="Try the 2024 table.")
    assert new["waits_for_agent"]
    second = cloud.seat("crew#b")
    settle(bus)
    (got,) = [entry for entry in second.inbox() if entry["wakes"]]
    assert (got["id"], got["thread"], got["attachments"][0]["arrived"]) == (new["id"], old, 8)
    assert got["text"].startswith(f"Fix the tax.\n\nHanded on from {old}. Try the 2024 table.")
    assert "from crew@box#a, failed:\n> The rate table is missing." in got["text"]
    assert owed(first) == [] and lead.show(old)["replaced_by"] == new["id"]
    with pytest.raises(Forbidden, match="Only its writer"):
        second.ask("Send", reassign=new["id"])


def test_a_lead_that_waits_for_all_is_woken_once_by_the_last_answer(bus, desk, box, lead):
    workers = [desk.seat("crew#a"), box.seat("crew#b")]
    bus.sync()
    tasks = [brief(lead, f"Brief {n}")["id"] for n in range(3)]
    assert gather(lead, later=True).open == 3
    answers = []
    for worker, outcome in zip([*workers, workers[0]], ("failed", "done", "done"), strict=True):
        settle(bus)
        assert lead.woken() == []
        answers.append(worker.reply(owed(worker)[0], "So.", outcome=outcome)["id"])
    settle(bus)
    assert lead.woken() == answers
    result = gather(lead)
    assert result.summary == "2 of 3 done, 1 failed" and [ask.id for ask in result.asks] == tasks
    assert [answer.id for answer in result.answers] == answers and lead.inbox() == []


def test_waiting_for_all_ends_early_for_a_task_that_needs_its_lead_and_follows_it_on(bus, desk, lead):
    one, other, spare = desk.seat("crew#a"), desk.seat("crew#b"), desk.seat("crew#c")
    tasks = [brief(lead, f"Brief {n}")["id"] for n in range(2)]
    with pytest.raises(TimedOut, match="2 of 2 not yet read"):
        gather(lead, ids=tasks, timeout=0.01)
    one.end()
    result = gather(lead, ids=tasks)
    assert result.open == 2 and "is gone" in result.answers[0].text
    new = lead.ask("Send", reassign=tasks[0])["id"]
    other.reply(tasks[1], "So.", outcome="done")
    assert lead.woken() == []
    spare.reply(new, "So.", outcome="done")
    assert len(lead.woken()) == 2 and gather(lead, ids=tasks).summary == "2 of 2 done"


def test_an_ask_that_nobody_answers_does_not_hold_back_the_other_answers_for_ever(bus, desk, lead):
    worker = desk.seat("crew#a")
    lead.send("QUESTION", "Anyone?")
    task = brief(lead)["id"]
    gather(lead, later=True)
    bus.advance(1_000), worker.working(task), bus.advance(1_000)
    assert lead.woken() and "no sign of life" in lead.texts()[0]
    answer = worker.reply(task, "So.", outcome="done")["id"]
    assert lead.woken() == [answer]
