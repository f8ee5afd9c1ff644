"""Cursor cannot be installed here. Its documented events go through the real hook and the real bridge."""

import json

import pytest

from tests.harness.clients import Bridge


class Conversation:
    def __init__(self, desk, name):
        self.desk, self.id = desk, name
        self.seat = self.hook("sessionStart")["additional_context"].split()[4]

    def hook(self, name, **fields):
        event = {"conversation_id": self.id, "workspace_roots": [str(self.desk.cwd)], "hook_event_name": name}
        done = self.desk.run("hook", "cursor", stdin=json.dumps(event | fields), cwd=self.desk.root)
        assert not done.stderr
        return json.loads(done.stdout or "null")

    def use(self, bridge, tool, **arguments):
        self.hook("beforeMCPExecution", tool_name=tool, tool_input=json.dumps(arguments))
        return bridge.use(tool, **arguments)

    def shown(self):
        return self.desk.operator().seats(all=True)[self.seat]


@pytest.fixture
def desk(lab):
    return lab.machine()


def test_two_conversations_share_one_server_and_each_has_its_own_seat_and_mail(desk):
    one, two, peer = Conversation(desk, "one"), Conversation(desk, "two"), desk.seat("web#peer")
    bridge = Bridge(desk, "cursor")
    assert one.seat != two.seat and one.seat.startswith(desk.json("whoami")["seat"].partition("#")[0])
    one.hook("beforeSubmitPrompt", prompt="Work")
    assert (one.shown()["activity"], two.shown()["activity"]) == ("busy", "idle")

    asked = peer.send("QUESTION", "Which port?", to=[one.seat], direct=True)["id"]
    assert asked in one.hook("stop", status="completed")["followup_message"]
    assert "Which port?" not in two.use(bridge, "inbox") and "Which port?" in one.use(bridge, "inbox")
    one.use(bridge, "send", type="ANSWER", re=asked, text="8080")
    assert [(entry["from"], entry["text"]) for entry in peer.inbox()] == [(one.seat, "8080")]
    assert not one.hook("stop", status="completed")
    assert one.shown()["activity"] == "idle" and not one.shown()["wakeable"]
    one.hook("sessionEnd", reason="user_close")
    assert (one.shown()["liveness"], two.shown()["liveness"] == "gone") == ("gone", False)


def test_an_edit_of_anothers_file_is_held_back_once_and_a_turn_that_dies_is_told(desk):
    one, peer = Conversation(desk, "one"), desk.seat("web#peer")
    desk.run("focus", "tax", "--files", "tax.py", env={"TIELINE_SEAT": "colleague"})
    edit = {"tool_name": "Write", "tool_input": {"file_path": str(desk.cwd / "tax.py")}}
    held = one.hook("preToolUse", **edit)
    assert held["permission"] == "deny" and "#colleague" in held["agent_message"]
    assert not one.hook("preToolUse", **edit)

    asked = peer.send("REQUEST", "Profile it.", to=[one.seat])["id"]
    one.use(Bridge(desk, "cursor"), "inbox")
    assert not one.hook("stop", status="error")
    assert ["error" in entry["text"] for entry in peer.inbox() if entry["re"] == asked] == [True]
