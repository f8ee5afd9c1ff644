"""Where a bundle starts, with no remote in common to ask.

Each recipient is described by a sample of its commits. Where that says nothing, the start is a guess, and a
recipient for which it was wrong asks for the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tieline import limits
from tieline.git import history
from tieline.git.program import Git

_REMOTE_TIPS = 256
_WIDENINGS = (1, 4, 16, 64, 256)


class Start(NamedTuple):
    bases: list[str]  # The commit itself, if nothing is lacking.
    guessed: bool


def start(git: Git, commit: str, samples: Sequence[Sequence[str]]) -> Start:
    """The bases that every recipient has. A sample begins with what its repository has checked out."""
    cut = history.shallow(git)
    lacking: dict[str, list[str]] = {}
    guessed = False
    for sample in {tuple(sample) for sample in samples} or {()}:
        has = history.present(git, sample)
        if not _is_telling(git, commit, sample, has):
            has, guessed = [*has, *_guess(git, commit)], True
        lacking |= history.between(git, commit, [*has, *cut])
    return Start(history.edge(lacking) if lacking else [commit], guessed)


def widened(git: Git, commit: str, bases: list[str]) -> list[str]:
    """Earlier bases, for as long as the bundle stays small. They spare most wrong guesses a round trip."""
    cut, best = history.shallow(git), bases
    for depth in _WIDENINGS if len(bases) == 1 else ():
        earlier = git.maybe("rev-parse", "--quiet", "--verify", f"{bases[0]}~{depth}")
        without = [earlier, *cut] if earlier else cut
        if history.weight(git, commit, without) > limits.BUNDLE_SPARE:
            break
        commits = history.between(git, commit, without)
        best = history.edge(commits) if commits else [commit]
        if not earlier:
            break
    return best


def _is_telling(git: Git, commit: str, sample: Sequence[str], has: list[str]) -> bool:
    """A recipient that has gone its own way may have much that its sparse sample leaves out."""
    if not has:
        return False
    return has[0].startswith(sample[0]) or history.weight(git, commit, has) <= limits.BUNDLE_UNSURE


def _guess(git: Git, commit: str) -> list[str]:
    """What another clone is likely to have: what was pushed, the default branch, or all but the last."""
    trunk = history.trunk(git)
    for likely in (history.tips(git, _REMOTE_TIPS, "refs/remotes"), [trunk] if trunk else []):
        if likely and history.edge(history.between(git, commit, likely)):
            return likely
    return git.lines("rev-parse", f"{commit}^@")
