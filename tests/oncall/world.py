"""The node's side of agents on call, with no process: the test plays each runner, and works the clock."""

import os

from tests.support.bus import Agent, Bus
from tieline.services.seats.sessions import Session
from tieline_proto import node_pb2 as api


class World:
    def __init__(self, folder, hosts=("desk",), **terms):
        self.bus = Bus("desk", "box", "other")
        self.desk, self.box, self.other = self.bus.nodes
        self.lead, self.folder, self.runners = self.desk.seat("web#lead"), str(folder), {}
        self.add("api", hosts, **terms)

    def add(self, project, hosts=("desk",), **terms):
        terms = {
            "agent": "claude",
            "folder": self.folder,
            "login": {"HOME": "/"},
            "is_repository": True,
        } | terms
        request = api.AddOnCallRequest(terms=terms, hosts=hosts)
        self.box.seat(project, key="").act(lambda core, seat: core.on_call.projects.add(seat, request))
        self.bus.sync()

    def send(self, type="REQUEST", sender=None, to="api@box", **fields):
        sent = (sender or self.lead).send(type, f"Task {self.bus.new_id()}", to, **fields)["id"]
        self.settle()
        return sent

    def settle(self, seconds=0):
        """Launches what is due. A runner that must close does so at once."""
        self.bus.advance(seconds)
        self.bus.sync()
        for _ in range(4):
            for run in self.box.do(self.box.core.on_call.dispatch.advance):
                self.runners[run.seat] = Runner(self, run)
            for run in self.box.ctx.tables.runs.unfinished():
                if run.state == "closing" and run.pid:
                    self.runners[run.seat].report("left")
        self.bus.sync()

    def runner(self, ask):
        (given,) = self.box.ctx.tables.run_asks.of_entry(ask)
        return self.runners.get(self.box.ctx.tables.runs.get(given.run).seat)

    def seen(self, ask, by=None):
        (recipient,) = (by or self.lead).status(ask).values()
        return recipient

    def states(self, *asks):
        return [self.seen(ask)["state"] for ask in asks]

    def answer(self, ask):
        return next(entry for entry in self.lead.history(thread=ask) if entry["re"] == ask)


class Runner:
    def __init__(self, world, run):
        self.world, self.key, self.launch, self.number = world, run.key, run.launch, 0
        self.agent = Agent(world.box, Session(run.key, "/", pid=os.getpid()))
        if self.report("started")["state"] == "working":
            self.report("opened", session="the conversation")
            self.prompt()

    def report(self, step, **fields):
        self.number += 1
        own = {"key": self.key, "launch": self.launch, "number": self.number, "pid": os.getpid()}
        self.orders = self.agent.ask("Report", step=step, **own | fields)
        return self.orders

    def prompt(self):
        return self.report("prompt", text=" ".join(ask["id"] for ask in self.report("look")["asks"]))

    def finish(self, closing="That is all.", **fields):
        self.report("spoke", text=closing, **fields)
        for ask in self.report("answering")["asks"]:
            if ask["answer"] is not None:
                self.agent.reply(ask["id"], ask["answer"], outcome=ask["outcome"])
        self.report("rest")
        self.world.settle()

    def die(self):
        run = self.world.box.ctx.tables.runs.get(self.key)
        self.world.box.do(self.world.box.core.on_call.dispatch.lost, run, "Its runner died.")
        self.world.settle()
