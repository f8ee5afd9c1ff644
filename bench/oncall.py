"""What tieline adds to an agent's own start."""

import statistics
import time

import psutil

from bench import measure
from tests.oncall.boxes import Box, answer
from tests.support.machines import until

ROUNDS = 5


def on_call(lab, run):
    """From an ask's arrival to its agent's first prompt, with a scripted agent that starts at once"""
    box = Box(lab.machine("box", loop_limit=0))
    asker = box.machine.seat("web#lead")
    box.will(bench=[["answer", "Done."]])
    box.add()
    try:
        for kind in ("QUESTION", "REQUEST"):
            passed, used = zip(*(_trial(box, asker, kind) for _ in range(ROUNDS)), strict=True)
            measure.judge(f"a {kind}, the agent's own start included", statistics.median(passed), 1, "s")
            measure.show_times({"  the processor time of its runner, shell and git": statistics.median(used)})
        measure.show("processes beside the node, while idle", str(len(box.processes())))
    finally:
        box.close()


def _trial(box, asker, kind):
    before, began = len(box.events("prompt")), time.time()
    ask = asker.send(kind, f"bench {began}", to=["api"], new=True)["id"]
    prompt = until(lambda: box.events("prompt")[before:], "the prompt")[0]
    times = psutil.Process(prompt["pid"]).parent().cpu_times()
    answer(asker, ask)
    box.machine.call("Stop", all=True)
    until(lambda: not box.worktrees() and not box.processes(), "the run to end")
    return prompt["at"] - began, times.user + times.system + times.children_user + times.children_system
