"""The keyboard, two machines, restarts, a slow carrier and changed inputs, raced over one session's dialogs.

The nodes, their events and the hook's last step are real. The test plays the harness and works the clock.
"""

import json
import random
from collections import Counter
from types import SimpleNamespace

from tests.support.bus import Bus, Node
from tieline import limits
from tieline.cli.agent import dialog as hook
from tieline.errors import Interrupted
from tieline.harness import adapters
from tieline.harness.events import HookEvent
from tieline.harness.session.dialogs import Hold, TerminalDialogs
from tieline.harness.session.origins import Origin
from tieline.harness.session.seating import Seating
from tieline.harness.session.turns import Report
from tieline.rules import dialogs
from tieline.rules.authority import Power
from tieline.settings import Settings
from tieline.store.journal import Audience
from tieline_proto.events_pb2 import Errand, Event


class Race:
    def __init__(self, folder, seed, seen):
        self.folder, self.random, self.seen, self.bus = (
            folder,
            random.Random(seed),
            seen,
            Bus("desk", "phone"),
        )
        self.far, self.box = (
            list(self.bus.nodes),
            Node(self.bus, "box", str(folder / f"{seed}.db"), Settings()),
        )
        self.bus.nodes.append(self.box)
        for node in self.far:
            self.box.do(self.box.ctx.tables.trust.choose, node.name, Power.APPROVE, allowed=True)
        self.session = self.box.seat("api").session
        self.request, self.answers, self.ran = None, {}, set()
        self.bus.sync()

    @property
    def door(self):
        core = self.box.core
        return TerminalDialogs(
            core.ctx, Seating(core.ctx, core.attendance), core.presence, core.on_call.dialogs
        )

    def show(self, status):
        told = {"status": status, "statusUpdatedAt": self.bus.now * 1000}
        (self.folder / "sessions" / f"{self.session.pid}.json").write_text(json.dumps(told))

    def hold(self, hook_id):
        """Inputs repeat, so that a yes to one request could pass for a yes to the next."""
        given = {"command": self.random.choice(["make", "make deploy"])}
        event = {"session_id": self.session.key, "hook_event_name": "PermissionRequest", "tool_name": "Bash"}
        event |= {"tool_input": given, "transcript_path": str(self.folder / "projects" / "api" / "t.jsonl")}
        claude = adapters.named("claude")
        report = Report(claude, Origin(self.session, claude), HookEvent.parse(json.dumps(event).encode()))
        return Hold(hook_id, report, [])

    def ask(self):
        """Any earlier hook is killed, and the node does not always notice."""
        if self.request and self.random.random() < 0.5:
            self.door.dialogs.held.discard(self.request.hold.id)
            self.box.do(self.door.dialogs.close, self.request.hold.id)
        self.request = SimpleNamespace(
            hold=self.hold(self.bus.new_id()), hook="away", order=None, typed=False
        )
        self.show("waiting")
        self.hook()

    def change(self):
        if self.request.hook in ("away", "waiting"):
            self.request.hold, self.request.hook = self.hold(self.request.hold.id), "away"

    def type(self):
        self.request.typed = True
        self.show("busy")

    def answer(self):
        node = self.random.choice(self.far)
        for listed in node.ctx.tables.dialogs.waiting():
            errand = Errand(kind=self.random.choice(["approve", "approve", "deny"]), subject=listed.id)
            errand.position = int(self.bus.now * 1000)
            errand.digest = dialogs.digest(listed.seat, listed.tool, listed.input)
            journal = node.core.on_call.dialogs.journal
            event = journal.stamp(Event(errand=errand))
            node.do(journal.append, event, Audience.only(["box"], None, admins=False))
            said = {"dialog": listed.id, "input": json.loads(listed.input), "kind": errand.kind}
            self.answers[event.id] = SimpleNamespace(**said, given=self.bus.now, arrived=None)

    def carry(self):
        node = self.random.choice(self.far)
        self.box.receive(node, events := node.unsent(self.box))
        for _, event in events:
            if answer := self.answers.pop(event.id, None):
                answer.arrived, self.answers[event.id] = self.bus.now, answer  # In the order of arrival.
        node.receive(self.box, self.box.unsent(node))

    def wait(self):
        self.bus.now += self.random.choice([0.1, 1, 1, 20, 45, 70])
        if self.random.random() < 0.5:
            self.bus.advance(0)

    def restart(self):
        self.box.restart()
        if self.request.hook == "waiting":
            self.request.hook = "away"

    def hook(self):
        request, door = self.request, self.door
        if request.hook == "away":
            request.hook = "waiting" if self.box.do(door.begin, request.hold) else "ended"
            door.dialogs.held.update([request.hold.id] * (request.hook == "waiting"))
        elif request.hook == "waiting" and (order := self.box.do(door.step, request.hold)) is not None:
            assert not (order and request.typed), "the keyboard was first"
            self.seen["keyboard first"] += request.typed
            door.dialogs.held.discard(request.hold.id)
            request.hook, request.order = "ordered" if order else "ended", order
        elif request.hook == "ordered":
            is_given = hook._hand_over(self, request.hold.id, request.order)
            request.hook = "ended" if is_given else "away"
            self.seen["stale in the hook"] += not is_given

    def write(self, _, output):
        """The harness reads the hook's output."""
        hold, now = self.request.hold, self.bus.now
        allows = json.loads(output)["hookSpecificOutput"]["decision"]["behavior"] == "allow"
        timely = [
            answer
            for answer in self.answers.values()
            if (answer.dialog, answer.input) == (hold.id, hold.report.event.tool_input)
            if answer.arrived and answer.arrived - answer.given <= limits.ERRAND_AGE
        ]
        self.seen["allowed" if allows else "denied"] += 1
        self.seen["contested"] += len({answer.kind for answer in timely}) > 1
        if not allows:
            assert any(answer.kind == "deny" for answer in timely)
            return
        assert timely and timely[0].kind == "approve", "the first answer wins"
        assert any(one.kind == "approve" and now - one.arrived <= limits.ERRAND_AGE for one in timely)
        assert hold.id not in self.ran
        self.ran.add(hold.id)

    def post(self, path, *_, **__):
        """The hook tells the node, which may be gone."""
        if self.random.random() < 0.2:
            raise Interrupted("The node stopped.")
        *_, dialog_id, verdict = path.split("/")
        self.box.do(self.door.taken, dialog_id, allow=verdict == "allow")
        return SimpleNamespace(close=lambda: None)

    def run(self):
        weights = {self.hook: 25, self.carry: 22, self.answer: 16, self.wait: 10, self.ask: 3}
        weights |= {self.type: 2, self.change: 2, self.restart: 1}
        self.ask()
        for step in self.random.choices(list(weights), list(weights.values()), k=250):
            self.ask() if self.request.hook == "ended" and self.random.random() < 0.3 else step()
            for node in self.bus.nodes:
                assert set(node.store.column("SELECT id FROM dialogs WHERE state = 'approved'")) <= self.ran
        self.seen["late"] += sum((one.arrived or 0) - one.given > 60 for one in self.answers.values())
        self.box.seat("api", key=self.session.key).end()
        self.bus.advance(1)
        self.bus.sync()
        assert not any(node.ctx.tables.dialogs.waiting() for node in self.bus.nodes)


def test_a_tool_runs_only_on_a_timely_yes_to_that_very_request_and_at_most_once(tmp_path, monkeypatch):
    (tmp_path / "sessions").mkdir()
    seen = Counter()
    monkeypatch.setattr(hook, "log", lambda *_: None)
    for seed in range(12):
        race = Race(tmp_path, seed, seen)
        monkeypatch.setattr(hook, "time", SimpleNamespace(time=race.box.ctx.now))
        monkeypatch.setattr(hook, "os", race)
        race.run()
        race.box.store.close()
    cases = ("allowed", "denied", "contested", "keyboard first", "late", "stale in the hook")
    assert all(seen[case] for case in cases), seen
