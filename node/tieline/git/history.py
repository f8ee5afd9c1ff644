"""Questions about a repository's commits. None of them writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tieline import limits
from tieline.errors import NotFound
from tieline.git.program import Git
from tieline.rules.commits import is_abbreviation

_USUAL_TRUNKS = ("main", "master", "trunk", "develop")
_SAMPLED_DEPTH = 4_096


def resolve(git: Git, ref: str) -> str:
    """The commit that a caller means. Empty means the one that is checked out."""
    found = git.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref or 'HEAD'}^{{commit}}")
    if found and is_abbreviation(found):
        return found
    if not ref:
        raise NotFound("This branch has no commit yet. Commit your work first.")
    raise NotFound(f"{ref[: limits.LINE]!r} names no commit here. `git branch` lists the branches.")


def branch_of(git: Git, ref: str) -> str:
    """The short name of the branch or tag that `ref` is, if it is one."""
    full = git.maybe("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref or "HEAD") or ""
    return full.split("/", 2)[2] if full.count("/") >= 2 else ""


def present(git: Git, ids: Iterable[str]) -> list[str]:
    """Of a peer's ids, whole or abbreviated, the commits that are here."""
    asked = [found for found in dict.fromkeys(ids) if is_abbreviation(found)]
    if not asked:
        return []
    rows = (line.split() for line in git.lines("cat-file", "--batch-check", given=asked))
    return [row[0] for row in rows if row[1] == "commit"]


def shallow(git: Git) -> list[str]:
    """The commits at which a shallow clone's history is cut off."""
    listed = Path(git.path("shallow"))
    return listed.read_text().split() if listed.exists() else []


def is_empty(git: Git) -> bool:
    return not git.text("rev-list", "--max-count=1", "--all")


def trunk(git: Git) -> str | None:
    """The default branch's ref."""
    remote = git.maybe("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    named = [remote.removeprefix("refs/remotes/origin/")] if remote else []
    wanted = [f"refs/heads/{name}" for name in (*named, *_USUAL_TRUNKS)]
    if remote:
        wanted.insert(1, remote)
    found = git.lines("for-each-ref", "--format=%(refname)", *wanted)
    return next((ref for ref in wanted if ref in found), None)


def root(git: Git, commit: str) -> str:
    """The default branch's first commit, or else that of `commit`. A shallow clone does not know it."""
    start = trunk(git) or commit
    found = git.text("rev-list", "--first-parent", "--max-parents=0", start, "--") if start else ""
    return "" if found in shallow(git) else found


def between(git: Git, commit: str, without: Iterable[str]) -> dict[str, list[str]]:
    """The history of `commit` that `without` does not reach: each commit's parents, the newest first."""
    rows = (
        line.split() for line in git.lines("rev-list", "--parents", "--stdin", given=span(commit, without))
    )
    return {row[0]: row[1:] for row in rows}


def edge(commits: dict[str, list[str]]) -> list[str]:
    """The commits that these build on."""
    parents = (parent for found in commits.values() for parent in found)
    return [parent for parent in dict.fromkeys(parents) if parent not in commits]


def span(commit: str, without: Iterable[str]) -> list[str]:
    return [commit, *(f"^{other}" for other in without)]


def weight(git: Git, commit: str, without: Iterable[str]) -> int:
    """About how many bytes a bundle of that history takes."""
    asked = ("rev-list", "--objects", "--disk-usage", "--missing=allow-any", "--stdin")
    return int(git.lines(*asked, given=span(commit, without))[0])


def tips(git: Git, most: int, *patterns: str) -> list[str]:
    """The commits of the refs that moved last."""
    asked = ("for-each-ref", f"--count={most}", "--sort=-committerdate", "--format=%(objectname)")
    return git.lines(*asked, *patterns)


def sample(git: Git, head: str, most: int) -> list[str]:
    """Commits from which another clone can tell what this one has: `head`, other tips, and ever sparser
    ancestors."""
    others = tips(git, most // 4, "refs/heads", "refs/remotes", "refs/tieline")
    line = (
        git.lines("rev-list", "--first-parent", f"--max-count={_SAMPLED_DEPTH}", head, "--") if head else []
    )
    return list(dict.fromkeys([*line[:1], *others, *_thinned(line, most - len(others))]))


def changed_paths(git: Git, base: str, commit: str) -> list[str]:
    return git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, commit, "--")


def _thinned(line: Sequence[str], most: int) -> list[str]:
    """Every commit at first, then at steps that double, and the last."""
    if len(line) <= most:
        return list(line)
    dense = max(1, most - len(line).bit_length() - 1)
    sparse = [dense + 2**power for power in range(len(line).bit_length())]
    return [*line[:dense], *(line[at] for at in sparse if at < len(line)), line[-1]]
