"""The demo's last scene: a task for a project that is on call, with a scripted agent."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from tieline.cli.demo import stage
from tieline.cli.demo.stage import Machine
from tieline.cli.frame import Json
from tieline.git.program import Git

_LEAD = "web#lead"
_TASK = "Fix the tax rounding."
_FIXED = "def tax(cents):\n    return round(cents * 19 / 100)\n"
_SCRIPT = {
    _TASK: [["write", "tax.py", _FIXED], ["answer", "Tax is now rounded to the nearest cent.", "done"]]
}
_AUTHOR = ("-c", "user.name=Demo", "-c", "user.email=demo@tieline.invalid", "-c", "commit.gpgsign=false")


def hand_over(desk: Machine, box: Machine, say: Callable[[str], None]) -> Json | None:
    if not shutil.which("git"):
        say("The scene with an agent on call needs git, which is not installed.")
        return None
    say("5. A project goes on call. A task with a commit starts a scripted agent, and its commit comes back.")
    there, here = _repository(box.folder / "billing"), desk.folder / "billing"
    shutil.copytree(there, here)
    _commit(here, "test_tax.py", "from tax import tax\n\nassert tax(50) == 10\n", "Show the rounding fault")
    (script := box.folder / "script.json").write_text(json.dumps(_SCRIPT))
    (agent := box.folder / "scripted-agent").write_text(
        f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', '-m', 'tieline.cli.demo.agent', str(script)])}\n"
    )
    agent.chmod(0o755)
    terms = ("--for", "desk", "--check", "grep -q round tax.py")
    try:
        box.show("", "oncall", "add", "scripted", *terms, "--", "../scripted-agent", folder=there)
        stage.until(lambda: "billing@box" in desk.run(_LEAD, "agents"), "the project on desk")
        desk.show(_LEAD, "send", "REQUEST", _TASK, "--to", "billing@box", "--branch", folder=here)
        task = desk.json(_LEAD, "history", "--limit", "1")["entries"][0]["id"]
        stage.until(lambda: desk.json(_LEAD, "status", task)["state"] == "answered", "the agent's answer")
        answer: Json = desk.json(_LEAD, "history", "--thread", task)["entries"][-1]
        desk.show(_LEAD, "show", answer["id"])
        desk.show(_LEAD, "fetch", answer["id"], folder=here)
    finally:
        box.run("", "stop", "--all")
    stage.until(lambda: not any(run["worktree"] for run in _runs(box)), "the worktree to go")
    stage.until(lambda: all(run["state"] == "ended" for run in _runs(box)), "the run to end")
    return answer


def _runs(box: Machine) -> list[Json]:
    return [run for project in box.json("", "oncall")["projects"] for run in project["runs"]]


def _repository(folder: Path) -> Path:
    folder.mkdir()
    Git(str(folder)).run("init", "--quiet", "--initial-branch=main")
    _commit(folder, "tax.py", "def tax(cents):\n    return cents * 19 // 100\n", "Add tax")
    return folder


def _commit(folder: Path, name: str, content: str, subject: str) -> None:
    (folder / name).write_text(content)
    git = Git(str(folder))
    git.run("add", "--force", name)
    git.run(*_AUTHOR, "commit", "--quiet", "--message", subject)
