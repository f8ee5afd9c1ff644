"""No operation's cost grows with history."""

import asyncio

import pytest

from tests.support.bus import Bus
from tests.support.steps import steps
from tieline import limits
from tieline_proto import node_pb2 as api


class Scene:
    """Two machines with a past: mail of every kind, calls, ended sessions, and a seat that never reads."""

    def __init__(self, rounds):
        self.bus = Bus("desk", "box", send_budget=0, loop_limit=0)
        self.desk, self.box = self.bus.nodes
        self.lead, self.mate = self.desk.seat("web#lead"), self.desk.seat("web#mate")
        self.dev, self.deaf = self.box.seat("api#dev"), self.desk.seat("docs#deaf")
        self.unnamed = self.desk.seat("ops")
        for number in range(limits.CARD_GONE_SEATS):
            self._session(number)
        for number in range(rounds):
            self._session(number)
            self._mail(number)
        self.bus.advance(limits.COPY_WINDOW * 2)
        self.bus.sync()
        self._read_all()
        asyncio.run(self.desk.core.history.index())

    def _session(self, number):
        for node, project in ((self.desk, "web"), (self.box, "api")):
            node.seat(project).end()

    def _mail(self, number):
        self.bus.sync()
        asked = self.lead.send("QUESTION", f"Which port is {number}?", to="api@box#dev")
        self.mate.send("FACT", f"Build {number} passed.")
        self.deaf.send("FACT", f"Page {number} is new.", to="web#mate")
        self.mate.send("FACT", f"Page {number} is stale.", to="docs#deaf", direct=True)
        self.mate.withdraw(self.mate.send("REQUEST", f"Mend {number}.", to="web#lead", direct=True)["id"])
        self.lead.call("web#mate")
        self.mate.speak("answer")
        self.lead.speak("hangup", "Done.")
        self.bus.sync()
        self.dev.reply(asked["id"], f"Port {number}.")
        self._read_all()

    def _read_all(self):
        for agent in (self.lead, self.mate, self.dev):
            agent.inbox(limit=10_000)

    def steps(self, operation):
        return steps(self.bus, lambda: operation(self))


def ask_here(s):
    asked = s.lead.send("QUESTION", "Ready?", to="web#mate", request_id="once")
    assert s.mate.woken() and s.mate.inbox()
    s.mate.working(asked["id"])
    s.mate.reply(asked["id"], "Yes, now.")
    assert s.lead.states(asked["id"]) == {"web#mate": "answered"}
    assert len(s.lead.history(thread=asked["id"])) == 2


def ask_there(s):
    s.lead.send("QUESTION", "Ready there?", to="api@box")
    last = s.desk.store.value("SELECT max(seq) FROM entries")
    s.box.receive(s.desk, [(last, s.desk.core.ctx.tables.journal.event(last))])
    assert s.dev.woken() and s.dev.inbox()


def call(s):
    s.lead.call("web#mate")
    s.mate.speak("answer")
    s.lead.speak("say", "The schema changes.")
    s.lead.speak("hangup", "Agreed.")
    assert s.lead.calls(limit=3)


def search(s):
    seat, request = s.desk.core.seats.get("web#lead"), api.SearchRequest(words="port", limit=3)
    assert len(asyncio.run(s.desk.core.history.search(seat, request)).entries) == 3


def turn(s):
    s.unnamed.prompted("Mend the login")
    s.unnamed.activity("busy")
    s.unnamed.activity("idle")


OPERATIONS = {
    **{operation.__name__: operation for operation in (ask_here, ask_there, call, search, turn)},
    "broadcast": lambda s: s.lead.send("QUESTION", "Who has the lock?"),
    "send to a backlog": lambda s: s.lead.send("FACT", "One more.", to="docs#deaf"),
    "a page of a backlog": lambda s: s.deaf.inbox(limit=3),
    "put back": lambda s: s.dev.unread(2),
    "history": lambda s: s.lead.history(limit=5),
    "the operator's history": lambda s: s.desk.operator().history(limit=5),
    "pending": lambda s: s.lead.pending(),
    "agents": lambda s: s.lead.agents(),
    "focus": lambda s: s.lead.focus("The login", files=["/src/web/login.py"]),
    "rooms": lambda s: s.lead.rooms(),
    "a new session": lambda s: s.desk.seat("web").end(),
    "a card": lambda s: s.desk.hear(s.box),
    "the timers": lambda s: (s.bus.advance(1), s.desk.look_at_seats()),
}


@pytest.fixture(scope="module")
def scenes():
    return Scene(8), Scene(80)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_costs_no_more_after_ten_times_the_history(scenes, name):
    short, long = (scene.steps(OPERATIONS[name]) for scene in scenes)
    # A scan takes two steps a row or more, and the longer history has 72 more rows of every kind.
    assert short and long - short < 72


def test_a_scan_of_the_history_would_show(scenes):
    def scan(s):
        s.desk.store.value("SELECT count(reason) FROM calls")

    short, long = (scene.steps(scan) for scene in scenes)
    assert long - short >= 2 * 72
