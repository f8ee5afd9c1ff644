"""What a night of agents on call costs among ten times the runs, asks and dialogs."""

import asyncio

import pytest

from tests.oncall.world import World
from tests.support.steps import statements, steps
from tieline import limits
from tieline.daemon import assembly
from tieline.rules import dialogs
from tieline.rules.names import HERE
from tieline_proto import node_pb2 as api

FEW, MANY = 6, 60


class Night:
    """A box with that many of each: runs that ended days ago, queued runs, and seats at a dialog."""

    def __init__(self, folder, size):
        self.world = world = World(folder, daily_starts=1_000, max=1)
        self.bus, self.desk, self.box, self.lead = world.bus, world.desk, world.box, world.lead
        self.on_call, self.digest = self.box.core.on_call, assembly.digest(self.box.core)
        world.other.online = False
        for node in self.bus.nodes:
            node.configure(send_budget=0, loop_limit=0)
        for _ in range(size):
            world.runner(world.send(direct=True)).finish()
        world.settle(limits.RUN_IDLE + 1)
        world.settle(2 * limits.DAY)
        self.seats = [self.box.seat(f"docs#dev{number}") for number in range(size)]
        self.bus.sync()
        for number, seat in enumerate(self.seats):
            self.lead.send("REQUEST", f"Page {number}.", f"docs@box#dev{number}", direct=True)
            seat.send("QUESTION", f"May I drop table {number}?", "operator", direct=True)
            self.open_dialog(seat)
        task = self.box.operator().send("REQUEST", "Commit what you have.")["id"]
        for seat in self.seats:
            seat.reply(task, f"{seat.name} has committed.", outcome="done")
        self.asks = [self.queue_one() for _ in range(size)]
        world.settle()
        self.runner = world.runner(self.asks[0])

    def open_dialog(self, seat):
        seat.activity("needs_user")
        self.box.do(self.on_call.dialogs.open, self.bus.new_id(), seat.name, "Bash", "ls", location="tmux")

    def queue_one(self):
        return self.lead.send("REQUEST", f"Task {self.bus.new_id()}", "api@box", direct=True)["id"]

    def card(self):
        self.desk.do(self.desk.core.mailroom.intake.hear, "box", self.box.core.mailroom.cards.write("desk"))


def a_dialog(night):
    service, seat = night.on_call.dialogs, night.seats[0]
    night.box.do(service.close_of, seat.name)
    night.open_dialog(seat)
    (dialog,) = service.in_windows(seat.name)
    seen = dialogs.digest(seat.name, "Bash", "ls")
    night.box.do(service.answer, service.find(dialog.id).id, api.Verdict(allow=True), seen, HERE)
    assert night.box.do(service.take, dialog.id)[0] == "approved"


def trust(night):
    night.box.do(night.box.core.trust.change, api.TrustRequest(host="desk", allow=["interrupt"]))
    assert night.box.core.trust.table("desk").machines[0].interrupt


def a_task_arrives(night):
    night.queue_one()
    last = night.desk.store.value("SELECT max(seq) FROM entries")
    night.box.receive(night.desk, [(last, night.desk.core.ctx.tables.journal.event(last))])


def a_cost_reaches_the_asker(night):
    night.runner.report("look", usage={"cost": 1.5})
    night.card()
    assert night.world.seen(night.asks[0])["run"]["usage"]["cost"] == 1.5


OF_ONE = {
    "logs": lambda night: night.on_call.projects.control.log(HERE, night.runner.agent.name, None),
    "status": lambda night: night.lead.status(night.asks[-1]),
    "a report": lambda night: night.runner.report("look"),
    "a send to the queue": Night.queue_one,
    "doctor's search for kept work": lambda night: night.box.ctx.tables.runs.kept(),
    "a dialog": a_dialog,
    "trust": trust,
}
# SQLite passes over the queue or the seats for these, and hands Python only what has changed.
OF_A_CHANGE = {
    "a task arrives": a_task_arrives,
    "a question arrives": lambda night: night.seats[1].send("QUESTION", "Which port?", "api", direct=True),
    "a round of the runs": lambda night: night.box.do(night.on_call.dispatch.advance),
    "a cost reaches the asker": a_cost_reaches_the_asker,
}
OF_ALL = {
    "oncall": lambda night: night.box.operator().ask("OnCall"),
    "notify": lambda night: night.digest.news.items(night.box.ctx.now() - limits.DAY),
    "digest": lambda night: asyncio.run(night.digest.since(api.DigestRequest(peek=True))),
    "the board": lambda night: night.box.core.overview.board.all(),
    "the timers": lambda night: night.bus.advance(1),
    "stop --all": lambda night: (
        night.box.do(night.on_call.projects.control.stop, HERE, ""),
        night.box.do(night.on_call.dispatch.advance),
    ),
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    return [Night(tmp_path_factory.mktemp("night"), size) for size in (FEW, MANY)]


@pytest.mark.parametrize("name", OF_ONE)
def test_a_request_about_one_thing_costs_no_more(nights, name):
    few, many = (steps(night.bus, lambda night=night: OF_ONE[name](night)) for night in nights)
    assert few and many - few < MANY - FEW


@pytest.mark.parametrize("name", OF_A_CHANGE)
def test_a_change_takes_no_statement_for_each_of_the_others(nights, name, monkeypatch):
    monkeypatch.setattr(limits, "CARD_GONE_SEATS", FEW)
    for night in nights:
        night.world.settle()
        night.card()
    few, many = (statements(night.bus, lambda night=night: OF_A_CHANGE[name](night)) for night in nights)
    assert few and many - few < MANY - FEW


@pytest.mark.parametrize("name", OF_ALL)
def test_a_request_about_all_costs_no_more_for_each(nights, name):
    few, many = (steps(night.bus, lambda night=night: OF_ALL[name](night)) for night in nights)
    # The quarter is for the one run that works, which costs less than those that wait.
    assert few and many / MANY <= 1.25 * few / FEW
