"""The recipient's side. A bundle is a peer's data, so it is checked apart from the repository's own objects,
and only then moved in. Nothing else is written but one ref."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from tieline import limits
from tieline.errors import Conflict, Invalid
from tieline.git import history
from tieline.git.program import Git, GitFailed
from tieline.rules.commits import is_commit
from tieline_proto.events_pb2 import Commits

_SIGNATURES = (b"# v2 git bundle\n", b"# v3 git bundle\n")
_HEADER_LINES = 10_000
# Flaws that old tools left in real histories, and that harm nothing.
_HARMLESS = (
    "zeroPaddedFilemode",
    "badFilemode",
    "badTimezone",
    "badEmail",
    "missingEmail",
    "missingSpaceBeforeDate",
    "missingSpaceBeforeEmail",
    "missingNameBeforeEmail",
)


class MissingBase(Conflict):
    """The bundle builds on commits that the repository does not have."""

    def __init__(self, missing: Sequence[str], has: Sequence[str], is_shallow: bool) -> None:
        super().__init__(f"This repository lacks {missing[0][:12]}, which those commits build on.")
        self.missing, self.has, self.is_shallow = missing, has, is_shallow


def is_whole(git: Git, commit: str) -> bool:
    """Whether the commit is here with all its history and files."""
    asked = ("rev-list", "--quiet", "--objects", commit, "--not", "--all", "--")
    return bool(history.present(git, [commit])) and git.maybe(*asked) is not None


def check_bases(git: Git, commits: Commits, bases: Sequence[str]) -> None:
    if len(commits.commit) != len(git.text("hash-object", "--stdin")):
        raise _foreign(git)
    here = history.present(git, bases)
    if not (missing := [base for base in bases if base not in here]):
        return
    is_shallow = bool(history.shallow(git))
    can_tell = commits.root and not is_shallow and not history.is_empty(git)
    if can_tell and not here and not history.present(git, [commits.root]):
        raise _foreign(git)
    head = git.maybe("rev-parse", "--quiet", "--verify", "HEAD^{commit}") or ""
    has = [*history.sample(git, head, limits.LACK_SAMPLE - 1), *history.present(git, [commits.root])]
    raise MissingBase(missing, has, is_shallow)


def unpack(git: Git, commits: Commits, bundle: Path) -> None:
    objects = git.path("objects")
    with bundle.open("rb", buffering=0) as file:
        check_bases(git, commits, _read_header(file))
        # Git's own pruning removes a folder with this prefix, should we die here.
        with tempfile.TemporaryDirectory(prefix="tmp_objdir-tieline-", dir=objects) as apart:
            os.mkdir(packs := Path(apart, "pack"))
            os.mkdir(info := Path(apart, "info"))
            (info / "alternates").write_text("..\n")
            trial = replace(git, variables={"GIT_OBJECT_DIRECTORY": apart})
            _index(trial, commits.commit, file)
            if not _is_related(trial, commits):
                raise _foreign(git)
            os.makedirs(Path(objects, "pack"), exist_ok=True)
            # Git sees a pack once its index is there.
            for made in sorted(packs.iterdir(), key=lambda path: path.suffix == ".idx"):
                os.replace(made, Path(objects, "pack", made.name))


def keep(git: Git, ref: str, commit: str) -> None:
    git.run("update-ref", "--no-deref", ref, commit)


def _read_header(file: IO[bytes]) -> list[str]:
    """The bundle's bases. The refs that it names are a peer's words, and are never used."""
    if file.readline(limits.LINE) not in _SIGNATURES:
        raise _damaged("it does not start as a git bundle does")
    bases: list[str] = []
    for _ in range(_HEADER_LINES):
        line = file.readline(limits.PATH)
        if line == b"\n":
            return bases
        if line.startswith(b"-"):
            bases.append(line[1:].partition(b" ")[0].strip().decode(errors="replace"))
            if not is_commit(bases[-1]):
                break
    raise _damaged("its header is malformed")


def _index(trial: Git, commit: str, pack: IO[bytes]) -> None:
    strict = ",".join(f"{flaw}=ignore" for flaw in _HARMLESS)
    try:
        trial.run("index-pack", "--stdin", "--fix-thin", f"--strict={strict}", given=pack)
    except GitFailed as error:
        raise _damaged(f"git says {error.said!r}") from None
    if not is_whole(trial, commit):
        raise _damaged(f"it does not hold the whole of commit {commit[:12]}")


def _is_related(trial: Git, commits: Commits) -> bool:
    """Some of its history is ours, or it is a branch with no parent from a repository with our root."""
    listed = trial.lines("rev-list", "--boundary", commits.commit, "--not", "--all", "--")
    if not listed or any(line.startswith("-") for line in listed) or history.is_empty(trial):
        return True
    return bool(commits.root) and commits.root not in listed and bool(history.present(trial, [commits.root]))


def _damaged(why: str) -> Invalid:
    return Invalid(f"The bundle is damaged: {why}. Nothing was changed. Ask its sender to send it again.")


def _foreign(git: Git) -> Conflict:
    return Conflict(
        f"Those commits are for another repository: they share no history with {git.folder}. "
        "Nothing was changed. Fetch them in a clone of the sender's repository."
    )
