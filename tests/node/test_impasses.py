"""A wait for an answer ends when that answer cannot come."""

import asyncio

import pytest

from tieline.errors import Conflict, TimedOut
from tieline_proto.node_pb2 import AwaitRequest


def awaited(agent, sent, timeout=30):
    core = agent.node.core
    return core.inbox.await_answer(core.seats.get(agent.name), AwaitRequest(id=sent["id"], timeout=timeout))


def test_of_two_seats_that_wait_on_each_other_the_later_is_told_to_answer_first(bus, pair):
    lead, dev = pair

    async def both():
        first = lead.send("QUESTION", "Which port?", lead.peer)
        patient = asyncio.create_task(awaited(lead, first))
        await asyncio.sleep(0)
        bus.advance(1)
        second = dev.send("QUESTION", "Which host?", dev.peer)
        bus.sync()
        with pytest.raises(Conflict, match=f"waiting, for your answer to {first['id']}"):
            await awaited(dev, second)
        dev.reply(first["id"], "8080")
        bus.sync()
        assert (await patient).text == "8080"

    asyncio.run(both())


def test_a_wait_goes_on_when_the_other_seat_has_only_asked(bus, pair):
    lead, dev = pair
    lead.send("QUESTION", "Which port?", lead.peer)
    bus.advance(1)
    second = dev.send("QUESTION", "Which host?", dev.peer)
    bus.sync()
    with pytest.raises(TimedOut):
        asyncio.run(awaited(dev, second, 0.01))


def test_a_wait_ends_when_its_addressee_does(bus, pair):
    lead, dev = pair

    async def wait():
        waiting = asyncio.create_task(awaited(lead, lead.send("QUESTION", "Which port?", lead.peer)))
        bus.sync()
        await asyncio.sleep(0)
        dev.end()
        bus.sync()
        await waiting

    with pytest.raises(Conflict, match="is gone"):
        asyncio.run(wait())


def test_whoever_answers_a_seat_that_waits_for_it_is_not_told_that_nothing_listens(bus, pair):
    lead, dev = pair
    lead.activity("idle")

    async def notices():
        asked = lead.send("QUESTION", "Which port?", lead.peer)
        patient = asyncio.create_task(awaited(lead, asked))
        await asyncio.sleep(0)
        bus.advance(1)
        bus.sync()
        aside = dev.send("FACT", "The port is taken.", dev.peer)
        answer = dev.reply(asked["id"], "Port 8080.")
        bus.sync()
        await patient
        return " ".join(aside["notices"]), " ".join(answer["notices"])

    aside, answer = asyncio.run(notices())
    assert "Nothing is listening" in aside and "Nothing is listening" not in answer
