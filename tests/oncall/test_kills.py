"""SIGKILL at every step from an ask's arrival to its answer. The seed chooses the side of each step."""

import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from tests.oncall.boxes import answer
from tests.support.machines import until
from tieline.errors import Unavailable

SEED = int(os.environ.get("SEED", 1))
# In order: the runner's reports, its other calls, and its changes to the repository.
BEFORE_THE_AGENT = ["started", "awaitorders", "fetch", "look", "worktree-add"]
WITH_THE_AGENT = ["opened", "prompt", "spoke", "update-index", "commit", "answering", "reply", "rest"]
STEPS = BEFORE_THE_AGENT + WITH_THE_AGENT
WORK = [["write", "one.txt", "1"], ["write", "two.txt", "2"], ["answer", "Both.", "done"]]


class Trial:
    def __init__(self, lab, boxes):
        machine = lab.machine("box", up=False)
        self.traps = machine.root / "traps"
        self.traps.mkdir()
        machine.env |= {"PYTHONPATH": str(Path(__file__).with_name("trap")), "TRAPS": str(self.traps)}
        machine.up("--host", "box")
        self.box, self.asker, self.chance = boxes(machine), machine.seat("web#lead"), random.Random(SEED)
        self.clone = self.box.repo.clone(machine.root / "clone")
        self.clone.commit("Brief")
        self.box.will(plain=WORK, first=[["hold", "armed"]])
        self.box.add("--max", "1", "--check", "test -e two.txt && echo litter > made-by-check")
        # This one holds the only slot until every trap is set.
        self.first = self.asker.send("QUESTION", "first", to=["api"], new=True)["id"]
        self.asks = {}

    def ask(self, victim, steps, cue="plain"):
        text = f"{cue} {len(self.asks)}"
        ask = self.asker.send("REQUEST", text, to=["api"], branch="", folder=str(self.clone))["id"]
        self.asks[ask] = (victim, steps)
        for step in steps:
            when = "after" if step == "started" else self.chance.choice(["before", "after"])
            (self.traps / f"{ask[:8]}.{step}.{when}.{victim}").touch()

    def insist(self, work):
        def tried():
            with suppress(Unavailable):
                return [work()]

        return until(tried, "the node", timeout=150)[0]

    def check(self, failing=()):
        self.box.release("armed")
        for ask, story in self.asks.items():
            told = self.insist(lambda ask=ask: answer(self.asker, ask))
            assert told["outcome"] == ("failed" if ask in failing else "done"), (story, told["text"])
            fetch = {"id": told["id"], "folder": str(self.clone)}
            commit = self.insist(lambda fetch=fetch: self.asker.call("Fetch", **fetch))["commit"]
            files = self.clone.git("ls-tree", "--name-only", commit).split()
            assert files == ["Brief.txt", "README", "one.txt", *([] if ask in failing else ["two.txt"])], (
                story
            )
        until(lambda: not list(self.traps.glob("????????.*")), "every trap to spring")
        self.insist(lambda: self.box.machine.call("Stop", all=True))
        until(lambda: not self.box.worktrees() and not self.box.processes(), "no process or worktree")
        for ask in self.asks:
            thread = self.asker.call("History", thread=ask)["entries"]
            assert [entry["type"] for entry in thread].count("ANSWER") == 1
        assert set((self.traps / "seen").read_text().split()) - {"left", "cleared", "failed"} == set(STEPS)

    def prompts(self, ask):
        return sum(ask in prompt["text"] for prompt in self.box.events("prompt"))


@pytest.fixture
def trial(lab, boxes):
    return Trial(lab, boxes)


def test_a_node_that_is_killed_at_every_step_costs_neither_the_work_nor_a_second_prompt(trial):
    trial.ask("node", STEPS)
    until(lambda: trial.box.events("hold"), "the first agent")
    trial.box.machine.kill()  # With the ask just arrived, and in the queue.
    trial.box.machine.up()
    trial.check()
    assert [trial.prompts(ask) for ask in trial.asks] == [1]


def test_a_runner_that_is_killed_at_any_step_is_replaced_and_never_repeats_a_finished_turn(trial):
    for step in STEPS:
        trial.ask("runner", [step])
    trial.check()
    assert [trial.prompts(ask) for ask in trial.asks] == [1] * len(STEPS)


def test_an_agent_that_is_killed_at_any_step_is_tried_once_more_and_then_fails_with_its_commits(trial):
    for step in WITH_THE_AGENT:
        trial.ask("agent", [step])
    for position in (1, 3):
        trial.box.will(**{f"midway{position}": [*WORK[:position], ["once", "kill"], *WORK[position:]]})
        trial.ask("agent", [], f"midway{position}")
    trial.box.will(always=[WORK[0], ["kill"]])
    trial.ask("agent", [], "always")
    trial.check(failing=[last := list(trial.asks)[-1]])
    assert trial.prompts(last) == 2 and "signal 9" in answer(trial.asker, last)["text"]
