"""What the local back end measures about an entry, mostly as cosine similarities.

The weights are fitted to small rooms and used in any, so no signal grows with the number of seats.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tieline.services.wake.triage.embedding import Array, Embedder, unit

# Short enough that the model sees all of a clause.
CLAUSE_CHARS = 400
CLAUSE_END = re.compile(r"[.?!,;:]\s+|\n+|\s(?:and|or|but)\s", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n+")
# A short entry that joins two things often concerns two seats. Any long one has these words.
JOINING = re.compile(r"\b(and|or|both)\b", re.IGNORECASE)
SHORT_CHARS = 300
# How much of the room's common subject is taken out of each focus, to leave what sets the seat apart.
COMMON_SHARE = 0.7

TEAM_MATTERS = (
    "Everyone, please stop and read this.",
    "Commit and push your changes to the git branch.",
    "Pull main and rebase, then reinstall the dependencies.",
    "What is your status? Are you blocked?",
    "The shared environment is restarting and will be down for a while.",
    "Code freeze before the release, do not deploy.",
    "New convention for the whole repository: update your code.",
    "Can someone help me with this?",
    "The build is broken, who changed something?",
)


@dataclass(frozen=True)
class Signals:
    vector: Array
    entry: Array  # Evidence that the entry is for the whole room.
    seats: Array  # A row for each seat: evidence that the entry is for it, if not for the whole room.

    def of_entry(self, generality: Array, wording: float) -> Array:
        return np.array([wording, self.vector @ generality, *self.entry])


def measure(model: Embedder, text: str, focus_lines: Sequence[str]) -> Signals:
    """Takes two focus lines or more, as seats are weighed against each other."""
    entry = model.remembered(text)
    focuses = [model.remembered(line) for line in focus_lines]
    subjects = np.stack([focus.vector for focus in focuses])
    clauses = _vectors(model, [text, *_split(text, CLAUSE_END)])

    # Each has a column for each seat.
    whole = subjects @ entry.vector
    by_clause = clauses @ subjects.T
    by_sentence = _vectors(model, _split(text, SENTENCE_END)) @ subjects.T
    by_token = np.column_stack([(entry.tokens @ focus.tokens.T).max(axis=1) for focus in focuses])
    words = np.array([(focus.tokens @ entry.tokens.T).max(axis=1).mean() for focus in focuses])

    behind = whole.max() - whole
    length = np.log(len(entry.tokens))
    joins = len(text) < SHORT_CHARS and bool(JOINING.search(text))
    seats = np.broadcast_arrays(
        unit(subjects - COMMON_SHARE * subjects.mean(axis=0)) @ entry.vector,
        _lead(by_clause).max(axis=0),
        by_sentence.mean(axis=0),
        by_sentence[-2:].max(axis=0),  # A long entry tends to close with its request.
        (_lead(by_token) >= 0).mean(axis=0) - 1 / len(focuses),
        words,
        words.max() - words,
        behind,
        behind * length,
        behind * joins,
        length,
        joins,
    )
    team = (clauses @ _vectors(model, TEAM_MATTERS).T).max()
    return Signals(entry.vector, np.array([team, whole.max(), words.max(), length]), np.column_stack(seats))


def generality(model: Embedder, general: Iterable[str], specific: Iterable[str]) -> Array:
    """The direction from examples of entries for one seat to examples of entries for the whole room."""
    direction: Array = _vectors(model, general).mean(axis=0) - _vectors(model, specific).mean(axis=0)
    return direction


def _lead(matches: Array) -> Array:
    """Each match less the best of the others in its row."""
    second, best = np.hsplit(np.sort(matches)[:, -2:], 2)
    lead: Array = matches - np.where(matches == best, second, best)
    return lead


def _split(text: str, ends: re.Pattern[str]) -> list[str]:
    return [line for part in ends.split(text) for line in textwrap.wrap(part, CLAUSE_CHARS)] or [text]


def _vectors(model: Embedder, texts: Iterable[str]) -> Array:
    return np.stack([model.remembered(text).vector for text in texts])
