"""What an entry says of its commits: their subjects and a diffstat."""

from collections.abc import Sequence

from tieline import limits
from tieline.git import history
from tieline.git.program import Git
from tieline.rules import text
from tieline_proto.events_pb2 import Commits


def describe(git: Git, commit: str, bases: Sequence[str], earlier: Sequence[str]) -> Commits:
    """The work, which leaves out the default branch and what `earlier` entries of the thread carried."""
    trunk = history.trunk(git)
    earlier = [other for other in history.present(git, earlier) if other != commit]
    own = [trunk, *earlier] if trunk else earlier
    choices = [[*bases, *own], [*bases, *earlier], *([own] if own else [])]
    works = (history.between(git, commit, without) for without in choices)
    work = next(filter(None, works), None) or {commit: git.lines("rev-parse", f"{commit}^@")}
    newest = list(work)[: limits.SUBJECTS]
    # The mark keeps the line of a commit that has no subject.
    listed = git.lines("rev-list", "--no-walk=unsorted", "--encoding=UTF-8", "--format=>%s", *newest, "--")
    subjects = [text.opening(line[1:], limits.SUBJECT) for line in listed if line.startswith(">")]
    told = Commits(commit=commit, count=len(work), subjects=subjects)
    _add_diffstat(git, told, history.edge(work))
    return told


def _add_diffstat(git: Git, told: Commits, bases: list[str]) -> None:
    if len(bases) > 1:
        # Work that merged its base in again is compared with the later one.
        latest = git.lines("merge-base", "--independent", *bases[: limits.BASES])
        bases = [base for base in bases if base in latest]
    base = bases[0] if bases else git.text("hash-object", "-t", "tree", "--stdin")
    told.since = bases[0] if bases else ""
    changes = []
    for row in git.fields("diff-tree", "-r", "-z", "--numstat", "--no-renames", base, told.commit, "--"):
        added, removed, path = row.split("\t", 2)
        name = text.opening(path, limits.SUBJECT)
        if added == "-":
            changes.append((0, f"{name} binary"))
            continue
        told.insertions += int(added)
        told.deletions += int(removed)
        changes.append((int(added) + int(removed), f"{name} +{added} -{removed}"))
    told.changed = len(changes)
    changes.sort(key=lambda change: -change[0])
    told.files.extend(line for _, line in changes[: limits.SUBJECTS])
