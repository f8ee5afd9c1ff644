import pytest

from tests.oncall.world import World
from tieline import limits
from tieline.errors import Conflict, Forbidden, TooLarge
from tieline.rules import dialogs
from tieline.rules.authority import Power
from tieline_proto.events_pb2 import Errand

ID, SEAT, INPUT = "d1a1090000000000", "api#run-12345678", '{"command": "make deploy"}'


class Scene(World):
    def __init__(self, folder):
        super().__init__(folder)
        self.dialogs, self.errands = self.box.core.on_call.dialogs, self.box.core.on_call.commands.errands
        self.trust("desk", True)
        self.box.do(self.dialogs.open, ID, SEAT, "Bash", INPUT)
        self.bus.sync()

    def trust(self, host, allowed):
        self.box.do(self.box.ctx.tables.trust.choose, host, Power.APPROVE, allowed=allowed)

    def say(self, kind, device="desk", delay=0, seen=INPUT):
        now = self.errands.do(device, Errand(kind="clock")).position
        self.bus.now += delay
        errand = Errand(kind=kind, subject=ID, position=now, digest=dialogs.digest(SEAT, "Bash", seen))
        self.box.do(self.errands.do, device, errand)

    def take(self):
        state, verdict = self.box.do(self.dialogs.take, ID)
        self.bus.sync()
        return state, verdict.allow

    def listed(self, node):
        return [(one.seat, one.input, one.state) for one in node.core.on_call.dialogs.waiting()]


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def test_only_machines_that_hold_approve_see_or_answer_a_dialog(scene):
    assert scene.listed(scene.desk) == [("api@box#run-12345678", INPUT, "open")]
    assert not any(b"deploy" in body for body in scene.other.store.column("SELECT body FROM journal"))
    with pytest.raises(Forbidden):
        scene.say("approve", "other")
    scene.trust("desk", False), scene.trust("other", True)
    scene.settle()
    assert not scene.listed(scene.desk) and scene.listed(scene.other)


def test_the_first_answer_wins_and_is_approved_only_once_it_is_taken(scene):
    scene.say("approve")
    with pytest.raises(Conflict, match="already answered"):
        scene.say("deny", "")
    scene.bus.sync()
    assert scene.listed(scene.desk)[0][2] == "answered"
    assert scene.take() == scene.take() == ("approved", True)
    assert not scene.listed(scene.desk)


def test_an_approval_is_void_if_late_for_another_input_or_after_the_dialog_closed(scene):
    with pytest.raises(Conflict, match="over a minute"):
        scene.say("approve", delay=limits.ERRAND_AGE + 1)
    with pytest.raises(Conflict, match="no longer what you saw"):
        scene.say("approve", seen='{"command": "make"}')
    scene.settle(30 * limits.DAY)
    assert scene.take() == ("open", False)
    scene.box.do(scene.dialogs.close_of, SEAT)
    with pytest.raises(Conflict, match="already closed"):
        scene.say("approve")
    assert scene.take() == ("closed", False)


def test_a_yes_that_the_session_does_not_take_in_time_lapses(scene):
    scene.say("approve", "")
    scene.bus.now += limits.ERRAND_AGE + 1
    assert scene.take() == ("open", False)


def test_an_input_that_cannot_be_shown_whole_cannot_be_allowed(scene):
    with pytest.raises(TooLarge):
        scene.box.do(scene.dialogs.open, "0" * 16, SEAT, "Write", "x" * (limits.DIALOG_INPUT + 1))
