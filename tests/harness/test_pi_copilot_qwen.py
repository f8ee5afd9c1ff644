"""pi, Copilot CLI and Qwen Code, for real. Each is started once."""

import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Copilot, Pi, Qwen

pytestmark = pytest.mark.timeout(900)


def test_a_pi_session_from_its_start_to_its_death(user, peer):
    pi = Pi(user, "api").start()
    pi.becomes(wakeable=True)
    stories.joins_and_sends(pi, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(pi, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(pi, peer)
    stories.shares_its_seat_with_its_shell(pi)
    stories.hears_of_a_collision(pi)
    stories.tells_of_a_turn_that_dies(pi, peer)
    stories.keeps_its_seat_through_clear(pi, peer, "Write the notes")
    pi.kill()
    stories.comes_back_to_its_seat(pi, "--continue")


def test_a_copilot_session_from_its_start_to_its_death_in_a_project_set_up_for_claude_code(user, peer):
    copilot = Copilot(user, "api")
    user.tieline("install", "claude", "--project", cwd=copilot.folder)
    copilot.start("--allow-tool=write", "--allow-tool=shell(tieline:*)").becomes(wakeable=True)
    stories.joins_and_sends(copilot, peer)
    stories.is_woken_once_by_a_question_and_not_by_a_fact(copilot, peer)
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(copilot, peer)
    stories.shares_its_seat_with_its_shell(copilot)
    stories.hears_of_a_collision(copilot)
    stories.is_not_disturbed_in_a_dialog(copilot, peer)
    stories.is_woken_after_a_refused_dialog(copilot, peer)
    stories.keeps_its_mail_from_a_subagent(copilot, peer)
    stories.keeps_its_mail_from_a_subagent(copilot, peer, by_shell=True)
    stories.tells_of_a_turn_that_dies(copilot, peer)
    stories.keeps_its_seat_through_clear(copilot, peer, "Look yourself")
    copilot.prompt("/exit", lambda: copilot.seat()["liveness"] == "gone")
    stories.comes_back_to_its_seat(copilot, "--continue")


def test_a_qwen_session_from_its_start_to_its_end(user, peer):
    qwen = Qwen(user, "api").start("--allowed-tools", "Bash(tieline *)")
    qwen.becomes(wakeable=True)
    stories.joins_and_sends(qwen, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(qwen, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(qwen, peer)
    stories.shares_its_seat_with_its_shell(qwen)
    stories.hears_of_a_collision(qwen)
    stories.is_not_disturbed_in_a_dialog(qwen, peer)
    stories.is_woken_after_a_refused_dialog(qwen, peer)

    peer.send("FACT", "For the parent")
    helper = qwen.script.subagent("Look about", Use("inbox"), Use("inbox", {"advance": False}), "Looked.")
    qwen.turn("Delegate", qwen.delegate("Look about"))
    _, sent_back, peeked = helper.requests
    assert "You are a subagent" in sent_back.news and "> For the parent" in peeked.news
    assert qwen.seat()["unread"] == 1
    stories.keeps_its_mail_from_a_subagent(qwen, peer, by_shell=True)

    stories.tells_of_a_turn_that_dies(qwen, peer)
    stories.keeps_its_seat_through_clear(qwen, peer, "Look yourself")
    qwen.prompt("/quit", lambda: qwen.seat()["liveness"] == "gone")
    stories.comes_back_to_its_seat(qwen, "--continue")
