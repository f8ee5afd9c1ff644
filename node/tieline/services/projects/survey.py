"""What git says of a folder, and how to tell without git whether it would still say so."""

import os
from dataclasses import dataclass

from tieline import limits
from tieline.errors import TielineError
from tieline.git import checkout, history
from tieline.git.program import Git
from tieline.rules import projects
from tieline.rules.projects import Repository, Site

Stamp = tuple[tuple[int, int] | None, ...]
_OWN = ("HEAD", "logs/HEAD", "reftable/tables.list")
_SHARED = ("refs/tieline", "shallow", "config")
_MOVING = len(_OWN) + 1  # So many of those change as work goes on.


@dataclass(frozen=True)
class Survey:
    site: Site
    common: str = ""  # Git's folder for the repository. Empty outside one.
    branch: str = ""
    has: tuple[str, ...] = ()  # A sample of its commits, abbreviated.
    watched: tuple[str, ...] = ()  # Files that git rewrites at a commit, a switch or a change of remote.
    stamp: Stamp = ()

    def holds(self, folder: str) -> bool:
        return self.stamp == _stamp(folder, self.watched)

    def is_same_repository(self, folder: str) -> bool:
        """Commits change nothing about that, once there is a first."""
        skipped = _MOVING if self.site.repository and self.site.repository.root else 0
        return self.stamp[skipped:] == _stamp(folder, self.watched[skipped:])


def without_git(folder: str) -> Survey | None:
    """A folder with no `.git` in or above it needs no asking."""
    stamp = _stamp(folder, ())
    return None if any(stamp) else _plain(folder, stamp)


def take(folder: str, earlier: Survey | None) -> Survey:
    """Blocks. A repository that git cannot read counts as a plain folder, unless it was read before."""
    try:
        return _take(folder, earlier)
    except TielineError:
        return earlier or _plain(folder, _stamp(folder, ()))


def _take(folder: str, earlier: Survey | None) -> Survey:
    if not (found := checkout.find(folder)):
        return _plain(folder, _stamp(folder, ()))
    own = (os.path.join(found.own, name) for name in _OWN)
    shared = (os.path.join(found.common, name) for name in _SHARED)
    watched = (*own, *shared)
    stamp = _stamp(folder, watched)
    git = Git(found.top, timeout=limits.GIT_GLANCE)
    address = checkout.origin(git)
    # Finding the first commit walks the whole history, so it is done once.
    known = earlier.site.repository.root if earlier and earlier.site.repository else ""
    root = known if history.present(git, [known]) else _root(git, found.head, address)
    site = Site(
        found.top, found.home, Repository(root, projects.origin_of(address)), projects.last_word(address)
    )
    has = tuple(commit[:12] for commit in history.sample(git, found.head, limits.CARD_SAMPLE))
    return Survey(site, found.common, found.branch, has, watched, stamp)


def _root(git: Git, head: str, address: str) -> str:
    """A shallow clone of a repository on this machine has that one's first commit."""
    root, source = history.root(git, head), address.removeprefix("file://")
    if not root and head and os.path.isabs(source) and (whole := checkout.find(source)):
        return history.root(Git(source, timeout=limits.GIT_GLANCE), whole.head)
    return root


def _plain(folder: str, stamp: Stamp) -> Survey:
    return Survey(Site(folder, os.path.normpath(folder)), stamp=stamp)


def _stamp(folder: str, watched: tuple[str, ...]) -> Stamp:
    found = [_version(path) for path in watched]
    above, below = os.path.normpath(folder), None
    while above != below:
        # Once git's files are known they tell of changes, and `.git` itself changes with every lock.
        version = _version(os.path.join(above, ".git"))
        found.append((version[0], 0) if version and watched else version)
        above, below = os.path.dirname(above), above
    return tuple(found)


def _version(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_ino, found.st_mtime_ns + found.st_size
