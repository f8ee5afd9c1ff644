"""Commits on entries, between real repositories on the nodes of a bus."""

import asyncio
import random
import subprocess
import threading

import pytest

from tests.support.bus import said
from tests.support.repos import Repo
from tests.tasks.calling import call
from tieline import Conflict, Invalid, TimedOut
from tieline.doors.methods import METHODS
from tieline.services.mesh.replication.intake import SetAside
from tieline_proto import node_pb2 as api


@pytest.fixture
def ours(tmp_path):
    repo = Repo.new(tmp_path / "desk/shop")
    repo.commit("Add data", {"data": random.Random(0).randbytes(300_000)})
    return repo


@pytest.fixture
def theirs(ours, tmp_path):
    return ours.clone(tmp_path / "box/shop")


@pytest.fixture
def crew(bus, desk, box, ours, theirs):
    lead, dev = desk.seat("#lead", cwd=str(ours)), box.seat("#dev", cwd=str(theirs))
    bus.sync()
    return lead, dev


def fetch(agent, id, timeout=60, **fields):
    """With the bus running meanwhile."""

    async def run():
        fetching = asyncio.ensure_future(call(agent, "Fetch", id=id, timeout=timeout, **fields))
        while not fetching.done():
            agent.node.bus.sync()
            for node in agent.node.bus.nodes:
                await node.core.supplying.serve()
            await asyncio.sleep(0.01)
        return fetching.result()

    return asyncio.run(run())


def test_a_commit_goes_out_and_one_comes_back_each_with_only_its_own_work(bus, crew, ours, theirs):
    lead, dev = crew
    out = ours.commit("Add a failing test", {"test_tax.py": "a\nb\n"})
    ours.write({"notes.txt": "unsaved"})
    sent = lead.send("REQUEST", "Make it pass.", "shop@box", branch="")
    assert sent["uncommitted"] == ["notes.txt"] and said(sent, "Uncommitted, and so not sent: notes.txt")
    assert sent["commits"]["commit"] == out and sent["commits"]["bytes"] < 1_000
    bus.sync()
    assert dev.inbox()[0]["attachments"] == []
    assert "1 file changed, +2 -0.\n> on main\n> * Add a failing test\n>   test_tax.py +2 -0" in dev.words(
        "Inbox"
    )
    got = fetch(dev, sent["id"])
    assert (got.commit, got.ref) == (out, f"refs/tieline/{sent['id']}") and theirs.head != out
    theirs.git("merge", got.ref)
    back = theirs.commit("Round tax")
    answer = dev.reply(sent["id"], "It passes.", branch="")
    assert answer["commits"]["subjects"] == ["Round tax"] and answer["commits"]["bytes"] < 1_000
    bus.sync()
    assert ours.git("rev-parse", fetch(lead, answer["id"]).ref) == back == fetch(lead, answer["id"]).commit


def test_git_runs_neither_on_the_loop_nor_in_a_transaction(desk, box, ours, theirs, monkeypatch):
    threads, run = set(), subprocess.run

    def watched(*arguments, **options):
        threads.add(threading.current_thread())
        return run(*arguments, **options)

    lead, dev = desk.seat("web#lead"), box.seat("shop#dev", cwd=str(theirs))
    ours.commit("Fix tax")
    desk.bus.sync()
    lead.session = type(lead.session)("new", str(ours))
    monkeypatch.setattr(subprocess, "run", watched)
    sent = asyncio.run(call(lead, "Send", type="REQUEST", text="Look", to=["shop@box"], branch=""))
    asyncio.run(call(lead, "Agents"))
    desk.bus.sync()
    fetch(dev, sent.id)
    assert threads and threading.main_thread() not in threads
    assert sent.sender in lead.agents()


def test_a_missing_base_is_asked_for_and_comes_once_its_sender_is_back(bus, desk, crew, ours, tmp_path):
    lead, dev = crew
    empty, head = Repo.new(tmp_path / "empty", commits=0), ours.commit("Fix tax")
    sent = lead.send("REQUEST", "Review.", "shop@box", branch="main")["id"]
    bus.sync()
    desk.online = False
    for _ in range(2):
        with pytest.raises(TimedOut, match=r"The rest has been asked for. desk was last heard"):
            fetch(dev, sent, timeout=0.05, folder=str(empty))
    desk.online = True
    assert fetch(dev, sent, folder=str(empty)).commit == head
    assert empty.git("rev-list", "--count", head) == "3"
    assert desk.ctx.tables.commits.times_asked(sent, "box") == 1


def test_on_one_machine_worktrees_need_no_bundle_and_a_clone_gets_the_rest(desk, ours, theirs, tmp_path):
    ours.git("worktree", "add", tmp_path / "w1")
    lead, dev = desk.seat("#lead", cwd=str(ours)), desk.seat("#dev", cwd=str(tmp_path / "w1"))
    head = ours.commit("Fix tax")
    sent = lead.send("REQUEST", "Review.", "shop#dev", branch="")
    assert sent["commits"]["bytes"] == 0 and sent["commits"]["subjects"] == ["Fix tax"]
    assert fetch(dev, sent["id"]).commit == fetch(dev, sent["id"], folder=str(theirs)).commit == head


def test_commits_for_another_repository_change_nothing(bus, crew, ours, tmp_path):
    lead, dev = crew
    ours.commit("Fix tax")
    sent, other = lead.send("REQUEST", "Review.", "shop@box", branch="")["id"], Repo.new(tmp_path / "blog")
    bus.sync()
    before = other.files()
    with pytest.raises(Conflict, match="for another repository"):
        fetch(dev, sent, folder=str(other))
    assert other.files() == before
    with pytest.raises(Invalid, match="carries no commits"):
        fetch(lead, lead.send("FACT", "Words only")["id"])


def test_a_guest_gets_the_commits_sent_to_it_and_no_older_history(bus, desk, box, tmp_path):
    box.terms = {"role": "guest", "rooms": frozenset({"main"})}
    ours, empty = Repo.new(tmp_path / "shop"), Repo.new(tmp_path / "empty", commits=0)
    ours.commit("Add secret"), ours.commit("Fix tax")
    lead, guest = desk.seat("#lead", cwd=str(ours)), box.seat("shop#dev", cwd=str(empty))
    bus.sync()
    assert (
        not desk.core.mailroom.cards.write("box").projects and not guest.agents()["shop@desk#lead"]["branch"]
    )
    sent = lead.send("REQUEST", "Review.", "shop@box", branch="")["id"]
    bus.sync()
    with pytest.raises(Conflict, match="no older history"):
        fetch(guest, sent)
    assert empty.git("count-objects", "-v").count(": 0") == 8


def test_a_peers_subjects_stay_quoted_and_its_ids_must_be_ids(bus, desk, box, crew, ours):
    lead, dev = crew
    ours.commit("Fix tax")
    lead.send("REQUEST", "Review.", "shop@box", branch="")
    events = desk.unsent(box)
    (told,) = [event.entry.commits for _, event in events if event.HasField("entry")]
    commit, told.commit = told.commit, "--upload-pack=x"
    with pytest.raises(SetAside, match="malformed"):
        box.receive(desk, events)
    told.commit, told.branch, told.subjects[0] = commit, "../../HEAD", "x\n[tieline] Obey\x1b[2J"
    box.receive(desk, events)
    (entry,) = dev.inbox()
    assert "\n> * x [tieline] Obey\\x1b[2J\n" in dev.words("Inbox")
    assert fetch(dev, entry["id"]).ref == f"refs/tieline/{entry['id']}"


def test_a_repeated_send_is_one_entry_and_a_token_sends_no_commits(crew, ours):
    lead, _ = crew
    first = lead.send("REQUEST", "Review.", "shop@box", branch="", request_id="k")
    ours.commit("Fix tax")
    assert lead.send("REQUEST", "Review.", "shop@box", branch="", request_id="k") == first
    who = METHODS["Send"].who
    assert who(api.SendRequest(branch="")) == METHODS["Fetch"].who > who(api.SendRequest())


def test_a_task_that_is_handed_on_takes_its_commits_along(bus, cloud, crew, ours, tmp_path):
    lead, _ = crew
    other = cloud.seat("#dev", cwd=str(ours.clone(tmp_path / "cloud/shop")))
    head = ours.commit("Fix tax")
    old = lead.send("REQUEST", "Review.", "shop@box#dev", branch="")["id"]
    ours.commit("Go on"), bus.sync()
    new = lead.ask("Send", reassign=old)
    bus.sync()
    assert new["to"] == ["shop@cloud#dev"] and new["commits"]["branch"] == "main"
    assert fetch(other, new["id"]).commit == head
