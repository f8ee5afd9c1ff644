"""What must hold in every harness, told once. Each takes an open session and a seat that the test plays."""

import re

from tests.harness.model import Failure, Use

INSTRUCTIONS = "a chat reply does not reach the sender"


def answering(text):
    """The model's step that answers the entry which its inbox has just shown."""

    def step(request):
        asked = re.search(r"QUESTION ([0-9a-f]{16}) from \S+ to", request.news)[1]
        return Use("send", {"type": "ANSWER", "text": text, "re": asked})

    return step


def joins_and_sends(agent, peer):
    first, second = agent.turn("Mend the login", Use("send", {"type": "FACT", "text": "Hello"}))
    seat = agent.seat()
    assert f"You are seat {seat['seat']}" in first.whole and "Sent FACT" in second.news
    assert (seat["harness"], seat["liveness"], seat["focus"]) == (agent.name, "live", "Mend the login")
    assert [(entry["from"], entry["text"]) for entry in peer.inbox()] == [(seat["seat"], "Hello")]
    return seat["seat"]


def is_woken_once_by_a_question_and_not_by_a_fact(agent, peer):
    agent.becomes(wakeable=True)
    seat, made = agent.seat(), peer.call("Stats")["wakeups"]

    def post():
        assert not peer.send("FACT", "The build is green")["wakes"]
        assert peer.send("QUESTION", "Which port?", to=[seat["seat"]])["wakes"] == [seat["seat"]]

    bell, read, _ = agent.after(post, Use("inbox"), answering("8080"))
    assert (
        bell.news.count("[tieline] 1 waiting in your inbox: QUESTION") == 1 and "Which port" not in bell.news
    )
    assert "> Which port?" in read.news and "> The build is green" in read.news
    assert [entry["text"] for entry in peer.inbox()] == ["8080"]
    assert peer.call("Stats")["wakeups"] == made + 1 and agent.seat()["focus"] == seat["focus"]
    return bell


def holds_mail_for_the_turns_end_but_not_an_interrupt(agent, peer):
    name, sent = agent.seat()["seat"], []

    def post(_):
        sent.append(peer.send("REQUEST", "When you are done", to=[name]))
        sent.append(peer.send("REQUEST", "Stop that", to=[name], interrupt=True))
        return Use("agents")

    _, after_tool, at_the_end, read = agent.turn("Work on", post, "Finished.", Use("inbox"))
    held, urgent = (entry["id"] for entry in sent)
    assert sent[0]["queued"] and f"[tieline] 1 waiting in your inbox: REQUEST {urgent}." in after_tool.news
    assert f"REQUEST {held}" not in after_tool.news  # `agents` names it too, as the seat's task.
    assert held in at_the_end.news and "> When you are done" in read.news


def is_not_disturbed_in_a_dialog(agent, peer):
    sent = []

    def ask_during_the_dialog():
        agent.prompt("Make a file")
        agent.becomes(activity="needs_user")
        agent.shows(agent.dialog)
        sent.append(peer.send("QUESTION", "And now?", to=[agent.seat()["seat"]], interrupt=True))
        assert sent[0]["queued"] and set(peer.states(sent[0]["id"]).values()) == {"delivered"}
        agent.close_dialog("Enter")

    _, allowed, _ = agent.after(ask_during_the_dialog, agent.risk("touch made"), Use("inbox"))
    assert (agent.folder / "made").exists() and sent[0]["id"] in allowed.news


def is_woken_after_a_refused_dialog(agent, peer):
    agent.will(agent.risk("touch refused"))
    agent.prompt("Make another")
    agent.becomes(activity="needs_user")
    agent.shows(agent.dialog)
    peer.send("QUESTION", "After a refusal?", to=[agent.seat()["seat"]])
    _, read = agent.after(lambda: agent.close_dialog("Escape"), Use("inbox"))
    assert "> After a refusal?" in read.news and not (agent.folder / "refused").exists()


def comes_back_to_its_seat(agent, *flags):
    agent.becomes(liveness="gone")
    name = agent.seat()["seat"]
    agent.start(*flags).turn("Carry on")
    assert (agent.seat()["seat"], agent.seat()["liveness"]) == (name, "live")


def shares_its_seat_with_its_shell(agent):
    *_, last = agent.turn("Ask the shell", agent.shell("tieline whoami"))
    assert f"{agent.seat()['seat']}\nFrom other machines" in last.news.replace("\\n", "\n")


def keeps_its_mail_from_a_subagent(agent, peer, *, by_shell=False):
    task, fact = (
        ("Look in the shell", "Not for a shell") if by_shell else ("Look into the mail", "For the parent")
    )
    unread = agent.seat()["unread"]
    peer.send("FACT", fact)
    helper = agent.script.subagent(
        task, agent.shell("tieline inbox") if by_shell else Use("inbox"), "Looked."
    )
    agent.turn("Delegate", agent.delegate(task))
    agent.until(lambda: len(helper.requests) >= 2, "the subagent")
    assert f"> {fact}" in helper.requests[1].news and agent.seat()["unread"] == unread + 1
    assert "You are a subagent" in helper.requests[1].news
    if by_shell:
        agent.turn("Look yourself", agent.shell("tieline inbox"))
        assert agent.seat()["unread"] == 0


def keeps_its_seat_through_clear(agent, peer, on_screen):
    name = agent.seat()["seat"]
    agent.clear(on_screen)
    first, _ = agent.turn("Start afresh", Use("send", {"type": "FACT", "text": "Still me"}))
    assert on_screen not in first.whole and f"You are seat {name}" in first.whole
    assert [entry["from"] for entry in peer.inbox() if entry["text"] == "Still me"] == [name]
    assert "Start afresh" in is_woken_once_by_a_question_and_not_by_a_fact(agent, peer).whole


def hears_of_a_collision(agent):
    colleague = {"TIELINE_SEAT": "colleague"}
    agent.user.tieline("focus", "Notes", "--files", "notes.txt", cwd=agent.folder, env=colleague)

    def again(request):
        assert not (agent.folder / "notes.txt").exists()
        return agent.edit("notes.txt")

    _, warned, _ = agent.turn("Write the notes", agent.edit("notes.txt"), again)
    assert "#colleague declared it" in warned.news and (agent.folder / "notes.txt").exists()


def tells_of_a_turn_that_dies(agent, peer):
    agent.will(Use("inbox"), Failure())
    ask = peer.send("REQUEST", "Profile it.", to=[agent.seat()["seat"]])["id"]
    (notice,) = agent.until(lambda: [entry for entry in peer.inbox() if entry["re"] == ask], "the notice")
    assert "error" in notice["text"]
    agent.becomes(activity="idle", liveness="live")
    peer.call("Withdraw", id=ask)
