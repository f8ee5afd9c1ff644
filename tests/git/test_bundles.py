"""Commits from one real repository to another, with no node between them."""

import os
import random

import pytest

from tests.support.needs import need
from tests.support.repos import Repo
from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound, TooLarge
from tieline.git import history, packing, unpacking
from tieline.git.packing import Recipient
from tieline.git.program import Git
from tieline.rules.commits import Refusal

REF = "refs/tieline/0123456789abcdef"


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


@pytest.fixture
def ours(tmp_path):
    """Too heavy for a guess to send its whole history."""
    repo = Repo.new(tmp_path / "ours")
    repo.commit("Add data", {"data": noise(200_000)})
    return repo


@pytest.fixture
def theirs(ours, tmp_path):
    return ours.clone(tmp_path / "theirs")


@pytest.fixture
def bundle(tmp_path):
    return tmp_path / "bundle"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def known(repo):
    return Recipient([found[:12] for found in history.sample(Git(str(repo)), repo.head, limits.CARD_SAMPLE)])


def take(repo, packed, bundle):
    unpacking.unpack(git := Git(str(repo)), packed.commits, bundle)
    unpacking.keep(git, REF, packed.commits.commit)
    repo.git("fsck", "--full")
    return repo.git("rev-parse", REF)


def rest(repo, packed, bundle):
    with pytest.raises(unpacking.MissingBase) as lack:
        unpacking.check_bases(Git(str(repo)), packed.commits, packed.commits.bases)
    return packing.rest(packed.repository, packed.commits.commit, lack.value.has, lack.value.missing, bundle)


def test_one_new_commit_in_200_mb_takes_under_100_kb_even_when_nothing_is_known(tmp_path, bundle):
    ours = Repo.new(tmp_path / "ours")
    ours.git("config", "core.compression", "0")
    ours.commit("Add data", {f"data/{n}": noise(10_000_000, n) for n in range(20)})
    ours.git("clone", "--quiet", "--bare", ours, tmp_path / "theirs")
    theirs = Repo(tmp_path / "theirs")
    card = known(theirs)
    head = ours.commit("Fix tax")
    for recipient in (card, Recipient()):
        packed = packing.pack(str(ours), "", [recipient], bundle)
        assert bundle.stat().st_size < 100_000
    unpacking.unpack(Git(str(theirs)), packed.commits, bundle)
    assert theirs.git("show", f"{head}:tax.txt") == "Fix tax"


def test_a_fetch_adds_one_pack_and_one_ref_and_runs_no_hook(ours, theirs, bundle, tmp_path, monkeypatch):
    head = ours.commit("Fix tax")
    theirs.write({"README": "half done"})
    for hook in ("reference-transaction", "post-index-change", "pre-auto-gc", "post-checkout", "watch"):
        theirs.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
        (theirs.path / ".git/hooks" / hook).chmod(0o755)
    theirs.git("config", "core.fsmonitor", ".git/hooks/watch")
    before = theirs.files()
    monkeypatch.setenv("GIT_DIR", str(ours.path / ".git"))
    packed = packing.pack(str(ours), "", [], bundle)
    unpacking.unpack(git := Git(str(theirs)), packed.commits, bundle)
    unpacking.keep(git, REF, head)
    assert packing.uncommitted(git) == ["README"]
    after = theirs.files()
    assert {name: after[name] for name in before} == before and not (tmp_path / "ran").exists()
    assert {os.path.dirname(name) for name in after.keys() - before} == {
        ".git/objects/pack",
        ".git/refs/tieline",
    }
    assert theirs.git("rev-parse", REF) == head


def test_git_itself_can_read_the_bundle(ours, theirs, bundle):
    head = ours.commit("Fix tax")
    packing.pack(str(ours), "", [known(theirs)], bundle)
    theirs.git("pull", "--quiet", bundle)
    assert theirs.head == head


def test_the_bundle_serves_the_recipient_that_has_least(ours, theirs, bundle, tmp_path):
    ours.commit("Add more", {"more": noise(200_000, 1)})
    ahead = ours.clone(tmp_path / "ahead")
    head = ours.commit("Fix tax")
    packing.pack(str(ours), "", [known(ahead)], bundle)
    assert bundle.stat().st_size < 1_000
    packed = packing.pack(str(ours), "", [known(ahead), known(theirs)], bundle)
    assert take(theirs, packed, bundle) == take(ahead, packed, bundle) == head


def test_a_guess_adds_older_commits_while_they_are_cheap(ours, theirs, bundle):
    for n in range(4):
        head = ours.commit(f"Step {n}")
    ours.commit("Step 4")
    packed = packing.pack(str(ours), "HEAD~0", [], bundle)
    assert take(theirs, packed, bundle) == ours.head
    assert list(packing.pack(str(ours), "", [], bundle, generous=False).commits.bases) == [head]


def test_after_a_wrong_guess_the_rest_holds_only_what_is_lacking(ours, theirs, bundle):
    for n in range(30):
        theirs.git("commit", "--allow-empty", "--message", f"Their own {n}")
    ours.commit("Add more", {"more": noise(100_000, 1)})
    head = ours.commit("Fix tax")
    packed = packing.pack(str(ours), "", [], bundle)
    assert rest(theirs, packed, bundle) is None
    assert 100_000 < bundle.stat().st_size < 110_000
    assert take(theirs, packed, bundle) == head


def test_an_empty_repository_gets_everything(ours, bundle, tmp_path):
    head, empty = ours.commit("Fix tax"), Repo.new(tmp_path / "empty", commits=0)
    packed = packing.pack(str(ours), "", [], bundle)
    assert rest(empty, packed, bundle) is None and take(empty, packed, bundle) == head


def test_an_entry_describes_the_branchs_own_work(ours, theirs, bundle):
    ours.commit("Trunk moves")
    ours.git("switch", "--quiet", "--create", "fix/tax")
    ours.commit("Round tax", {"tax.py": "a\nb\nc\n", "logo.png": b"\0\1"})
    ours.commit("Tëst it\n\nA body.", {"test tax.py": "a\n", "README": "new\n"})
    told = packing.pack(str(ours), "", [known(theirs)], bundle).commits
    assert (told.branch, told.count, list(told.subjects)) == ("fix/tax", 2, ["Tëst it", "Round tax"])
    assert list(told.files) == ["tax.py +3 -0", "README +1 -1", "test tax.py +1 -0", "logo.png binary"]
    assert (told.changed, told.insertions, told.deletions) == (4, 5, 1)


def test_uncommitted_changes_are_named_also_in_the_branchs_own_worktree(ours, bundle, tmp_path):
    ours.commit("Ignore logs", {".gitignore": "*.log\n"})
    ours.git("config", "status.showUntrackedFiles", "no")
    ours.git("worktree", "add", "--quiet", "-b", "fix", tmp_path / "fix")
    Repo(tmp_path / "fix").write({"there.py": ""})
    ours.write({"README": "changed", "new ü.py": "", "run.log": ""})
    assert packing.pack(str(ours), "", [], bundle).uncommitted == ["README", "new ü.py"]
    assert "there.py" in packing.pack(str(ours), "fix", [], bundle).uncommitted


def test_worktrees_send_and_fetch_and_need_no_bundle_between_them(ours, theirs, bundle, tmp_path):
    for repo, name in ((ours, "a"), (theirs, "b")):
        repo.git("worktree", "add", "--quiet", tmp_path / name)
    head = Repo(tmp_path / "a").commit("Fix tax")
    packed = packing.pack(str(tmp_path / "a"), "", [], bundle)
    assert take(Repo(tmp_path / "b"), packed, bundle) == theirs.git("rev-parse", REF) == head
    packed = packing.pack(str(tmp_path / "a"), "", [Recipient(repository=str(ours.path / ".git"))], bundle)
    assert not bundle.exists() and list(packed.commits.subjects) == ["Fix tax"]
    assert unpacking.is_whole(Git(str(ours)), head)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-30],
        lambda data: data[:-60] + bytes([data[-60] ^ 1]) + data[-59:],
        lambda data: data[:40],
        lambda data: data.replace(b"\n-", b"\n--upload-pack="),
        lambda data: b"",
    ],
)
def test_a_damaged_bundle_changes_nothing_and_says_so(ours, theirs, bundle, damage):
    ours.commit("Fix tax")
    packed, before = packing.pack(str(ours), "", [known(theirs)], bundle), theirs.files()
    bundle.write_bytes(damage(bundle.read_bytes()))
    with pytest.raises(Invalid, match="bundle is damaged"):
        take(theirs, packed, bundle)
    assert theirs.files() == before


def test_a_bundle_without_its_commit_or_with_a_git_folder_in_it_is_refused(ours, theirs, bundle):
    ours.commit("Fix tax")
    packed, before = packing.pack(str(ours), "", [known(theirs)], bundle), theirs.files()
    packed.commits.commit = "1" * 40
    with pytest.raises(Invalid, match="does not hold the whole"):
        take(theirs, packed, bundle)
    tree = ours.git("mktree", given=f"040000 tree {ours.git('rev-parse', 'HEAD^{tree}')}\t.git\n".encode())
    commit = ours.git("commit-tree", "-p", "HEAD", "-m", "Odd", tree)
    with pytest.raises(Invalid, match="hasDotgit"):
        take(theirs, packing.pack(str(ours), commit, [known(theirs)], bundle), bundle)
    assert theirs.files() == before


def test_a_bundle_for_another_repository_changes_nothing_and_says_so(ours, bundle, tmp_path):
    ours.commit("Fix tax")
    other = Repo.new(tmp_path / "other")
    before = other.files()
    for sender in (ours, Repo.new(tmp_path / "whole"), Repo.new(tmp_path / "new", "--object-format=sha256")):
        with pytest.raises(Conflict, match="for another repository"):
            take(other, packing.pack(str(sender), "", [], bundle), bundle)
    assert other.files() == before


def test_a_branch_with_no_parent_and_a_sha256_repository_both_go(ours, theirs, bundle, tmp_path):
    ours.git("switch", "--quiet", "--orphan", "pages")
    head = ours.commit("Add site")
    assert take(theirs, packing.pack(str(ours), "", [known(theirs)], bundle), bundle) == head
    new = Repo.new(tmp_path / "new", "--object-format=sha256")
    clone, head = new.clone(tmp_path / "clone"), new.commit("Fix tax")
    assert take(clone, packing.pack(str(new), "", [known(clone)], bundle), bundle) == head


def test_shallow_clones_send_and_fetch_what_they_can_and_are_otherwise_named(ours, theirs, bundle, tmp_path):
    ours.git("branch", "old")
    ours.commit("Move on")
    shallow = ours.clone(tmp_path / "shallow", "--depth=1")
    head = shallow.commit("Fix tax")
    packed = packing.pack(str(shallow), "", [], bundle)
    assert take(ours, packed, bundle) == head
    assert rest(theirs, packed, bundle) == Refusal.SHALLOW
    head = ours.commit("Fix more")
    assert take(shallow, packing.pack(str(ours), "", [known(shallow)], bundle), bundle) == head
    ours.git("switch", "--quiet", "old")
    ours.commit("Fix old")
    assert rest(shallow, packing.pack(str(ours), "", [known(shallow)], bundle), bundle) == Refusal.SHALLOW


def test_a_submodule_goes_unless_it_moved_to_a_commit_that_nobody_else_has(ours, theirs, bundle, tmp_path):
    ours.git("submodule", "--quiet", "add", Repo.new(tmp_path / "library"), "lib")
    head = ours.commit("Add library")
    assert take(theirs, packing.pack(str(ours), "", [known(theirs)], bundle), bundle) == head
    Repo(ours.path / "lib").commit("Change library")
    assert packing.pack(str(ours), "", [known(theirs)], bundle).uncommitted == ["lib"]
    ours.commit("Move library")
    with pytest.raises(Invalid, match="submodule lib"):
        packing.pack(str(ours), "", [known(theirs)], bundle)


def test_commits_beside_lfs_files_go_and_a_change_to_one_is_refused_by_name(ours, bundle, tmp_path):
    need("git-lfs")
    ours.git("lfs", "install", "--local")
    ours.git("lfs", "track", "*.psd")
    ours.commit("Add art", {"art.psd": noise(5_000)})
    theirs, head = ours.clone(tmp_path / "theirs"), ours.commit("Fix tax")
    assert take(theirs, packing.pack(str(ours), "", [known(theirs)], bundle), bundle) == head
    ours.commit("Change art", {"a.txt": "a" * 200, "art.psd": noise(5_000, 1)})
    with pytest.raises(Invalid, match=r"art\.psd, which is in Git LFS"):
        packing.pack(str(ours), "", [known(theirs)], bundle)


def test_what_cannot_be_sent_is_refused_with_its_cause(ours, theirs, bundle, tmp_path):
    for ref in ("nowhere", "--all", "main..main", "^main", "HEAD:README", "a\0b"):
        with pytest.raises(NotFound, match="names no commit"):
            packing.pack(str(ours), ref, [], bundle)
    with pytest.raises(NotFound, match="no commit yet"):
        packing.pack(str(Repo.new(tmp_path / "empty", commits=0)), "", [], bundle)
    with pytest.raises(Invalid, match="no repository"):
        packing.pack(str(tmp_path), "", [], bundle)
    ours.commit("Add more", {"more": noise(3 << 20, 1)})
    with pytest.raises(TooLarge, match="3 MiB, past the limit of 2 MiB"):
        packing.pack(str(ours), "", [known(theirs)], bundle, most=2 << 20)
    assert packing.rest(str(tmp_path / "removed"), ours.head, [], [], bundle) == Refusal.GONE
