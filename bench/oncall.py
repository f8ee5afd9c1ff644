"""What tieline adds to an agent's own start."""

import statistics
import time

from bench import measure
from tests.oncall.boxes import Box, answer
from tests.support.machines import until

ROUNDS = 9


def on_call(lab, run):
    """From an ask's arrival to its agent's first prompt, with a scripted agent that starts at once"""
    box = Box(lab.machine("box", loop_limit=0))
    asker = box.machine.seat("web#lead")
    box.will(bench=[["answer", "Done."]])
    box.add()
    try:
        for kind in ("QUESTION", "REQUEST"):
            seconds = statistics.median(_trial(box, asker, kind) for _ in range(ROUNDS))
            measure.judge(f"a {kind}, the agent's own start included", seconds, 1, "s")
        measure.show("processes beside the node, while idle", str(len(box.processes())))
    finally:
        box.close()


def _trial(box, asker, kind):
    began = time.time()
    answer(asker, asker.send(kind, f"bench {began}", to=["api"], new=True)["id"])
    box.machine.call("Stop", all=True)
    until(lambda: not box.worktrees() and not box.processes(), "the run to end")
    return box.events("prompt")[-1]["at"] - began
