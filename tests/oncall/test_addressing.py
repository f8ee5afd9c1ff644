"""Which machine and which run get an ask to a project on call."""

import os

import pytest

from tests.oncall.world import World
from tieline_proto import node_pb2 as api


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def twice(world):
    """The project is on call on `other` too."""
    terms = {"agent": "claude", "folder": world.folder, "login": {"HOME": "/"}, "is_repository": True}
    request = api.AddOnCallRequest(terms=terms, hosts=["desk"])
    world.other.seat("api", key="").act(lambda core, seat: core.on_call.projects.add(seat, request))
    world.settle()
    return world


def test_any_from_a_machine_without_the_power_is_refused_and_spares_the_owners_session(world):
    owner, stranger = world.box.seat("api", pid=os.getpid()), world.other.seat("web#stranger")
    owner.activity("idle")
    world.settle()
    ask = world.send(sender=stranger, to="api", any=True)
    assert not owner.pending()["owed"]
    assert "`start`" in world.seen(ask, stranger)["explanation"]


def test_any_waits_for_a_busy_agent_rather_than_be_refused(world):
    stranger, dev = world.other.seat("web#stranger"), world.desk.seat("docs#dev", pid=os.getpid())
    dev.busy("A release")
    world.settle()
    assert stranger.send("REQUEST", "Fix it.", "api@box,docs", any=True)["waits_for_agent"]


@pytest.mark.parametrize("direct", [False, True])
def test_an_ask_to_a_project_on_call_twice_goes_to_one_machine_that_is_in_contact(twice, direct):
    assert twice.lead.send("REQUEST", "Fix it.", "api", direct=direct)["to"] == ["api@box"]
    twice.box.online = False
    assert twice.lead.send("REQUEST", "Fix that.", "api", direct=direct)["to"] == ["api@other"]


def test_a_follow_up_goes_to_the_machine_that_has_the_conversation_and_a_fact_to_both(twice):
    ask = twice.send(to="api@other")
    assert twice.lead.send("REQUEST", "And this.", "api", re=ask)["to"] == ["api@other"]
    assert twice.lead.send("FACT", "It is frozen.", "api")["to"] == ["api@box", "api@other"]


def test_a_run_whose_own_ask_is_queued_keeps_its_task_open(world):
    world.desk.seat("docs#dev", pid=os.getpid()).busy("A release")
    runner = world.runner(ask := world.send())
    assert runner.agent.send("REQUEST", "Describe it.", "docs", any=True)["waits_for_agent"]
    runner.finish("I wait for the docs.")
    assert world.states(ask) == ["waiting"]


@pytest.mark.parametrize("type", ["REQUEST", "QUESTION"])
def test_an_ask_that_is_handed_on_gets_an_agent_that_has_not_had_it(tmp_path, type):
    world = World(tmp_path, max=9)
    asks = [world.send(type)]
    for _ in range(2):
        world.runner(asks[-1]).finish()
        asks.append(world.lead.ask("Send", reassign=asks[-1])["id"])
        world.settle()
    assert len({world.runner(ask).key for ask in asks}) == 3


def test_an_ask_about_a_runs_answer_needs_no_addressee(world):
    world.runner(task := world.send()).finish()
    sent = world.lead.send("REQUEST", "Add a test too.", re=world.answer(task)["id"])
    world.settle()
    assert sent["to"] == ["api@box"]
    assert world.seen(sent["id"])["seat"] == world.seen(task)["seat"]
