import json

import pytest

from tests.harness import stories
from tests.harness.programs import Claude

pytestmark = pytest.mark.timeout(600)


def test_a_claude_code_session_from_its_start_to_its_death(user, peer):
    claude = Claude(user, "api").start("--allowedTools", "Write,Bash(tieline *)")
    stories.joins_and_sends(claude, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(claude, peer)
    stories.hears_of_a_collision(claude)

    claude.clear("Write the notes")
    stories.shares_its_seat_with_its_shell(claude)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer).news

    claude.prompt("/compact", lambda: "Compacted" in claude.screen())
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer).news

    stories.keeps_its_mail_from_a_subagent(claude, peer, by_shell=True)

    claude.kill()
    stories.comes_back_to_its_seat(claude, "--continue")


def test_a_wake_up_disturbs_neither_a_half_typed_prompt_nor_a_dialog_nor_a_subagent(user, peer):
    claude = Claude(user, "api").start()
    claude.type("Half a thought")
    stories.is_woken_once_by_a_question_and_not_by_a_fact(claude, peer)
    assert "Half a thought" in claude.screen() and "Half a thought" not in claude.requests[-1].whole
    claude.press("C-u")
    stories.is_not_disturbed_in_a_dialog(claude, peer)
    stories.is_woken_after_a_refused_dialog(claude, peer)
    stories.keeps_its_mail_from_a_subagent(claude, peer)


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
