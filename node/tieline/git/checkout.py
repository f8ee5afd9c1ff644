"""Which repository a folder is in. A repository is what git takes for one."""

import os
from dataclasses import dataclass

from tieline import limits
from tieline.errors import Invalid
from tieline.git.program import Git, GitFailed


@dataclass(frozen=True)
class Checkout:
    top: str  # The root of this working folder.
    own: str  # Git's folder for this worktree.
    common: str  # Git's folder for what all worktrees share.
    home: str  # The folder that the repository is known by: for a worktree, its main checkout.
    branch: str  # Empty if none is checked out.
    head: str  # Empty before the first commit.


def find(folder: str) -> Checkout | None:
    try:
        return _read(folder)
    except GitFailed:
        return None


def require(folder: str) -> Checkout:
    if not os.path.isabs(folder):
        raise Invalid(f"The folder {folder!r} is not an absolute path. Give a whole path.")
    try:
        return _read(folder)
    except GitFailed as error:
        raise Invalid(
            f"Git finds no repository at {folder} ({error.said}). Run this in the project's checkout."
        ) from None


def origin(git: Git) -> str:
    """The address that the repository was cloned from, if any."""
    return git.maybe("config", "--get", "remote.origin.url") or ""


def _read(folder: str) -> Checkout:
    git = Git(folder, timeout=limits.GIT_GLANCE)
    own = git.text("rev-parse", "--absolute-git-dir")
    common = git.text("rev-parse", "--path-format=absolute", "--git-common-dir")
    top = git.maybe("rev-parse", "--show-toplevel")
    if top and own == common:
        home = top
    elif os.path.basename(common).startswith("."):
        home = os.path.dirname(common)
    else:
        home = common.removesuffix(".git")
    branch = (git.maybe("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    head = git.maybe("rev-parse", "--quiet", "--verify", "HEAD^{commit}") or ""
    return Checkout(top or folder, own, common, home, os.fsencode(branch).decode(errors="replace"), head)
