"""Which seat a session has, and whose mail is whose, as people really use their harnesses."""

import json

import pytest

from tests.harness.clients import Bridge, Host, Session


@pytest.fixture
def desk(lab):
    return lab.machine()


@pytest.fixture
def peer(desk):
    return desk.seat("web#peer")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_session_in_two_terminals_is_live_and_woken_while_either_runs(desk, peer, is_killed):
    first = Session(desk, "same")
    waiting = first.waiter()
    second = Session(desk, "same")
    second.waiter()
    second.hook("UserPromptSubmit", prompt="Work")
    if not is_killed:
        second.hook("SessionEnd", reason="other")
    second.process.kill()
    second.process.wait()
    assert (first.seat()["liveness"], first.seat()["wakeable"]) == ("live", True)
    sent = peer.send("QUESTION", "Which port?", to=[first.name])
    assert waiting.wait(60) == 2 and sent["id"] in waiting.stderr.read()
    first.process.kill()
    first.process.wait()
    assert first.seat()["liveness"] == "gone"


def test_the_waiter_of_a_closed_terminal_takes_no_wake_up_from_the_open_one(desk, peer):
    first = Session(desk, "same")
    orphan, second = first.waiter(), Session(desk, "same")
    first.hook("SessionEnd", reason="other")
    sent = peer.send("QUESTION", "Which port?", to=[second.name])
    assert orphan.wait(60) == 0 and peer.states(sent["id"]) == {second.name: "delivered"}
    assert second.seat()["liveness"] == "live"


def test_a_codex_seat_outlasts_clear_and_the_late_end_of_the_old_session(desk, peer):
    daemon = Host(desk, "codex", "app-server")
    seat = daemon.seat("old", "SessionStart", source="startup")
    daemon.hook("old", "Stop")
    assert daemon.seat("new", "SessionStart", source="clear") == seat
    daemon.hook("old", "SessionEnd")
    assert peer.seats()[seat]["liveness"] == "live"
    daemon.hook("new", "SessionEnd")
    assert daemon.seat("newer", "SessionStart", source="clear") == seat


def test_after_clear_codex_takes_no_seat_that_may_be_another_windows(desk):
    daemon = Host(desk, "codex", "app-server")
    seats = [daemon.seat(name, "SessionStart", source="startup") for name in ("one", "two")]
    for name in ("one", "two"):
        daemon.hook(name, "Stop")
    assert daemon.seat("new", "SessionStart", source="clear") not in seats


@pytest.mark.parametrize(("subcommand", "is_idle"), [("tui", True), ("tui", False), ("serve", True)])
def test_a_new_opencode_session_has_the_seat_only_of_an_idle_one_in_its_own_window(desk, subcommand, is_idle):
    opencode = Host(desk, "opencode", subcommand)
    seat = opencode.seat("old", "start", source="startup")
    opencode.hook("old", "idle" if is_idle else "tool")
    assert (opencode.seat("new", "start", source="startup") == seat) == (subcommand == "tui" and is_idle)


def test_a_subagents_shell_sees_its_parents_mail_and_leaves_it_unread(desk, peer):
    def shell(command, **who):
        call = {"tool_name": "Bash", "tool_input": {"command": f"tieline {command}"}, **who}
        assert session.hook("PreToolUse", **call) is None
        done = desk.run(*command.split(), env=session.env, code=None)
        session.hook("PostToolUse", **call)
        return done.stdout + done.stderr

    session = Session(desk, "first")
    peer.send("FACT", "For the parent", to=[session.name])
    said = shell("inbox", agent_id="helper")
    assert "For the parent" in said and "You are a subagent" in said and session.seat()["unread"] == 1
    assert "may not take" in shell("wait --once", agent_id="helper")
    session.hook("PreToolUse", tool_name="Bash", tool_input={"command": "sleep 600"}, agent_id="helper")
    assert "For the parent" in shell("inbox") and session.seat()["unread"] == 0


def test_a_program_that_is_not_claude_code_gets_no_seat_from_its_hooks(desk):
    session = Session(desk, "outer")
    start = json.dumps({"session_id": "cursor", "hook_event_name": "SessionStart"})
    for inherited in ({"CLAUDE_PROJECT_DIR": str(desk.cwd)}, session.env):
        for flags in ((), ("--wait",)):
            done = desk.run("hook", "claude", *flags, stdin=start, env=inherited, timeout=14)
            assert (done.stdout, done.stderr) == ("", "")
    assert list(desk.operator().seats(all=True)) == [session.name]


def test_in_plan_mode_claude_is_spared_only_the_dialogs_that_its_settings_spare_it(desk):
    def is_allowed(tool, mode="plan", **arguments):
        asked = {"tool_name": tool, "tool_input": arguments, "permission_mode": mode}
        output = session.hook("PermissionRequest", **asked)
        return bool(output) and output["hookSpecificOutput"]["decision"] == {"behavior": "allow"}

    desk.run("install", "claude")
    session = Session(desk, "first")
    assert is_allowed("mcp__tieline__inbox") and session.seat()["activity"] != "needs_user"
    assert not is_allowed("Bash") and not is_allowed("mcp__tieline__inbox", "default")
    assert not is_allowed("mcp__tieline__entry", action="save")
    (desk.cwd / ".claude").mkdir()
    (desk.cwd / ".claude/settings.json").write_text('{"permissions": {"ask": ["mcp__tieline__send"]}}')
    assert is_allowed("mcp__tieline__inbox") and not is_allowed("mcp__tieline__send")


def test_geminis_own_argument_is_ignored(desk):
    assert "Sent" in Bridge(desk, "gemini").use("send", type="FACT", text="Hello", wait_for_previous=True)


def test_a_greeting_does_not_say_that_nothing_waits_while_an_answer_is_owed(desk, peer):
    session = Session(desk, "first")
    peer.send("QUESTION", "Which port?", to=[session.name])
    session.json("inbox")
    greeting = session.context("SessionStart", source="compact")
    assert "You owe an answer" in greeting and "Nothing waits" not in greeting


def test_an_edit_that_failed_is_not_said_to_have_been_made(desk):
    session, other = Session(desk, "first"), Session(desk, "second")
    other.json("focus", "Notes", "--files", "notes.md")
    edit = {"tool_name": "Edit", "tool_input": {"file_path": "notes.md"}}
    assert session.hook("PostToolUseFailure", error="No such text", **edit) is None
    assert "You edited" in session.context("PostToolUse", **edit)
