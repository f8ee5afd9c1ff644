"""Nodes' services, with no process or socket, on a clock and a wire that the test works.

Requests go through the real rows of the API, and what a peer may see comes from the real lanes.
"""

import json
from dataclasses import replace
from types import SimpleNamespace

from tieline.daemon import assembly
from tieline.doors import methods, text
from tieline.doors.api import Api
from tieline.doors.callers import Caller
from tieline.doors.messages import to_json
from tieline.doors.methods.row import Runs
from tieline.rules import roles
from tieline.services.context import Context
from tieline.services.journal import FILES, MAIL
from tieline.services.mail.filing import Arrival
from tieline.services.operator.stats import statistics
from tieline.services.peers import Host
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import MEMORY, Store
from tieline.store.lanes import LaneStore, Reach
from tieline.store.slow import NeedsFirst
from tieline_proto.events_pb2 import Event

START = 1_800_000_000.0


class Bus:
    def __init__(self, *hosts, path=MEMORY, **settings):
        self.now, self.ids = START, 0
        self.nodes = [Node(self, host, path, Settings(**settings)) for host in hosts or ["desk"]]

    def new_id(self):
        self.ids += 1
        return f"{self.ids * 0x9E3779B97F4A7C15 % 2**64:016x}"

    def advance(self, seconds):
        self.now += seconds
        for node in self.nodes:
            node.do(node.core.sweep)

    def links(self):
        return [(one, other) for one in self.nodes for other in self.nodes if one is not other]

    def sync(self):
        """Moves cards and events between the nodes that are online, until nothing is left."""
        moved = True
        while moved:
            moved = False
            for one, other in self.links():
                if one.online and other.online:
                    other.hear(one)
                    moved |= other.receive(one, one.unsent(other))


class Node:
    def __init__(self, bus, name, path, settings):
        self.bus, self.name, self.online, self.skew = bus, name, True, 0
        self.heard, self.taken, self.terms = {}, {}, {}
        self._path, self._settings = path, settings
        self._open()

    def _open(self):
        self.store = Store(self._path)
        self.ctx = Context(
            self.store, self._settings, self, lambda: self.bus.now + self.skew, self.bus.new_id
        )
        self.core = assembly.core(self.ctx)
        self.api = Api(SimpleNamespace(core=self.core))

    def restart(self):
        self.store.close()
        self._open()

    def configure(self, **settings):
        self._settings = self.ctx.settings = replace(self.ctx.settings, **settings)

    def me(self):
        return Host(self.name, self.name, **self.terms)

    def hosts(self):
        return {
            other.name: Host(
                other.name,
                other.name,
                in_contact=self.online and other.online,
                has_path=True,
                heard_at=self.heard.get(other.name),
                **other.terms,
            )
            for other in self.bus.nodes
            if other is not self
        }

    def jobs(self):
        return {}

    def progress(self, device, lane, seq):
        other = next(node for node in self.bus.nodes if node.name == device)
        return "delivered" if seq in other.taken.get(self.name, ()) else "unsent"

    def do(self, work, *arguments, **options):
        def attempt():
            with self.store.transaction():
                return work(*arguments, **options)

        return patiently(attempt)

    def look_at_seats(self):
        self.core.seats.present()
        self.do(self.core.attendance.catch_up)

    def unsent(self, other):
        parties = self.me().party, other.me().party
        reach = Reach(other.name, other.me().role == "admin", 0, 0, 0)
        rows = sorted(row for lane in (MAIL, FILES) for row in LaneStore(self.store).rows(reach, lane, 0))
        return [
            (row.position, Event.FromString(row.body))
            for row in rows
            if row.position not in other.taken.get(self.name, ()) and roles.shared(row.room, *parties)
        ]

    def receive(self, sender, events, behind=False):
        with self.store.transaction(), self.core.mailroom.intake.batch(sender.name, behind=behind):
            for seq, event in events:
                self.core.mailroom.intake.apply(event, Arrival(sender.name))
                self.taken.setdefault(sender.name, set()).add(seq)
        return bool(events)

    def hear(self, sender):
        self.heard[sender.name] = self.ctx.now()
        self.do(self.core.mailroom.intake.hear, sender.name, sender.card(self.name))

    def card(self, reader):
        """Every test that syncs also checks that nothing which is kept of the last card is out of date."""
        card, kept = self.core.mailroom.cards.write(reader), self.ctx.seats_told
        self.ctx.seats_told = {}
        assert card == self.core.mailroom.cards.write(reader)
        self.ctx.seats_told = kept
        return card

    def seat(self, name, **session):
        """`project#name` is a named seat. A bare project is an unnamed one, of the session `key`."""
        project, _, seat = name.partition("#")
        session = {"key": "" if seat else self.bus.new_id(), "cwd": f"/src/{project}", **session}
        return Agent(self, Session(project=project, seat=seat, **session))

    def operator(self):
        return Agent(self, None)

    def notes(self, kind):
        bodies = self.store.column("SELECT body FROM journal WHERE kind = ?", kind)
        return [Event.FromString(body).note.text for body in bodies]

    def stats(self):
        return to_json(statistics(self.ctx))


class Agent:
    """Each method takes the seat first, as every door does, and returns what `--json` would print."""

    def __init__(self, node, session):
        self.node, self.session = node, session
        self.name = self.act(lambda core, seat: seat.name)

    def _seat(self):
        core = self.node.core
        return core.attendance.take(self.session) if self.session else core.seats.operator()

    def _told(self, result):
        self.node.do(self.node.core.attendance.catch_up)
        self.last = result
        return json.loads(json.dumps(to_json(result))) if hasattr(result, "DESCRIPTOR") else result

    def act(self, work):
        """For what a hook does, which has no method."""
        return self._told(self.node.do(lambda: work(self.node.core, self._seat())))

    def ask(self, method, **fields):
        """Any method that is a view or a change."""
        row, door = methods.METHODS[method], self.node.api
        request = row.request_type(**fields)
        on = door.admit(row, Caller(self._seat), request)
        if row.runs is Runs.CHANGE:
            return self._told(self.node.do(door.change, row, on, request))
        self.node.do(lambda: on.seat)
        return self._told(patiently(lambda: door.view(row, on, request)))

    def words(self, method):
        """The last result, as that method's text."""
        return methods.render(method, self.last, text.SHELL)

    def send(self, type, text, to=(), **fields):
        return self.ask("Send", type=type, text=text, to=[to] if isinstance(to, str) else to, **fields)

    def reply(self, id, text, **fields):
        return self.ask("Reply", re=id, text=text, **fields)

    def page(self, **fields):
        return self.ask("Inbox", **fields)

    def inbox(self, **fields):
        return self.page(**fields)["entries"]

    def texts(self, **fields):
        return [entry["text"] for entry in self.inbox(**fields)]

    def unread(self, count=0):
        return self.ask("Unread", count=count)

    def history(self, **fields):
        return self.ask("History", **fields)["entries"]

    def show(self, id, part=0):
        return self.ask("Show", id=id, part=part)

    def status(self, id):
        return {recipient["seat"]: recipient for recipient in self.ask("Status", id=id)["recipients"]}

    def states(self, id):
        return {seat: recipient["state"] for seat, recipient in self.status(id).items()}

    def pending(self):
        return self.ask("Pending")

    def withdraw(self, id, **fields):
        return self.ask("Withdraw", id=id, **fields)

    def working(self, id, note=""):
        self.ask("Working", id=id, note=note)

    def agents(self, **fields):
        return {seat["seat"]: seat for seat in self.ask("Agents", **fields)["seats"]}

    def focus(self, text=None, files=()):
        return self.ask("Focus", text=text, files=files)

    def quiet(self, **fields):
        return self.ask("Quiet", **fields)

    def busy(self, reason="", off=False):
        return self.ask("Busy", reason=reason, off=off)

    def rooms(self, action="", room=""):
        return self.ask("Rooms", action=action, room=room)

    def activity(self, activity):
        self.act(lambda core, seat: core.presence.set_activity(seat, activity))

    def prompted(self, prompt):
        self.act(lambda core, seat: core.presence.prompted(seat, prompt))

    def end(self):
        self.act(lambda core, seat: core.attendance.end(seat))

    def woken(self):
        """The ids in the wake-up that a listener would be handed now."""

        def ring(core, seat):
            if not core.waiters.is_held(seat):
                return core.waking.claim(seat)
            return core.waking.claim(seat, only_interrupts=True) if seat.activity != "needs_user" else None

        return [entry["id"] for entry in (self.act(ring) or {"entries": []})["entries"]]

    def call(self, to, subject="the schema", opening="Can we talk?"):
        return self.ask("Ring", to=to, subject=subject, opening=opening)

    def speak(self, verb, text="", **fields):
        return self.ask(verb.title(), text=text, **fields)

    def calls(self, **fields):
        return self.ask("Calls", **fields)["calls"]


def patiently(attempt):
    """Runs here the slow jobs that a node would give to a thread."""
    while True:
        try:
            return attempt()
        except NeedsFirst as need:
            need.job()


def said(result, words):
    return any(words in notice for notice in result["notices"])
