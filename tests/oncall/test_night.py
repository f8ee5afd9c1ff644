from tests.oncall.boxes import answer
from tests.support.machines import until
from tests.support.relays import Relay


def test_ten_tasks_outlast_a_sleeping_asker_two_restarts_a_crash_a_usage_limit_and_a_failed_check(lab, boxes):
    relay, desk, box = Relay(lab), lab.machine("desk"), boxes(lab.machine("box"))
    desk.call("Adopt", code=relay.code)
    box.machine.call("Join", code=desk.call("Invite", host="box")["code"])
    clone, lead = box.repo.clone(desk.root / "api"), desk.seat("web#lead")
    troubles = {
        1: [["hold", "first restart"]],
        2: [["crash"]],
        4: [["once", "limit", 2]],
        6: [["write", "broken", "x"]],
        7: [["hold", "second restart"]],
    }
    for n in range(10):
        steps = [["write", f"{n}.txt", f"work {n}"], *troubles.get(n, []), ["answer", f"Did {n}.", "done"]]
        box.will(**{f"task-{n}": steps})
    box.add("--for", "desk", "--max", "2", "--check", "test ! -e broken")
    until(lambda: "api@box" in lead.seats(), "the project on desk")

    # The box gets them from the relay, so desk is off before the first begins.
    box.machine.down()
    base = clone.commit("Brief")
    sending = {"to": ["api@box"], "branch": "", "folder": str(clone)}
    tasks = [lead.send("REQUEST", f"Please do task-{n}.", **sending)["id"] for n in range(10)]
    until(lambda: set(lead.states(tasks[-1]).values()) == {"carried"}, "the relay to hold the last")
    desk.call("Sync", timeout=60)
    desk.down()
    box.machine.up()

    until(lambda: len(box.events("hold")) == 1, "the first restart's moment")
    box.machine.kill()
    box.machine.up()
    box.release("first restart")
    until(lambda: len(box.events("hold")) == 2, "the second restart's moment", timeout=150)
    box.machine.down()
    box.release("second restart")
    box.machine.up()
    busiest = 0

    def is_over():
        nonlocal busiest
        runs = box.runs()
        busiest = max(busiest, sum(run["state"] in ("starting", "working") for run in runs))
        return len(runs) == 10 and all(run["outcome"] for run in runs)

    until(is_over, "the night's end", timeout=150)
    assert busiest <= 2
    assert len(box.worktrees()) == 10, "a worktree went before its work was delivered"

    desk.up()
    answers = [answer(lead, task) for task in tasks]
    assert [one["outcome"] for one in answers] == ["failed" if n in (2, 6) else "done" for n in range(10)]
    assert "exit status 3" in answers[2]["text"] and "Segmentation fault" in answers[2]["text"]
    assert "`test ! -e broken` failed" in answers[6]["text"]
    for n, one in enumerate(answers):
        commit = lead.call("Fetch", id=one["id"], folder=str(clone))["commit"]
        assert clone.git("show", f"{commit}:{n}.txt") == f"work {n}"
        assert clone.git("merge-base", base, commit) == base and base[:12] in one["text"]
    prompts = [next(t for t in tasks if t in prompt["text"]) for prompt in box.events("prompt")]
    assert [prompts.count(task) for task in tasks] == [2 if n in (2, 4) else 1 for n in range(10)]
    assert lead.words("Pending").count("failed") >= 2

    box.machine.call("Stop", all=True)
    until(lambda: not box.worktrees() and not box.processes(), "the box to be tidy")
