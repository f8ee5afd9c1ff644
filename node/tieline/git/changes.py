"""What an entry's commits change, for a person to read. No repository of the user's is written to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tieline import limits
from tieline.errors import NotFound
from tieline.git import checkout, history, unpacking
from tieline.git.program import Git
from tieline_proto.events_pb2 import Commits

_DIFF = ("diff-tree", "-r", "--no-renames")
_HEADERS = (b"diff --git ", b"index ", b"--- ", b"+++ ")


@dataclass
class Change:
    path: str
    added: int | None  # None for a file that is binary, or past `limits.DIFF_FILE`.
    removed: int | None
    patch: str | None = None  # None if it is not shown.


def read(commits: Commits, bundle: Path, repositories: Sequence[str], scratch: Path) -> list[Change]:
    """`bundle` need not exist if one of the repositories has the commit. `scratch` is a new folder."""
    git = _borrowing(scratch, repositories, commits)
    if not unpacking.is_whole(git, commits.commit):
        if not bundle.exists():
            raise _no_clone()
        try:
            unpacking.unpack(git, commits, bundle)
        except unpacking.MissingBase:
            raise _no_clone() from None
    if commits.since and not history.present(git, [commits.since]):
        raise _no_clone()
    ends = (commits.since or git.text("hash-object", "-t", "tree", "--stdin"), commits.commit, "--")
    changes, lines, size = [], limits.DIFF_LINES, limits.DIFF_BYTES
    for number, row in enumerate(git.run(*_DIFF, "-z", "--numstat", *ends).split(b"\0")[:-1]):
        added, removed, path = row.split(b"\t", 2)
        counts = (None, None) if added == b"-" else (int(added), int(removed))
        changes.append(change := Change(path.decode(errors="replace"), *counts))
        if added != b"-" and number < limits.DIFF_FILES and int(added) + int(removed) <= lines:
            patch = _without_headers(git.run(*_DIFF, "-p", *ends, os.fsdecode(path)))
            if len(patch) <= min(size, limits.TEXT_BYTES):
                change.patch = patch.decode(errors="replace").removesuffix("\n")
                lines, size = lines - int(added) - int(removed), size - len(patch)
    return changes


def _borrowing(scratch: Path, repositories: Sequence[str], commits: Commits) -> Git:
    """An empty repository that reads the objects of those which have what the commits build on."""
    git = Git(str(scratch), {"GIT_LITERAL_PATHSPECS": "1"})
    hashes = "sha1" if len(commits.commit) == 40 else "sha256"
    git.run("init", "--quiet", "--bare", "--template=", f"--object-format={hashes}")
    git.run("config", "core.bigFileThreshold", str(limits.DIFF_FILE))
    wanted, lenders, known = [commits.commit, commits.since, *commits.bases], [], set[str]()
    for place in filter(None, map(checkout.find, repositories)):
        other = replace(git, folder=place.common)
        if found := history.present(other, wanted):
            lenders.append(other.path("objects"))
            known.update(found)
    (scratch / "objects/info/alternates").write_bytes(os.fsencode("".join(f"{each}\n" for each in lenders)))
    for commit in known:  # So that no check walks the history behind them.
        unpacking.keep(git, f"refs/known/{commit}", commit)
    return git


def _without_headers(patch: bytes) -> bytes:
    """Lines about the file's mode stay."""
    head, mark, hunks = patch.partition(b"\n@@")
    kept = b"".join(line + b"\n" for line in head.splitlines() if not line.startswith(_HEADERS))
    return kept + mark[1:] + hunks


def _no_clone() -> NotFound:
    return NotFound(
        "No clone that this machine knows of has what these commits build on. "
        "Run `tieline fetch` with the entry's id in a clone, and then look again."
    )
