"""The sender's side: a bundle of what the recipients lack, and what it leaves out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tieline import limits
from tieline.errors import TooLarge
from tieline.git import checkout, choosing, history, outside, summary
from tieline.git.program import Git, stdin
from tieline.rules import text
from tieline.rules.commits import Refusal
from tieline_proto.events_pb2 import Commits


@dataclass(frozen=True)
class Recipient:
    has: Sequence[str] = ()  # A sample of its commits, as `history.sample` gives. Empty if not known.
    repository: str = ""  # On this machine, its `Checkout.common`.


@dataclass(frozen=True)
class Packed:
    commits: Commits
    repository: str  # Where the rest can be had later.
    uncommitted: list[str]


def pack(
    folder: str,
    ref: str,
    recipients: Sequence[Recipient],
    into: Path,
    *,
    earlier: Sequence[str] = (),
    most: int = limits.BUNDLE,
    generous: bool = True,
) -> Packed:
    """Writes a bundle to `into`, unless nothing is lacking.

    `earlier` are the commits that the thread has carried. Without `generous`, a guess adds no older history.
    """
    place = checkout.require(folder)
    git = Git(place.top)
    commit, branch = history.resolve(git, ref), history.branch_of(git, ref)
    samples = [[commit] if other.repository == place.common else other.has for other in recipients]
    start = choosing.start(git, commit, samples)
    outside.check(git, commit, start.bases)
    bases = choosing.widened(git, commit, start.bases) if start.guessed and generous else start.bases
    size = _write(git, commit, bases, into, most)
    if bases != start.bases and size > limits.BUNDLE_SPARE * 5 // 4:
        # The estimate counts objects as they are stored, which may be as changes to others that stay behind.
        _write(git, commit, bases := start.bases, into, most)
    commits = summary.describe(git, commit, start.bases, earlier)
    commits.branch = text.opening(os.fsencode(branch).decode(errors="replace"), limits.SUBJECT)
    commits.root = history.root(git, commit)
    commits.bases.extend(bases[: limits.BASES])
    folders = dict.fromkeys([place.top, *_worktrees_on(git, branch)])
    left_out = [path for top in folders for path in uncommitted(Git(top))]
    return Packed(commits, place.common, left_out)


def rest(
    repository: str, commit: str, has: Sequence[str], missing: Sequence[str], into: Path
) -> Refusal | None:
    """Writes the bundle for a recipient that `has` those commits, and found the `missing` ones missing."""
    git = Git(repository)
    if not os.path.isdir(repository) or not history.present(git, [commit]):
        return Refusal.GONE
    shared, cut = history.present(git, has), history.shallow(git)
    if has and not shared and not cut:
        return Refusal.UNRELATED
    lacking = history.between(git, commit, [*shared, *cut])
    bases = history.edge(lacking) if lacking else [commit]
    if set(bases) & set(missing):
        return Refusal.SHALLOW
    try:
        outside.check_lfs(git, commit, bases)
        _write(git, commit, bases, into, limits.BUNDLE)
    except TooLarge:
        return Refusal.TOO_LARGE
    except outside.NeedsLfs:
        return Refusal.LFS
    return None if into.exists() else Refusal.SHALLOW


def uncommitted(git: Git) -> list[str]:
    """Files that are changed, staged or new, and not ignored."""
    if git.maybe("rev-parse", "--is-inside-work-tree") != "true":
        return []
    asked = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    return [row[3:] for row in git.fields(*asked)]


def _worktrees_on(git: Git, branch: str) -> list[str]:
    found = git.maybe("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}") if branch else None
    return [found] if found else []


def _write(git: Git, commit: str, bases: Sequence[str], into: Path, most: int) -> int:
    """`git bundle create` takes only named refs, so the header is written here, in git's own format."""
    into.unlink(missing_ok=True)
    if commit in bases:
        return 0
    _check_size(history.weight(git, commit, bases) // 4, most, exact=False)
    version = ["# v2 git bundle"] if len(commit) == 40 else ["# v3 git bundle", "@object-format=sha256"]
    with into.open("wb", buffering=0) as file:
        file.write(stdin([*version, *(f"-{base}" for base in bases), f"{commit} HEAD", ""]))
        asked = ("pack-objects", "--quiet", "--stdout", "--revs", "--thin", "--delta-base-offset")
        git.run(*asked, given=stdin(history.span(commit, bases)), into=file)
    _check_size(size := into.stat().st_size, most, exact=True)
    return size


def _check_size(size: int, most: int, *, exact: bool) -> None:
    if size > most:
        raise TooLarge(
            f"The commits that the other side lacks take {'' if exact else 'over '}{size >> 20:,} MiB, past "
            f"the limit of {most >> 20} MiB. Copy the repository there first, or leave out the large files."
        )
