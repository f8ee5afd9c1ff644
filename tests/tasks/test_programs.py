"""Tasks through the command and the Python client, with real nodes and repositories."""

import json
import random
import subprocess
import sys

from tests.support.machines import until
from tests.support.repos import Repo

PROGRAM = """
import json, subprocess, threading, tieline

def work(client):
    for entry in client.mail(timeout=60):
        if entry.wakes and entry.type == "REQUEST":
            if entry.text == "Commit":
                ref = client.fetch(entry.id, "../clone").ref
                subprocess.run(["git", "-C", "../clone", "merge", "-q", ref])
                client.reply(entry.id, "Merged", outcome="done", branch=True, folder="../clone")
            else:
                client.reply(entry.id, "x" * 20_000, tldr="Long", outcome=entry.text)

with tieline.Client(seat="lead") as lead, tieline.Client(project="crew", seat="a") as worker:
    worker.whoami()
    threading.Thread(target=work, args=[worker], daemon=True).start()
    events = lead.events()
    first = lead.request("crew", "Commit", branch=True, timeout=60)
    asks = [lead.send("REQUEST", outcome, to="crew", any=True) for outcome in ("failed", "done", "blocked")]
    results = lead.gather(asks, timeout=60)
    print(json.dumps({
        "first": [first.outcome, first.text, first.commit],
        "results": [[result.state, result.outcome, len(result.text)] for result in results],
        "event": next(event.entry for event in events if event.kind == "entry") == first.ask,
        "history": max(len(entry["text"]) for entry in tieline.plain(lead.history())["entries"]),
    }))
"""


def test_a_program_sends_requests_gathers_whole_results_and_follows_events(lab):
    desk = lab.machine()
    repo = Repo.new(desk.root / "shop")
    clone, head = repo.clone(desk.root / "clone"), repo.commit("Fix tax")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=desk.env, cwd=repo.path, capture_output=True, timeout=60
    )
    assert json.loads(done.stdout or "null") == {
        "first": ["done", "Merged", head],
        "results": [
            ["answered", "failed", 20_000],
            ["answered", "done", 20_000],
            ["open", "blocked", 20_000],
        ],
        "event": True,
        "history": 20_000,
    }, done.stderr.decode()
    assert clone.head == head


def test_the_commands_carry_a_task_between_two_machines_and_get_a_missing_base(lab):
    desk, box = lab.mesh("desk", "box")
    ours, theirs = Repo.new(desk.cwd, commits=2), Repo.new(box.cwd, commits=0)
    ours.commit("Add data", {"data": random.Random(0).randbytes(100_000)})
    lead, dev = desk.seat("shop#lead"), box.seat("shop#dev")
    until(lambda: "shop@box#dev" in lead.seats(), "the worker")
    head = ours.commit("Fix tax")
    ours.write({"draft.txt": ""})
    woken = dev.spawn("wait", "--once", "--read")
    said = lead.run("send", "REQUEST", "Review it.", "--to", "shop", "--any", "--branch").stdout
    assert "It carries 1 commit" in said and "not sent: draft.txt" in said
    mail, task = woken.communicate()[0], said.split()[2]
    assert "> Review it." in mail and f"tieline fetch {task}" in mail and dev.inbox() == []
    assert dev.json("fetch", task) == {"commit": head, "ref": f"refs/tieline/{task}", "notices": []}
    theirs.git("switch", "--create", "review", f"refs/tieline/{task}")
    back = theirs.commit("Add a test")
    waiting = lead.spawn("wait", "--all", task)
    answer = dev.json("reply", task, "Fine.", "--outcome", "done", "--branch", "review")["id"]
    assert waiting.communicate()[0].startswith("1 of 1 done.") and lead.inbox() == []
    assert lead.json("fetch", answer)["commit"] == back
    assert [
        entry["id"] for entry in lead.json("history", "--from", "shop@box", "--since", "1h")["entries"]
    ] == [answer]
