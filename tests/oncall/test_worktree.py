import subprocess
from pathlib import Path

import pytest

from tests.support.repos import Repo
from tieline.harness.adapters import SETTINGS
from tieline.runner.faults import GaveUp
from tieline.runner.notes import Notes
from tieline.runner.worktree import Worktree


@pytest.fixture
def owner(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Repo.new(tmp_path / "api")


@pytest.fixture
def notes(tmp_path, owner):
    return Notes(str(tmp_path / "notes.json"), base=owner.head)


@pytest.fixture
def worktree(tmp_path, owner, notes):
    made = Worktree(str(owner), str(tmp_path / "work"), "api#run-12345678", "run-key", notes)
    made.check_out(owner.head)
    return made


def test_all_that_the_agent_left_is_committed_and_nothing_that_a_command_did(owner, worktree):
    (work := Repo(worktree.folder)).write({"build/out": "x", "lock.json": "from setup"})
    worktree.note_litter()
    work.write({"src/a b\n[é]*.py": "1", "lock.json": "the agent's own"})
    work.git("checkout", "-q", "--detach")
    (work.path / "README").unlink()
    Path(work.git("rev-parse", "--path-format=absolute", "--git-path", "index.lock")).touch()
    head = worktree.commit("Work")
    assert owner.git("ls-tree", "-rz", "--name-only", head).split("\0")[:-1] == [
        "lock.json",
        "src/a b\n[é]*.py",
    ]
    assert worktree.tip() == head == worktree.commit("Again") and not owner.git("status", "--porcelain")


def test_a_worktree_is_removed_only_when_all_its_work_was_sent(owner, worktree, notes):
    Repo(worktree.folder).write({"a": "1"})
    assert not worktree.remove()
    head = worktree.commit("Work")
    assert not worktree.remove()
    notes.sent = head
    assert worktree.remove() and len(owner.git("worktree", "list").splitlines()) == 1
    assert subprocess.run(f"{worktree.way_in()} && cat a", shell=True, capture_output=True).stdout.endswith(
        b"1"
    )
    assert worktree.exists, "what the owner does there is not thrown away by a follow-up"


@pytest.mark.parametrize(
    "path", [".claude/settings.json", "sub/.MCP.json", "opencode.jsonc", ".codex/x", ".env"]
)
def test_a_change_to_settings_is_seen_unless_it_is_the_owners_own(owner, worktree, path):
    work = Repo(worktree.folder)
    assert not worktree.changed_settings(work.commit("Code", {"claude.py": "1"}), SETTINGS)
    commit = work.commit("Hide", {path: "run me", ".gitattributes": "* binary"})
    assert "+run me" in worktree.changed_settings(commit, SETTINGS)
    owner.commit("The same", {path: "run me"})
    assert not worktree.changed_settings(commit, SETTINGS)


def test_a_follow_ups_commits_that_clash_leave_the_work_as_it_was(owner, worktree):
    Repo(worktree.folder).write({"README": "the agent's"})
    with pytest.raises(GaveUp, match="do not merge"):
        worktree.merge(owner.commit("Theirs", {"README": "the asker's"}))
    assert Path(worktree.folder, "README").read_text() == "the agent's" and not worktree.changes()
