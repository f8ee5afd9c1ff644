import json

import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Claude


def test_a_claude_code_session_from_its_start_to_its_death(user, peer):
    claude = Claude(user, "api").start("--allowedTools", "Write,Bash(tieline *)")
    name = stories.joins_and_sends(claude, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(claude, peer)
    stories.hears_of_a_collision(claude)

    claude.prompt("/clear")
    claude.until(lambda: "Write the notes" not in claude.screen(), "a clear screen")
    stories.shares_its_seat_with_its_shell(claude)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer).news

    claude.kill()
    claude.becomes(liveness="gone")
    claude.start("--continue").becomes(seat=name, liveness="live", wakeable=True)


def test_a_wake_up_disturbs_neither_a_half_typed_prompt_nor_a_dialog_nor_a_subagent(user, peer):
    claude = Claude(user, "api").start()
    claude.type("Half a thought")
    stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer)
    assert "Half a thought" in claude.screen() and "Half a thought" not in claude.requests[-1].whole

    def ask_during_the_dialog():
        claude.press("Enter")
        claude.becomes(activity="needs_user")
        claude.shows("Do you want")
        sent = peer.send("QUESTION", "And now?", to=[claude.seat()["seat"]], interrupt=True)
        assert sent["queued"] and set(peer.states(sent["id"]).values()) == {"delivered"}
        claude.press("Enter")

    _, allowed, _ = claude.after(ask_during_the_dialog, claude.shell("touch made"), Use("inbox"))
    assert (claude.folder / "made").exists() and "1 waiting" in allowed.news

    peer.send("FACT", "For the parent")
    task = Use("Agent", {"description": "Look", "prompt": "Look", "run_in_background": False}, own=True)
    *_, peeked, _, read = claude.turn("Delegate", task, Use("inbox"), "Looked.", Use("inbox"))
    assert "You are a subagent" in peeked.news and "> For the parent" in read.news


@pytest.mark.parametrize("route", ["socket", "hook"])
def test_either_route_alone_wakes_claude_code(user, peer, route):
    claude = Claude(user, "api")
    path = user.home / (".claude/settings.json" if route == "socket" else ".claude.json")
    settings = json.loads(path.read_text())
    if route == "socket":
        for event in ("SessionStart", "Stop"):
            assert settings["hooks"][event][0]["hooks"].pop()["asyncRewake"]
    else:
        server = settings["mcpServers"]["tieline"]
        server["args"] = ["-u", "CLAUDE_CODE_MESSAGING_SOCKET", server["command"], *server["args"]]
        server["command"] = "env"
    path.write_text(json.dumps(settings))
    claude.start()
    for _ in range(2):
        stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer)
