"""A room's entries for others reach each seat's inbox, against a model that keeps a list for each seat."""

import asyncio
import random

import pytest

from tests.support.bus import Bus
from tieline.home import Home
from tieline.services.upkeep.pruning import Pruning
from tieline_proto import node_pb2 as api

ROOMS = ("main", "web")


def prune(node, folder):
    node.bus.advance(60)
    pruning = Pruning(Home(str(folder)), node.ctx, node.core.journal, lambda: None)
    asyncio.run(pruning.prune(api.PruneRequest(older_than=1)))
    return set(node.store.column("SELECT id FROM entries"))


class Member:
    def __init__(self, agent):
        self.agent, self.rooms, self.away = agent, {"main"}, False
        self.unread, self.missed, self.last_read = [], [], []

    def back(self):
        """Any request brings a seat back."""
        self.unread, self.missed, self.away = sorted(self.unread + self.missed), [], False
        return self.agent


class Story:
    """A letter is (is it an aside, its number, its id), so that letters sort as an inbox does."""

    def __init__(self, seed, folder):
        self.chance, self.folder, self.sent = random.Random(seed), folder, 0
        (self.desk,) = Bus("desk", send_budget=0, loop_limit=0).nodes
        self.members = [Member(self.desk.seat(f"api#dev{number}")) for number in range(5)]
        self.members[0].agent.rooms("create", "web")
        self.members[0].rooms.add("web")

    def send(self, member):
        if not member.rooms:
            return
        room, self.sent = self.chance.choice(sorted(member.rooms)), self.sent + 1
        others = [other for other in self.members if other is not member]
        to = self.chance.sample(others, self.chance.choice([1, 1, 2, 4]))
        sent = member.back().send("FACT", f"Step {self.sent}.", [each.agent.name for each in to], room=room)
        for other in others:
            if other in to:
                other.unread.append((False, self.sent, sent["id"]))
            elif room in other.rooms:
                (other.missed if other.away else other.unread).append((True, self.sent, sent["id"]))

    def read(self, member):
        agent, most = member.back(), self.chance.randint(1, 12)
        self.desk.bus.advance(1)
        assert [entry["id"] for entry in agent.inbox(limit=most)] == [id for *_, id in member.unread[:most]]
        member.last_read, member.unread = member.unread[:most], member.unread[most:]

    def peek(self, member):
        page = member.back().page(limit=3, skip=(skip := self.chance.randrange(4)), peek=True)
        assert [entry["id"] for entry in page["entries"]] == [id for *_, id in member.unread[skip:][:3]]

    def put_back(self, member):
        if member.last_read:
            member.back().unread(len(member.last_read))
            member.unread, member.last_read = member.unread + member.last_read, []

    def move(self, member):
        room = self.chance.choice(ROOMS)
        member.back().rooms("leave" if room in member.rooms else "join", room)
        member.rooms ^= {room}

    def end(self, member):
        member.back().end()
        member.away = True

    def prune(self, _):
        kept = prune(self.desk, self.folder)
        assert kept == {id for member in self.members for *_, id in member.unread}
        for member in self.members:
            member.missed = [letter for letter in member.missed if letter[-1] in kept]
            member.last_read = []


@pytest.mark.parametrize("seed", range(8))
def test_each_inbox_is_as_if_every_seat_had_a_copy(seed, tmp_path):
    story = Story(seed, tmp_path)
    steps = [story.send, story.read, story.peek, story.put_back, story.move, story.end, story.prune]
    for step in story.chance.choices(steps, [20, 6, 4, 2, 4, 2, 1], k=200):
        step(story.chance.choice(story.members))
        counts = [story.desk.core.seats.get(member.agent.name).unread for member in story.members]
        assert counts == [len(member.unread) for member in story.members]


def test_prune_takes_an_aside_that_only_a_session_long_gone_has_not_read(tmp_path):
    (desk,) = Bus("desk").nodes
    lead, dev, docs, passer = map(desk.seat, ("web#lead", "api#dev", "docs#c", "ops"))
    first, second = (lead.send("FACT", f"Build {number} passed.", "api")["id"] for number in (1, 2))
    passer.end()
    dev.inbox()
    assert [entry["id"] for entry in docs.inbox(limit=1)] == [first]
    assert prune(desk, tmp_path) == {second}
    assert [entry["id"] for entry in passer.inbox()] == [second]
    assert passer.ask("Whoami")["unread"] == 0


def test_a_seat_that_read_an_aside_is_told_when_it_is_withdrawn():
    (desk,) = Bus("desk").nodes
    lead, _, reader, other = map(desk.seat, ("web#lead", "api#dev", "docs#c", "ops#d"))
    sent = lead.send("REQUEST", "Drop the table.", "api")["id"]
    reader.inbox()
    lead.withdraw(sent)
    assert ["is withdrawn" in text for text in reader.texts()] == [True]
    assert [(entry["id"], entry["state"]) for entry in other.inbox()] == [(sent, "withdrawn")]
