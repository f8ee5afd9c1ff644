import json
import os
import shutil
import signal

import pytest

from tests.harness.clients import Session
from tests.support.machines import until

INSTRUCTIONS = "a chat reply does not reach the sender"


@pytest.fixture
def desk(lab):
    return lab.machine()


@pytest.fixture
def peer(desk):
    return desk.seat("web#peer")


@pytest.fixture
def session(desk):
    return Session(desk, "first")


def test_a_session_is_told_its_seat_and_what_waits(desk, peer, session):
    assert session.name in session.greeting and "Nothing waits" in session.greeting
    session.hook("SessionEnd", reason="other")
    assert session.seat()["liveness"] == "gone"
    peer.send("QUESTION", "Which port?", to=[session.name])
    resumed = Session(desk, "first")
    assert resumed.name == session.name and "1 unread" in resumed.greeting


def test_activity_and_the_doing_line_follow_the_turn(session):
    assert (session.seat()["activity"], session.seat()["wakeable"]) == ("idle", False)
    assert session.hook("UserPromptSubmit", prompt="\n Mend the login \ud83d\nand more") is None
    assert (session.seat()["activity"], session.seat()["focus"]) == ("busy", "Mend the login ?")
    for event, activity in [("PermissionRequest", "needs_user"), ("PostToolUse", "busy"), ("Stop", "idle")]:
        assert session.hook(event) is None
        assert session.seat()["activity"] == activity
    session.hook("UserPromptSubmit", prompt="[tieline] 1 waiting in your inbox: FACT 1 from a#b.")
    session.hook("PostToolUseFailure", is_interrupt=True)
    assert (session.seat()["activity"], session.seat()["focus"]) == ("idle", "Mend the login ?")
    session.json("focus", "Declared")
    session.hook("UserPromptSubmit", prompt="Another")
    assert session.seat()["focus"] == "Declared"


def test_a_setting_keeps_prompts_private(lab):
    session = Session(lab.machine(share_prompts="off"), "first")
    session.hook("UserPromptSubmit", prompt="A secret")
    assert session.seat()["focus"] is None


def test_mail_sent_just_before_a_turn_ends_makes_one_wake_up(desk, peer, session):
    waiting = session.waiter()
    session.hook("UserPromptSubmit", prompt="Work")
    sent = peer.send("QUESTION", "Secret words?", to=[session.name])
    assert sent["queued"] and session.hook("PostToolUse") is None
    kept = session.hook("Stop")
    assert kept["decision"] == "block" and sent["id"] in kept["reason"] and "Secret" not in kept["reason"]
    assert session.hook("Stop", stop_hook_active=True) is None
    assert waiting.poll() is None and desk.call("Stats")["wakeups"] == 1


def test_a_turn_is_kept_open_once_and_later_mail_wakes_the_idle_seat(peer, session):
    waiting = session.waiter()
    session.hook("UserPromptSubmit", prompt="Work")
    sent = peer.send("QUESTION", "More?", to=[session.name])
    assert session.hook("Stop", stop_hook_active=True) is None
    assert waiting.wait(60) == 2 and sent["id"] in waiting.stderr.read()


def test_an_interrupt_is_shown_after_the_tool_call_but_never_during_a_dialog(peer, session):
    waiting = session.waiter()
    session.hook("PermissionRequest")
    plain = peer.send("QUESTION", "Later?", to=[session.name])
    urgent = peer.send("REQUEST", "Stop that", to=[session.name], interrupt=True)
    assert peer.states(urgent["id"]) == {session.name: "delivered"}
    note = session.context("PostToolUse")
    assert urgent["id"] in note and plain["id"] not in note and waiting.poll() is None


def test_instructions_come_with_the_first_arrival_and_again_after_compaction(peer, session):
    def arrival(text):
        peer.send("QUESTION", text, to=[session.name])
        return session.hook("Stop")["reason"]

    assert INSTRUCTIONS in arrival("One?")
    assert "\n" not in arrival("Two?")
    assert session.name in session.context("SessionStart", source="compact")
    assert session.seat()["activity"] == "busy"
    assert INSTRUCTIONS in arrival("Three?")


def test_a_prompt_brings_what_could_not_wake_the_seat(peer, session):
    peer.send("FACT", "The build is green")
    assert "1 unread" in session.context("UserPromptSubmit", prompt="Work")
    assert session.hook("Stop") is None
    sent = peer.send("QUESTION", "Which port?", to=[session.name])
    assert any("next turn" in notice for notice in sent["notices"])
    assert sent["id"] in session.context("UserPromptSubmit", prompt="More work")


def test_the_seat_outlasts_clear_but_not_a_switch_to_another_conversation(desk, session):
    session.hook("SessionEnd", reason="clear")
    assert session.seat()["liveness"] == "live"
    session.id = "second"
    assert session.name in session.context("SessionStart", source="clear")
    assert session.json("whoami")["seat"] == session.name
    session.hook("SessionEnd", reason="resume")
    session.id = "another"
    assert session.name not in session.context("SessionStart", source="resume")
    assert session.name not in desk.operator().seats()


def test_parallel_subagents_leave_the_mail_to_their_parent(desk, peer, session):
    session.hook("UserPromptSubmit", prompt="Work")
    sent = peer.send("REQUEST", "Stop that", to=[session.name], interrupt=True)
    events = ["PostToolUse", "Stop", "UserPromptSubmit", "SessionStart", "SessionEnd"]
    hooks = [desk.spawn("hook", "claude", env=session.env, stdin=-1) for _ in events]
    for hook, name in zip(hooks, events, strict=True):
        with hook.stdin:
            hook.stdin.write(session.event(name, agent_id=f"helper-{name}"))
    assert [hook.stdout.read() for hook in hooks] == [""] * len(events)
    assert sent["id"] in session.hook("Stop")["reason"]


def test_a_headless_run_joins_silently_and_is_never_held(desk, peer):
    session = Session(desk, "script", CLAUDE_CODE_SESSION_ATTENDED="0")
    assert session.greeting is None and session.seat()["headless"]
    peer.send("QUESTION", "Which port?", to=[session.name], interrupt=True)
    assert [session.hook(name) for name in ("UserPromptSubmit", "PostToolUse", "Stop")] == [None] * 3
    assert not desk.run("hook", "claude", "--wait", stdin=session.event("Stop"), env=session.env).stderr


def test_a_second_session_cannot_displace_a_named_seat_and_keeps_its_own(desk):
    holder = Session(desk, "first", TIELINE_SEAT="Reviewer")
    other = Session(desk, "second")
    other.id, other.variables["TIELINE_SEAT"] = "third", "reviewer"
    assert holder.name == "work#reviewer"
    assert "held by another" in other.context("SessionStart", source="startup")
    holder.hook("SessionEnd")
    other.hook("UserPromptSubmit", prompt="Work")
    assert holder.seat()["liveness"] == "gone"
    assert Session(desk, "fourth", TIELINE_SEAT="reviewer").name == holder.name


def test_an_edit_that_meets_another_seats_work_gets_one_note(desk, session):
    def edit(who, name, **fields):
        return who.context("PostToolUse", tool_name="Edit", tool_input={"file_path": name}, **fields)

    other = Session(desk, "second")
    other.json("focus", "Login", "--files", "src/login")
    assert f"{other.name} declared" in edit(session, "src/login/form.py")
    assert edit(session, str(desk.cwd / "src/login/form.py")) is None
    assert edit(session, "notes.md") is None
    assert f"{session.name} just edited" in edit(other, "notes.md", agent_id="helper")
    assert edit(other, "bad\0name").count("[tieline]") == 1  # Only the word of the first edit.
    assert edit(other, "bad\0name") is None


def test_a_first_edit_of_a_file_that_another_seat_holds_is_held_back_once(desk, session):
    other, edit = Session(desk, "second"), {"tool_name": "Write", "tool_input": {"file_path": "notes.md"}}
    assert other.hook("PreToolUse", **edit) is other.hook("PostToolUse", **edit) is None
    held = session.hook("PreToolUse", **edit)["hookSpecificOutput"]
    assert (
        held["permissionDecision"] == "deny"
        and f"{other.name} just edited" in held["permissionDecisionReason"]
    )
    assert session.hook("PreToolUse", **edit) is session.hook("PostToolUse", **edit) is None
    assert f"{session.name} has edited notes.md" in other.context("PostToolUse", tool_name="Read")
    assert other.json("inbox")["entries"] == []


def test_a_turn_that_dies_on_a_usage_limit_wakes_the_seat_that_waits_for_it(session, peer):
    ask = peer.send("REQUEST", "Profile it.", to=[session.name])["id"]
    session.json("inbox"), session.hook("StopFailure", error="rate_limit")
    (notice,) = peer.inbox()
    assert notice["wakes"] and notice["re"] == ask and "usage limit" in notice["text"]


def test_restarts_and_a_killed_harness_leave_no_ghosts(desk, peer):
    for number in range(5):
        session = Session(desk, f"run {number}")
        waiting = session.waiter()
        session.process.kill()
        session.process.wait()
        assert session.seat()["liveness"] == "gone"
        assert waiting.wait(60) == 0
    assert list(peer.seats()) == [peer.name]
    peer.send("QUESTION", "Still there?", to=[session.name])
    assert session.hook("Stop") is None
    assert "has ended" in desk.fails("inbox", env=session.env)
    assert session.seat()["unread"] == 1


def test_a_reader_killed_after_its_wake_up_leaves_the_entry_unread(desk, peer, session):
    waiting = session.waiter()
    sent = peer.send("QUESTION", "Which port?", to=[session.name])
    assert waiting.wait(60) == 2
    session.process.kill()
    session.process.wait()
    assert [entry["id"] for entry in Session(desk, "first").json("inbox")["entries"]] == [sent["id"]]


def test_a_waiting_hook_outlives_the_node_and_gives_way_to_the_next(desk, peer, session):
    first, second = session.waiter(), session.waiter()
    assert first.wait(60) == 0
    desk.kill()
    until(lambda: desk.pid and desk.run("up") and session.seat()["wakeable"], "the hook to start a node")
    desk.down()
    desk.up()
    peer.send("QUESTION", "Which port?", to=[session.name])
    assert second.wait(60) == 2


@pytest.mark.parametrize("flags", [(), ("--wait",)])
def test_malformed_input_is_logged_and_nothing_else(desk, flags):
    odd = [b"", b"{", b"[]", b"\xff\xfe", b'{"session_id": 7}', b"[" * 100_000, b" " * 20_000_000]
    for given in odd:
        done = desk.run("hook", "claude", *flags, stdin=given)
        assert (done.stdout, done.stderr) == ("", "")
    assert desk.log().count("WARNING") == len(odd)
    assert not desk.operator().seats()


def test_odd_fields_and_unknown_events_are_ignored(desk, session):
    assert session.hook("SomethingNew") is None
    assert (
        session.hook("PostToolUse", cwd=None, tool_name="Edit", tool_input=[1], tool_response="x" * 3_000_000)
        is None
    )
    assert session.seat()["activity"] == "busy" and "WARNING" not in desk.log()


def test_a_hook_starts_the_node_and_gives_up_quietly_on_one_that_is_broken_or_hung(lab):
    desk = lab.machine(up=False)
    start = json.dumps({"session_id": "s", "hook_event_name": "SessionStart"})
    desk.home.make()
    (desk.root / "state/config.toml").write_text("nonsense =")
    done = desk.run("hook", "gemini", stdin=start)
    assert (done.stdout, done.stderr) == ("", "") and "config.toml" in desk.log()
    (desk.root / "state/config.toml").unlink()
    until(lambda: "You are seat" in desk.run("hook", "gemini", stdin=start).stdout, "the greeting")
    os.kill(desk.pid, signal.SIGSTOP)
    done = desk.run("hook", "gemini", stdin=start)
    assert (done.stdout, done.stderr) == ("", "") and "does not answer" in desk.log()


def test_a_command_belongs_to_the_innermost_harness_around_it(desk, session):
    (desk.root / "codex").symlink_to(shutil.which("bash"))
    desk.prefix = [desk.root / "codex", "-c", '"$@"; exit', "-"]
    inner = desk.json("whoami", env=session.env | {"CODEX_SESSION_ID": "inner"})["seat"]
    assert inner != session.name and desk.operator().seats(all=True)[inner]["harness"] == "codex"
    assert session.json("whoami")["seat"] == session.name


def test_in_gemini_a_tool_that_runs_inside_a_delegation_is_a_subagents(desk):
    def marked(*events):
        for name, tool in [*events, ("BeforeTool", "mcp_tieline_inbox")]:
            event = {"session_id": "s", "hook_event_name": name, "tool_name": tool}
            output = desk.run("hook", "gemini", stdin=json.dumps(event)).stdout
        return "_subagent" in output

    begins, ends = ("BeforeTool", "invoke_agent"), ("AfterTool", "invoke_agent")
    assert marked(begins, begins, ends) and not marked(ends)
    assert marked(begins) and not marked(("AfterAgent", ""))


@pytest.mark.parametrize("has_exited", [True, False])
def test_a_hook_that_outlives_its_headless_run_does_not_bring_the_seat_back(desk, has_exited):
    session = Session(desk, "first", CLAUDE_CODE_SESSION_ATTENDED="0")
    if has_exited:
        session.process.kill()
        session.process.wait()
    session.variables = {}  # Nothing leads from the hook to its harness any more.
    session.hook("Stop")
    session.process.kill()
    session.process.wait()
    assert (session.seat()["liveness"], session.seat()["headless"]) == ("gone", True)
    session.hook("SessionStart", source="resume")
    assert session.seat()["liveness"] == "live"
