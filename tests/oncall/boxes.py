"""A real node with a project on call, whose agent follows a script."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.machines import until
from tests.support.repos import Repo

AGENT = Path(__file__).with_name("agent.py")


class Box:
    def __init__(self, machine):
        self.machine, self.scripts = machine, machine.root / "scripts"
        self.scripts.mkdir()
        self.repo = Repo.new(machine.root / "api")
        self.command = [sys.executable, AGENT, self.scripts / "script.json"]
        self._script = {}
        self.will()

    def will(self, **cues):
        """What the agent does for an ask that holds each of these words."""
        self._script = cues | {cue: steps for cue, steps in self._script.items() if cue not in cues}
        (draft := self.scripts / "draft").write_text(json.dumps(self._script))
        draft.replace(self.scripts / "script.json")

    def add(self, *flags, folder=None, **options):
        command = ["oncall", "add", "scripted", *flags, "--", *self.command]
        return self.machine.run(*command, cwd=folder or self.repo.path, **options)

    def release(self, name):
        (self.scripts / name).touch()

    def events(self, what):
        file = self.scripts / "events"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [event for event in map(json.loads, lines) if event["what"] == what]

    def runs(self):
        return [run for project in self.machine.call("OnCall")["projects"] for run in project["runs"]]

    def run(self, ask):
        return next((run for run in self.runs() if run["ask"] == ask), {})

    def becomes(self, ask, state):
        until(lambda: self.run(ask).get("state") == state, f"the run of {ask} to be {state}")
        return self.run(ask)

    def worktrees(self):
        return self.repo.git("worktree", "list").splitlines()[1:]

    def processes(self):
        """All that has this machine's HOME, but for its node."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("HOME") == str(self.machine.root)
                if is_ours and process.pid != self.machine.pid:
                    found.append(process)
        return found

    def logs(self):
        return "\n".join(log.read_text() for log in sorted(Path(self.machine.home.path).glob("runs/*/log")))

    def close(self):
        while found := self.processes():
            for process in found:
                with suppress(psutil.Error):
                    process.kill()


def answer(asker, ask):
    """The answer that closed an ask."""

    def found():
        entries = asker.call("History", thread=ask, limit=100)["entries"]
        answers = [one for one in entries if one["re"] == ask and one["type"] == "ANSWER"]
        return next((one for one in answers if one["outcome"] not in ("blocked", "working")), None)

    return asker.call("Show", id=until(found, f"the answer to {ask}", timeout=150)["id"])


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
