"""Commits that point at something which a bundle cannot hold: a file in Git LFS, or a submodule's commit."""

import os
from collections.abc import Sequence

from tieline import limits
from tieline.errors import Invalid
from tieline.git import history
from tieline.git.program import Git, stdin
from tieline.rules import text

_SUBMODULE_MODE = "160000"
_POINTER_START = b"version https://git-lfs.github.com/spec/"
_POINTER_SIZES = range(100, 1_024)
_REMOTE_TIPS = 256


class NeedsLfs(Invalid):
    """The commits add a file whose content is in Git LFS."""


def check(git: Git, commit: str, bases: Sequence[str]) -> None:
    files, submodules = _additions(git, commit, bases)
    for path, content in submodules.items():
        if not _is_pushed(Git(os.path.join(git.folder, path)), content):
            raise Invalid(
                f"These commits move the submodule {_shown(path)} to a commit that is on none of its "
                "remotes, and a bundle cannot hold that. Push the submodule's commit first."
            )
    _check_files(git, files)


def check_lfs(git: Git, commit: str, bases: Sequence[str]) -> None:
    """For older history, whose submodules the recipient sets up as any new clone does."""
    _check_files(git, _additions(git, commit, bases)[0])


def _additions(git: Git, commit: str, bases: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The path of each new blob, and the latest commit of each submodule that moved.

    What was pushed is left out, as the recipient can get its files and submodules where we did.
    """
    pushed = history.tips(git, _REMOTE_TIPS, "refs/remotes")
    commits = history.between(git, commit, [*bases, *pushed])
    asked = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-commit-id", "--no-renames")
    rows = git.fields(*asked, "--diff-filter=d", "--ignore-submodules=none", given=commits)
    files: dict[str, str] = {}
    submodules: dict[str, str] = {}
    for change, path in zip(rows[::2], rows[1::2], strict=True):
        _, mode, _, content, _ = change.split()
        if mode == _SUBMODULE_MODE:
            submodules.setdefault(path, content)
        else:
            files[content] = path
    return files, submodules


def _check_files(git: Git, files: dict[str, str]) -> None:
    if pointer := _first_pointer(git, list(files)):
        raise NeedsLfs(
            f"These commits change {_shown(files[pointer])}, which is in Git LFS, and a bundle would hold "
            "only its pointer. Push them to your remote first, or leave the file out and attach it."
        )


def _is_pushed(submodule: Git, commit: str) -> bool:
    return submodule.maybe("rev-list", "--max-count=1", commit, "--not", "--remotes", "--") == ""


def _first_pointer(git: Git, blobs: list[str]) -> str | None:
    rows = (line.split() for line in git.lines("cat-file", "--batch-check", given=blobs))
    small = [row[0] for row in rows if row[1] == "blob" and int(row[2]) in _POINTER_SIZES]
    contents, at = git.run("cat-file", "--batch", given=stdin(small)), 0
    for blob in small:
        start = contents.index(b"\n", at) + 1
        if contents.startswith(_POINTER_START, start):
            return blob
        at = start + int(contents[at:start].split()[2]) + 1
    return None


def _shown(path: str) -> str:
    return text.safe(text.opening(path, limits.SUBJECT))
