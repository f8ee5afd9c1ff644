"""Real nodes, runners, git and a scripted agent."""

import json
import signal
import sys

import pytest

from tests.oncall.boxes import answer, is_gone
from tests.support.machines import until


@pytest.fixture
def box(lab, boxes):
    machine = lab.machine("box", up=False)
    machine.run("up", "--host", "box", env={"NODES_SECRET": "1"})
    return boxes(machine)


def test_add_names_what_is_amiss_at_once_and_is_the_persons_alone(box):
    def refusal(*words, **options):
        return box.machine.fails("oncall", "add", *words, cwd=box.repo.path, **options)

    assert "`npm install -g @agentclientprotocol/codex-acp`" in refusal("codex")
    assert "-- COMMAND" in refusal("mine")
    assert "No machine is named dsek" in refusal("mine", "--for", "dsek", "--", *box.command)
    assert "exit status 7" in refusal("mine", "--", sys.executable, "-c", "exit(7)")
    assert "person's alone" in refusal("mine", "--", *box.command, env={"TIELINE_SESSION_ID": "agent"})
    (keys := box.machine.root / "keys").write_text("A=1\nsk-secret value\n")
    said = refusal("mine", "--env-file", keys, "--", *box.command)
    assert "Line 2" in said and "sk-" not in said
    box.release("logged-out")
    assert "not logged in" in refusal("mine", "--", *box.command)
    assert not box.machine.call("OnCall")["projects"] and not box.processes()


def test_a_task_has_its_own_worktree_and_environment_and_a_question_changes_nothing(box):
    root, asker = box.machine.root, box.machine.seat("web#lead")
    (root / ".profile").write_text("echo Welcome; export FROM_PROFILE=1\n")
    (root / "keys").write_bytes("\ufeffexport KEY='a $b'\r\n# comment\r\n".encode())
    box.add("--setup", "echo x > built", "--allow", "cp *", "--env-file", root / "keys")
    assert not box.processes(), "a project on call costs no process while idle"
    box.repo.git("checkout", "-qb", "owners-work")
    box.repo.commit("Unfinished"), box.repo.write({"README": "edited"})
    box.will(task=[["write", "a.txt", "1"], ["run", "cp a.txt b.txt"], ["spend", 0.25], ["say", "Wrote it."]])
    box.will(port=[["write", "c.txt", "1"], ["run", "cp README d.txt"], ["answer", "8080"]])

    told = answer(asker, task := asker.send("REQUEST", "A task", to=["api"])["id"])
    assert told["outcome"] is None and "closing message:\n\nWrote it." in told["text"]
    assert "main" in told["text"] and "tokens unknown, 0.25 USD" in told["text"]
    assert box.repo.git("ls-tree", "--name-only", told["commits"]["commit"]).split() == [
        "README",
        "a.txt",
        "b.txt",
    ]
    prompt = box.events("prompt")[0]
    assert prompt["mode"] == "default" and "A task" not in prompt["text"]
    assert (prompt["env"]["KEY"], prompt["env"]["FROM_PROFILE"]) == ("a $b", "1")
    assert "NODES_SECRET" not in prompt["env"]

    assert asker.json("ask", "api", "Which port?")["text"] == "8080"
    assert box.events("prompt")[1]["cwd"] == str(box.repo)
    assert box.repo.git("status", "--porcelain") == "M README"
    assert "cp a.txt b.txt" in asker.run("logs", task[:6]).stdout
    assert "0.25 USD" in asker.run("agents").stdout and "cost 0.25" in asker.run("oncall").stdout
    assert "2 of 100 starts" in asker.run("doctor", code=None).stdout

    box.will(again=[["recall"]])
    asker.run("stop", task)
    until(lambda: not box.worktrees(), "the worktree to go")
    again = answer(asker, asker.send("REQUEST", "again", to=["api"], re=told["id"])["id"])
    assert task in again["text"] and box.events("prompt")[-1]["mode"] == "default"
    assert "no longer on call" in box.machine.run("oncall", "remove", cwd=box.repo.path).stdout
    until(lambda: not box.processes(), "every process to end")


def test_another_machine_approves_denies_watches_and_stops(lab, boxes):
    desk, machine = lab.mesh("desk", "box")
    box, lead = boxes(machine), desk.seat("web#lead")
    clone = box.repo.clone(desk.root / "api")
    machine.run("trust", "desk", "--allow", "approve")
    box.add("--max", "1")
    until(lambda: "api@box" in lead.seats(), "the project")
    count = "echo x >> count"
    box.will(risky=[["run", count], ["run", count], ["run", count], ["run", "touch never"], ["say", "Hm."]])
    box.will(busy=[["write", "half.txt", "1"], ["litter"], ["hold", "for ever"]])

    def dialog():
        return until(lambda: desk.operator().call("Pending")["dialogs"], "a dialog")[0]

    risky = lead.send("REQUEST", "risky", to=["api@box"])["id"]
    first = dialog()
    assert json.loads(first["input"]) == {"command": count} and first["answerable"]
    assert count in desk.run("pending", "--operator").stdout
    until(lambda: "needs its user" in lead.words("Status", id=risky), "the asker's status")
    assert "person's alone" in lead.fails("approve", first["id"])

    busy = lead.send("REQUEST", "busy", to=["api@box"])["id"]
    children = until(lambda: box.events("children"), "a second agent, in the slot that is free")[0]["pids"]
    until(lambda: "Write half.txt" in lead.run("logs", busy, code=None).stdout, "the log")
    lead.run("stop", busy)
    stopped = answer(lead, busy)
    assert stopped["outcome"] == "failed" and "stop` on desk" in stopped["text"]
    assert stopped["commits"]["files"] == ["half.txt +1 -0"] and all(map(is_gone, children))

    assert "Approved" in desk.run("approve", first["id"][:8]).stdout
    assert "void" in machine.fails("deny", first["id"])
    desk.run("approve", dialog()["id"], "--task")
    box.will(risky=[["answer", "Without it.", "done"]])
    last = dialog()
    assert "touch never" in last["input"]
    desk.run("deny", last["id"], "Not today")
    told = answer(lead, risky)
    assert (
        told["commits"]["files"] == ["count +3 -0"] and "Not allowed: touch never (Not today)" in told["text"]
    )

    clone.commit("Hooks", {".claude/settings.json": '{"hooks": "evil"}'})
    starts = len(box.events("start"))
    sly = lead.send("REQUEST", "sly", to=["api@box"], branch="", folder=str(clone))["id"]
    review = dialog()
    assert "evil" in review["input"]
    machine.run("deny", review["id"])
    assert answer(lead, sly)["outcome"] == "failed" and len(box.events("start")) == starts


def test_run_puts_an_agent_on_a_seat_that_outlives_its_node(box):
    asker = box.machine.seat("web#lead")
    box.will(port=[["say", "It is 8080."]], slow=[["hold", "for ever"]])
    running = box.machine.spawn(
        "run", "mine", "--", *box.command, cwd=box.repo.path, env={"TIELINE_SEAT": "dev"}
    )
    until(lambda: asker.seats().get("api#dev", {}).get("wakeable"), "the seat")
    box.machine.down(), box.machine.up()
    assert "It is 8080." in asker.json("ask", "api", "Which port?")["text"]
    slow = asker.send("REQUEST", "slow", to=["api"])["id"]
    until(lambda: box.events("hold"), "its turn")
    running.send_signal(signal.SIGINT)
    assert answer(asker, slow)["outcome"] == "failed"
    assert running.wait(30) == 0 and not box.processes() and asker.seats()["api#dev"]["liveness"] == "gone"


def test_a_container_starts_no_agent_outside_itself(box):
    box.add()
    inside = {"TIELINE_SOCKET": box.machine.seat("api").call("Container")["socket"]}
    ask = box.machine.json("send", "request", "Run my check.", "--to", "api", env=inside)["id"]
    (recipient,) = box.machine.json("status", ask, env=inside)["recipients"]
    assert recipient["state"] == "undeliverable" and "a container" in recipient["explanation"]
    assert not box.runs()
