"""Which project a folder belongs to. Clones of a repository share a name, and unrelated ones never do."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tieline import limits
from tieline.rules import names

# Signs that are all that sets some names apart, as in C, C++ and C#.
_SIGNS = ((r"(?<=\w)\+\+", "pp"), (r"(?<=\w)\+(?!\w)", "-plus"), (r"(?<=\w)#(?!\w)", "-sharp"))
_ADDRESS = re.compile(r"(?:(?!file:)[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]*@)?([^/:]+):(?!//))(.+)")


class Repository(NamedTuple):
    root: str = ""  # Its first commit. Empty if it has none, or is shallow.
    origin: str = ""  # As `origin_of` gives it.


class Site(NamedTuple):
    """What git says of a folder."""

    top: str  # The working folder: the root of its checkout, or else itself.
    home: str  # The folder that gives it a name: for a worktree, the main checkout.
    repository: Repository | None = None
    cloned_from: str = ""  # The last word of its origin's address.


class Known(NamedTuple):
    name: str
    home: str  # Empty for a project on another machine.
    repository: Repository


def origin_of(address: str) -> str:
    """Digests of a remote's last word and of its whole address, alike over SSH and HTTPS. An address may
    hold a password, so it is never kept. A local path means nothing elsewhere, and gives none."""
    if not (found := _ADDRESS.fullmatch(address.strip().casefold())):
        return ""
    path = found[3].strip("/").removesuffix(".git")
    return f"{_digest(last_word(path))}/{_digest(f'{found[1] or found[2]}/{path}')}"


def last_word(address: str) -> str:
    return re.split("[/:]", address.strip().rstrip("/").removesuffix(".git").rstrip("/"))[-1]


def are_related(one: Repository, other: Repository) -> bool | None:
    """None if it cannot be told."""
    if one.origin and other.origin:
        if one.origin == other.origin:
            return True
        # Projects that began as copies of one template share their first commit, but not their name.
        if one.origin.partition("/")[0] != other.origin.partition("/")[0] and one.root == other.root:
            return False
    return one.root == other.root if one.root and other.root else None


def spelled(word: str) -> str:
    """A folder's name as a project's."""
    for sign, spelling in _SIGNS:
        word = re.sub(sign, spelling, word)
    return plain_name(word)


def plain_name(word: str) -> str:
    return names.slug(names.slug(word)[: limits.NAME]) or "project"


def name_for(site: Site, known: Sequence[Known]) -> str:
    """`known` has this machine's projects first."""
    for project in known:
        if project.home == site.home and not _is_replaced(project.repository, site.repository):
            return project.name
    if site.repository is None:
        return next(_choices(site))
    taken = set()
    for project in known:
        related = are_related(project.repository, site.repository)
        # Two checkouts here are apart unless they are shown to be one. Across machines a name is trusted.
        if related is False or (related is None and project.home):
            taken.add(project.name)
    related_here = [p.name for p in known if p.home and are_related(p.repository, site.repository)]
    related_elsewhere = [p.name for p in known if not p.home and are_related(p.repository, site.repository)]
    if related_here:
        return related_here[0]
    choices = list(_choices(site))
    related_elsewhere.sort(key=lambda name: (name not in choices, name))
    return next((name for name in [*related_elsewhere, *choices] if name not in taken), choices[-1])


def _is_replaced(old: Repository, new: Repository | None) -> bool:
    """Another repository was cloned into the same folder. A rewritten history alone changes nothing."""
    return (
        new is not None and bool(new.origin) and old.origin != new.origin and are_related(old, new) is False
    )


def _choices(site: Site) -> Iterator[str]:
    *above, folder = site.home.rstrip("/").split("/")
    name, source = spelled(folder), spelled(site.cloned_from)
    if site.cloned_from and re.fullmatch(f"{re.escape(source)}[-_.]?\\d+", name):
        yield source
    yield name
    if above and names.slug(above[-1]):
        yield spelled(f"{above[-1][: limits.NAME // 2]}-{folder}")
    yield plain_name(f"{name[: limits.NAME - 9]}-{_digest(site.home)[:8]}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
