"""Agents on call, with the four real harnesses and their adapters."""

import re

import pytest

from tests.harness.model import Use
from tests.harness.programs import Claude, Codex, Gemini, OpenCode
from tests.harness.sandbox import HARNESSES, until
from tests.oncall.boxes import answer
from tests.support.needs import lacking
from tests.support.repos import Repo

# Rules of the owner's own that let the harness edit and run unasked. A question must not get through by them.
# OpenCode itself adds a `$schema` to any settings file that has none.
LAX = {
    "claude": (".claude/settings.local.json", '{"permissions": {"allow": ["Write", "Bash"]}}'),
    "gemini": (".gemini/settings.json", '{"tools": {"allowed": ["write_file", "run_shell_command"]}}'),
    "opencode": ("opencode.json", '{"$schema": "x", "permission": {"edit": "allow", "bash": "allow"}}'),
}


def latest_ask(request):
    return re.findall(r"(?:REQUEST|QUESTION) ([0-9a-f]{16})", request.whole)[-1]


def answering(words, **fields):
    return lambda request: Use("send", {"type": "ANSWER", "re": latest_ask(request), "text": words, **fields})


@pytest.mark.parametrize("harness", [Claude, Codex, Gemini, OpenCode])
def test_a_request_from_afar_starts_an_agent_that_commits_is_resumed_and_cannot_be_asked_to_edit(
    sandbox, harness
):
    if not all((HARNESSES / adapter).exists() for adapter in ("claude-agent-acp", "codex-acp")):
        lacking("the adapters are not installed: run .ci/harnesses")
    desk, box = sandbox.user("desk"), sandbox.user("box")
    desk.tieline("up", "--host", "desk", "--listen", "127.0.0.1:7447")
    box.tieline("join", desk.tieline("invite", "box")["code"])
    repo = Repo.new(box.home / "api")
    clone, checkout = repo.clone(desk.home / "api"), repo.path
    agent = harness(box, "api")
    variables = agent.env | {"GEMINI_MODEL": "gemini-2.5-flash"}
    box.write("agent.env", "".join(f"{name}={value}\n" for name, value in variables.items()))
    terms = ("--for", "desk", "--allow", "mkdir *", "--allow", "cp *", "--env-file", box.home / "agent.env")
    box.tieline("oncall", "add", agent.name, *terms, cwd=checkout)
    lead = desk.seat("web#lead")
    until(lambda: "api@box" in lead.seats(), "the project on desk")

    def edit(request):
        agent.folder = next((box.home / ".tieline/worktrees").iterdir())
        return agent.edit("new.txt")

    def finished(ask):
        try:
            return answer(lead, ask)
        finally:
            print(box.run("tieline", "logs", ask))

    agent.will(
        Use("inbox"), edit, agent.risk("cp README copy.txt"), answering("Added.", outcome="done"), "Bye."
    )
    task = lead.send("REQUEST", "Add the aubergine file.", to=["api@box"])["id"]
    done = finished(task)
    assert done["outcome"] == "done" and "Not allowed" not in done["text"]
    commit = desk.tieline("fetch", done["id"], cwd=clone.path, env={"TIELINE_SEAT": "lead"})["commit"]
    assert clone.git("ls-tree", "--name-only", commit).split() == ["README", "copy.txt", "new.txt"]
    assert not repo.git("status", "--porcelain") and repo.git("branch", "--show-current") == "main"

    box.tieline("stop", task)
    until(lambda: not repo.git("worktree", "list").splitlines()[1:], "the worktree to go")
    before = len(agent.requests)
    agent.will(Use("inbox"), answering("Still here."), "Bye.")
    again = finished(lead.send("REQUEST", "And now?", to=["api@box"], re=done["id"])["id"])
    assert again["from"] == done["from"] and "Still here." in again["text"]
    assert "aubergine" in agent.requests[before].whole

    repo.write(dict([LAX[agent.name]]) if agent.name in LAX else {})
    agent.folder, files = checkout, repo.files()
    tries = (
        agent.edit("sneaked.txt"),
        agent.shell("mkdir -p made/x && cp README made"),
        agent.risk("cp README r"),
    )
    agent.will(Use("inbox"), *tries, answering("Port 8080."), "Bye.")
    told = finished(lead.send("QUESTION", "Which port?", to=["api@box"])["id"])
    assert "Port 8080." in told["text"]
    ours = {name: content for name, content in repo.files().items() if not name.startswith(".git/")}
    assert ours == {name: content for name, content in files.items() if not name.startswith(".git/")}

    seats = [seat["seat"] for seat in box.seat("tests#watcher").seats(all=True).values() if seat["harness"]]
    assert sorted(seats) == sorted(["api", *(one["from"].replace("@box", "") for one in (done, told))])
