import os

import pytest

from tests.oncall.world import World
from tests.support.bus import said
from tieline import limits
from tieline.errors import Conflict, Forbidden


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_a_project_on_call_is_listed_and_addressed_before_any_agent_has_run(world):
    row = world.lead.agents()["api@box"]
    assert (row["on_call"], row["harness"], row["wakeable"]) == (True, "claude", True)
    assert "on call" in world.lead.words("Agents")
    sent = world.lead.send("REQUEST", "Fix it.", "api")
    assert sent["to"] == sent["wakes"] == ["api@box"] and said(sent, "on call")


def test_a_request_never_lands_in_the_owners_session_not_even_one_that_starts_later(world):
    owner = world.box.seat("api", pid=os.getpid())
    asks = [world.send() for _ in range(3)]
    world.settle(limits.DORMANT + 1)
    world.box.look_at_seats()
    for session in (owner, world.box.seat("api")):
        assert not session.pending()["owed"] and not session.woken()
    assert len({world.seen(ask)["seat"] for ask in asks}) == 3


def test_a_question_goes_to_a_live_agent_unless_it_insists_on_a_new_one(world):
    owner = world.box.seat("api", pid=os.getpid())
    plain, new = world.send("QUESTION"), world.send("QUESTION", new=True)
    assert owner.woken() == [plain] and len(world.runners) == 1 and world.runner(new)


def test_the_end_of_a_long_queue_says_why_it_waits_and_follows_a_withdrawal_at_once(world):
    world.desk.configure(send_budget=0)
    *asks, last = (world.send() for _ in range(9))
    assert all("at most 2" in world.seen(ask)["explanation"] for ask in asks[2:])
    world.lead.withdraw(last)
    world.settle()
    assert len(world.box.ctx.tables.runs.unfinished()) == len(asks)
    world.runner(asks[0]).report("limit")
    world.settle()
    assert all("usage limit" in world.seen(ask)["explanation"] for ask in asks[2:])


def test_an_idle_agent_takes_the_same_machines_next_question(world):
    world.runner(first := world.send("QUESTION")).finish()
    assert world.runner(world.send("QUESTION")) is world.runner(first)


def test_a_questions_agent_may_not_fetch_into_the_owners_repository(world):
    def fetch(type):
        world.runner(world.send(type)).agent.act(
            lambda core, seat: core.sending.holding.check_may_fetch(seat)
        )

    fetch("REQUEST")
    with pytest.raises(Forbidden):
        fetch("QUESTION")


def test_a_fact_or_a_broadcast_starts_no_agent_and_gives_none_a_turn(world):
    world.send("FACT"), world.send("REQUEST", to=())
    assert not world.runners
    world.runner(ask := world.send()).finish()
    world.send("QUESTION", to=())
    assert world.seen(ask)["run"]["state"] == "idle"


def test_the_persons_own_request_which_has_no_room_starts_one_too(world):
    person = world.desk.operator()
    world.runner(ask := world.send(sender=person)).finish()
    assert world.seen(ask, person)["state"] == "answered"


def test_a_machine_without_the_power_starts_none_and_is_told_why(world):
    stranger = world.other.seat("web#stranger")
    assert said(stranger.send("REQUEST", "Mine", "api@box"), "may not start")
    world.runner(first := world.send()).finish()
    for fields in ({}, {"re": first}, {"to": world.seen(first)["seat"]}):
        seen = world.seen(world.send(sender=stranger, **fields), stranger)
        assert seen["state"] == "undeliverable" and "`start`" in seen["explanation"]
    world.send("FACT", stranger, world.seen(first)["seat"])
    assert len(world.runners) == 1 and world.seen(first)["run"]["state"] == "idle"


def test_past_max_asks_queue_in_order_and_do_not_stall(world):
    asks = [world.send() for _ in range(4)]
    assert world.states(*asks) == ["working", "working", "queued", "queued"]
    assert world.lead.pending()["summary"] == "2 of 4 working, 2 queued"
    world.settle(world.desk.ctx.settings.silence_timeout + 1)
    assert not world.lead.woken()
    world.runner(asks[1]).finish()
    assert world.states(*asks) == ["working", "answered", "working", "queued"]
    assert world.seen(asks[1])["run"]["state"] == "ended", "an idle agent makes room"


def test_past_a_daily_cap_an_ask_waits_says_so_and_goes_on_by_itself(tmp_path):
    for terms, word in [({"daily_starts": 1}, "starts"), ({"daily_cost": 1.5}, "cost")]:
        world = World(tmp_path, **terms)
        world.runner(first := world.send()).finish(usage={"cost": 2, "currency": "USD"})
        assert world.seen(first)["run"]["usage"] == {"tokens": None, "cost": 2, "currency": "USD"}
        second = world.send()
        assert world.states(second) == ["queued"] and f"day's {word}" in world.seen(second)["explanation"]
        world.settle(limits.DAY + 1)
        assert world.states(second) == ["working"]


def test_a_usage_limit_pauses_the_project_and_is_no_failure(world):
    first = world.send()
    for _ in range(3):
        world.runner(first).report("limit", wait=100)
        second = world.send(expires=50)
        assert world.states(first, second) == ["waiting", "queued"]
        assert "usage limit" in world.seen(first)["explanation"]
        world.settle(101)
        assert world.states(first) == ["working"] and world.runner(second) is None, "it has expired"


def test_an_answer_to_a_task_is_held_until_the_turn_has_ended(world):
    runner = world.runner(ask := world.send())
    assert runner.agent.reply(ask, "Fixed.", outcome="done")["parked"]
    world.settle()
    assert world.states(ask) == ["working"]
    runner.finish()
    assert (world.answer(ask)["text"], world.answer(ask)["outcome"]) == ("Fixed.", "done")


def test_an_agent_that_waits_for_an_answer_is_stopped_when_idle_and_resumed_by_it(world):
    runner = world.runner(ask := world.send())
    question = runner.agent.send("QUESTION", "Which rate?", "web@desk#lead")["id"]
    runner.finish()
    world.settle(limits.RUN_IDLE + 1)
    assert world.states(ask) == ["waiting"] and world.seen(ask)["run"]["state"] == "ended"
    world.lead.reply(question, "19%")
    world.settle()
    assert world.runner(ask) is not runner and world.runner(ask).orders["session"] == "the conversation"


def test_a_follow_up_goes_to_the_same_run_but_a_request_after_a_question_gets_a_worktree(world):
    world.runner(task := world.send()).finish()
    world.settle(limits.RUN_IDLE + 1)
    assert world.seen(world.send(re=world.answer(task)["id"]))["seat"] == world.seen(task)["seat"]
    world.runner(question := world.send("QUESTION")).finish()
    assert world.runner(world.send(re=question)).orders["type"] == "REQUEST"


@pytest.mark.parametrize("how", ["withdrawn", "replaced", "revoked"])
def test_an_ask_that_is_called_off_ends_its_agent(world, how):
    runner = world.runner(ask := world.send())
    if how == "withdrawn":
        world.lead.withdraw(ask)
    elif how == "replaced":
        world.lead.send("FACT", "Never mind.", replaces=ask)
    else:
        world.desk.terms = {"standing": "revoked"}
    world.settle()
    assert world.box.ctx.tables.runs.get(runner.key).state == "ended"


def test_a_failure_is_tried_once_more_and_the_old_runner_is_turned_away(world):
    first = world.runner(ask := world.send())
    first.die()
    with pytest.raises(Conflict):
        first.report("look")
    assert world.states(ask) == ["working"]
    world.runner(ask).die()
    assert world.answer(ask)["outcome"] == "failed" and "Its runner died" in world.answer(ask)["text"]


def test_a_repeated_report_counts_once(world):
    runner = world.runner(ask := world.send())
    runner.report("failed", text="It crashed.")
    world.settle()
    runner.report("failed", text="It crashed.", number=runner.number)
    world.settle()
    assert world.states(ask) == ["working"]


def test_the_time_limit_counts_only_work(tmp_path):
    world = World(tmp_path, max=1, time_limit=100)
    first, second = world.send(), world.send()
    world.settle(101)
    assert "time limit of 100 s" in world.answer(first)["text"] and world.states(second) == ["working"]


def test_a_stopped_run_stays_stopped_whatever_mail_it_has(world):
    asks = [world.send() for _ in range(3)]
    world.send("FACT", to=world.seen(asks[0])["seat"])
    world.box.do(world.box.core.on_call.projects.control.stop, "", "")
    world.settle(), world.settle(limits.DAY)
    assert [world.answer(ask)["outcome"] for ask in asks] == ["failed"] * 3
    assert len(world.runners) == 2 and not world.box.ctx.tables.runs.unfinished()


def test_agents_that_start_agents_stop_at_a_depth_of_three(tmp_path):
    world = World(tmp_path, max=9)
    ask = world.send()
    for _ in range(3):
        ask = world.send(sender=(asker := world.runner(ask).agent), to="api")
    assert len(world.runners) == 3 and "depth of 3" in world.seen(ask, asker)["explanation"]


def test_an_agent_cannot_start_what_the_machine_behind_it_may_not(world):
    world.add("vault", hosts=["other"])
    agent = world.runner(world.send()).agent
    assert "desk lacks" in world.seen(world.send(sender=agent, to="vault"), agent)["explanation"]


def test_outside_a_repository_requests_run_one_at_a_time(tmp_path):
    world = World(tmp_path, is_repository=False)
    assert world.states(world.send(), world.send(), world.send("QUESTION")) == [
        "working",
        "queued",
        "working",
    ]
