"""Nodes' services, with no process or socket, on a clock and a wire that the test works."""

import json
from dataclasses import replace

from tieline.doors import text
from tieline.doors.messages import to_json
from tieline.services.context import Context
from tieline.services.core import Core
from tieline.services.mail.publish import Arrival
from tieline.services.peers import Host
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import MEMORY, Store
from tieline_proto import node_pb2 as api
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
        self.core = Core(self.ctx)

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

    def progress(self, device, lane, seq):
        other = next(node for node in self.bus.nodes if node.name == device)
        return "delivered" if seq in other.taken.get(self.name, ()) else "unsent"

    def do(self, work, *arguments, **options):
        with self.store.transaction():
            return work(*arguments, **options)

    def unsent(self, other):
        rows = self.store.rows("SELECT seq, targets, body FROM journal WHERE lane IS NOT NULL ORDER BY seq")
        return [
            (seq, Event.FromString(body))
            for seq, targets, body in rows
            if seq not in other.taken.get(self.name, ())
            and (targets is None or other.name in targets.split())
        ]

    def receive(self, sender, events, behind=False):
        with self.store.transaction(), self.core.intake.batch(sender.name, behind=behind):
            for seq, event in events:
                self.core.intake.apply(event, Arrival(sender.name))
                self.taken.setdefault(sender.name, set()).add(seq)
        return bool(events)

    def hear(self, sender):
        self.heard[sender.name] = self.ctx.now()
        self.do(self.core.cards.hear, sender.name, sender.core.cards.write(self.name))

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
        return to_json(self.core.logbook.statistics())


class Agent:
    """Each method takes the seat first, as every door does, and returns what `--json` would print."""

    def __init__(self, node, session):
        self.node, self.session = node, session
        self.name = self.act(lambda core, seat: seat.name)

    def act(self, work):
        core = self.node.core
        with self.node.store.transaction():
            self.last = work(core, core.seats.take(self.session) if self.session else core.seats.operator())
        return json.loads(json.dumps(to_json(self.last))) if hasattr(self.last, "DESCRIPTOR") else self.last

    def words(self, method):
        """The last result, as that method's text."""
        return text.render(method, self.last, text.SHELL)

    def send(self, type, text, to=(), **fields):
        request = api.SendRequest(type=type, text=text, to=[to] if isinstance(to, str) else to, **fields)
        return self.act(lambda core, seat: core.sending.send(seat, request))

    def reply(self, id, text, **fields):
        request = api.SendRequest(re=id, text=text, **fields)
        return self.act(lambda core, seat: core.sending.send(seat, request, reply=True))

    def page(self, **fields):
        return self.act(lambda core, seat: core.inbox.read(seat, api.InboxRequest(**fields)))

    def inbox(self, **fields):
        return self.page(**fields)["entries"]

    def texts(self, **fields):
        return [entry["text"] for entry in self.inbox(**fields)]

    def unread(self, count=0):
        return self.act(lambda core, seat: core.inbox.put_back(seat, api.UnreadRequest(count=count)))

    def history(self, **fields):
        return self.act(lambda core, seat: core.history.latest(seat, api.HistoryRequest(**fields)))["entries"]

    def show(self, id, part=0):
        return self.act(lambda core, seat: core.history.show(seat, api.ShowRequest(id=id, part=part)))

    def status(self, id):
        return {
            r["seat"]: r for r in self.act(lambda core, seat: core.tracing.status(seat, id))["recipients"]
        }

    def states(self, id):
        return {seat: recipient["state"] for seat, recipient in self.status(id).items()}

    def pending(self):
        return self.act(lambda core, seat: core.tracing.pending(seat))

    def withdraw(self, id):
        return self.act(lambda core, seat: core.tracing.withdraw(seat, id))

    def working(self, id, note=""):
        self.act(lambda core, seat: core.asks.working(seat, core.ledger.find(seat, id), note))

    def agents(self, **fields):
        listed = self.act(lambda core, seat: core.presence.agents(seat, api.AgentsRequest(**fields)))
        return {seat["seat"]: seat for seat in listed["seats"]}

    def focus(self, text=None, files=()):
        return self.act(
            lambda core, seat: core.collisions.focus(seat, api.FocusRequest(text=text, files=files))
        )

    def quiet(self, **fields):
        return self.act(lambda core, seat: core.presence.quiet(seat, api.QuietRequest(**fields)))

    def busy(self, reason="", off=False):
        return self.act(lambda core, seat: core.presence.busy(seat, api.BusyRequest(reason=reason, off=off)))

    def rooms(self, action="", room=""):
        return self.act(
            lambda core, seat: core.rooms.change(seat, api.RoomsRequest(action=action, room=room))
        )

    def activity(self, activity):
        self.act(lambda core, seat: core.presence.set_activity(seat, activity))

    def prompted(self, prompt):
        self.act(lambda core, seat: core.presence.prompted(seat, prompt))

    def end(self):
        self.act(lambda core, seat: core.seats.end(seat))

    def woken(self):
        """The ids in the wake-up that a listener would be handed now."""

        def ring(core, seat):
            if not core.waking.is_held(seat):
                return core.waking.claim(seat)
            return core.waking.claim(seat, only_interrupts=True) if seat.activity != "needs_user" else None

        return [entry["id"] for entry in (self.act(ring) or {"entries": []})["entries"]]

    def call(self, to, subject="the schema", opening="Can we talk?"):
        request = api.RingRequest(to=to, subject=subject, opening=opening)
        return self.act(lambda core, seat: core.calling.ring(seat, request))

    def speak(self, verb, text="", **fields):
        request = api.SpeakRequest(text=text, **fields)
        return self.act(lambda core, seat: getattr(core.calling, verb)(seat, request))

    def calls(self, **fields):
        return self.act(lambda core, seat: core.calling.calls(seat, api.CallsRequest(**fields)))["calls"]


def said(result, words):
    return any(words in notice for notice in result["notices"])
