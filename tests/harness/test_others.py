import pytest

from tests.harness import stories
from tests.harness.model import Use
from tests.harness.programs import Claude, Codex, Gemini, OpenCode

pytestmark = pytest.mark.timeout(600)


def test_a_codex_session_from_its_start_to_its_end(user, peer):
    codex = Codex(user, "api").start()
    stories.joins_and_sends(codex, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(codex, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(codex, peer)
    assert stories.INSTRUCTIONS not in stories.is_woken_once_by_a_question_and_not_by_a_fact(codex, peer).news
    stories.hears_of_a_collision(codex)
    stories.is_not_disturbed_in_a_dialog(codex, peer)

    # After Esc, Codex would keep a queued doorbell back, so the seat does not claim that it can be woken.
    codex.will(codex.risk("touch refused"))
    codex.prompt("Make another")
    codex.shows(codex.dialog)
    sent = peer.send("QUESTION", "After a refusal?", to=[codex.seat()["seat"]])
    codex.close_dialog("Escape")
    codex.becomes(activity="idle", wakeable=False)
    assert sent["id"] in codex.turn("Go on", Use("inbox"))[0].news
    stories.is_woken_once_by_a_question_and_not_by_a_fact(codex, peer)

    stories.keeps_its_seat_through_clear(codex, peer, "Go on")
    stories.keeps_its_mail_from_a_subagent(codex, peer)
    codex.kill()
    user.run("codex", "app-server", "daemon", "stop")
    stories.comes_back_to_its_seat(codex, "resume", "--last")


def test_an_opencode_session_from_its_start_to_its_death(user, peer):
    opencode = OpenCode(user, "api").start()
    stories.joins_and_sends(opencode, peer)
    assert stories.INSTRUCTIONS in stories.is_woken_once_by_a_question_and_not_by_a_fact(opencode, peer).news
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(opencode, peer)
    stories.shares_its_seat_with_its_shell(opencode)
    stories.hears_of_a_collision(opencode)
    stories.is_not_disturbed_in_a_dialog(opencode, peer)
    stories.is_woken_after_a_refused_dialog(opencode, peer)
    stories.keeps_its_seat_through_clear(opencode, peer, "Make another")
    stories.keeps_its_mail_from_a_subagent(opencode, peer)
    stories.keeps_its_mail_from_a_subagent(opencode, peer, by_shell=True)
    opencode.kill()
    stories.comes_back_to_its_seat(opencode, "--continue")


def test_gemini_cannot_be_woken_says_so_and_gets_its_mail_with_the_next_turn(user, peer):
    gemini = Gemini(user, "api").start("--approval-mode", "auto_edit")
    name = stories.joins_and_sends(gemini, peer)
    sent = peer.send("QUESTION", "Which port?", to=[name])
    assert "next turn" in " ".join(sent["notices"]) and not gemini.seat()["wakeable"]
    prompted, _, _ = gemini.turn("Carry on", Use("inbox"), stories.answering("8080"))
    assert sent["id"] in prompted.news and [entry["text"] for entry in peer.inbox()] == ["8080"]
    stories.holds_mail_for_the_turns_end_but_not_an_interrupt(gemini, peer)
    stories.is_not_disturbed_in_a_dialog(gemini, peer)
    stories.hears_of_a_collision(gemini)
    stories.keeps_its_mail_from_a_subagent(gemini, peer)

    gemini.prompt("/quit", lambda: gemini.seat()["liveness"] == "gone")
    stories.comes_back_to_its_seat(gemini, "--resume", "latest", "--yolo")
    gemini.clear("Carry on")
    stories.shares_its_seat_with_its_shell(gemini)
    stories.keeps_its_mail_from_a_subagent(gemini, peer, by_shell=True)
    gemini.turn("Send again", Use("send", {"type": "FACT", "text": "Still me"}))
    assert [entry["from"] for entry in peer.inbox() if entry["text"] == "Still me"] == [name]


@pytest.mark.parametrize("program", [Claude, Codex, Gemini, OpenCode])
def test_a_headless_run_joins_silently_and_ends_although_mail_waits(user, peer, program):
    agent = program(user, "api")

    def ask_it(_):
        assert not peer.send("QUESTION", "Which port?", to=[agent.seat()["seat"]])["wakes"]
        return "Done."

    agent.will(Use("send", {"type": "FACT", "text": "Hello"}), ask_it)
    agent.headless("Say hello")
    assert len(agent.requests) == 2 and "[tieline]" not in agent.requests[-1].whole
    seat = agent.seat()
    assert [entry["from"] for entry in peer.inbox() if entry["text"] == "Hello"] == [seat["seat"]]
    assert (seat["headless"], seat["liveness"], seat["unread"]) == (True, "gone", 1)


def test_codex_wakes_claude_code_on_another_machine_and_is_woken_by_the_answer(sandbox, user):
    box = sandbox.user("box")
    user.tieline("up", "--listen", "127.0.0.1:7400")
    box.tieline("join", user.tieline("invite", "box")["code"])
    claude, codex = Claude(user, "api").start(), Codex(box, "web").start()
    claude.becomes(wakeable=True)
    address = claude.seat()["seat"].replace("#", "@desk#")
    watcher = box.seat("tests#watcher")
    codex.until(lambda: address in watcher.seats(), "the remote seat")

    def once_codex_is_idle(request):
        codex.becomes(activity="idle", wakeable=True)
        return stories.answering("8080")(request)

    claude.will(Use("inbox"), once_codex_is_idle, "Answered.")
    fact = Use("send", {"type": "FACT", "text": "Starting"})
    question = Use("send", {"type": "QUESTION", "text": "Which port?", "to": [address]})
    *_, bell, read = codex.turn("Ask for the port", fact, question, "Asked.", Use("inbox"))
    assert "1 waiting in your inbox: ANSWER" in bell.news and "> 8080" in read.news and "remote" in read.news
    claude.until(lambda: not claude.script.steps, "the end of its turn")
    assert len(claude.requests) == 3 and "inbox: QUESTION" in claude.requests[0].news
