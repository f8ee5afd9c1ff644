"""What the local back end measures about an entry. Every signal is built from cosine similarities.

No signal counts the seats or averages over them: the weights are fitted to small rooms and used in any.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tieline.services.triage.embedding import Array, Embedder

# Short enough that the model sees all of a clause.
CLAUSE_CHARS = 400
CLAUSE_END = re.compile(r"[.?!,;:]\s+|\n+|\s(?:and|or|but)\s")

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
    team: float  # The nearest that any clause comes to a team matter.
    behind: Array  # For each seat: how far its match with the whole entry trails the best seat's,
    clause: Array  # its match with the nearest clause,
    words: Array  # and how well its focus's tokens are matched by the entry's, on average.

    def of_entry(self, generality: Array) -> Array:
        """Evidence that the entry is for the whole room. The last term carries the bias."""
        return np.array([self.vector @ generality, self.words.max(), self.team, 1])

    def of_seats(self) -> Array:
        """Evidence that the entry is for each seat, if it is not for the whole room."""
        return np.column_stack([self.behind, self.clause, self.words, np.ones_like(self.words)])


def measure(model: Embedder, text: str, focus_lines: Sequence[str]) -> Signals:
    entry = model.embed(text)
    parts = [line for part in CLAUSE_END.split(text) for line in textwrap.wrap(part, CLAUSE_CHARS)]
    clauses = np.stack([entry.vector, *(model.embed(part).vector for part in parts if part != text)])
    focuses = [model.remembered(line) for line in focus_lines]
    matches = clauses @ np.stack([focus.vector for focus in focuses]).T
    return Signals(
        vector=entry.vector,
        team=float((clauses @ _vectors(model, TEAM_MATTERS).T).max()),
        behind=matches[0].max() - matches[0],
        clause=matches.max(axis=0),
        words=np.array([(focus.tokens @ entry.tokens.T).max(axis=1).mean() for focus in focuses]),
    )


def generality(model: Embedder, general: Iterable[str], specific: Iterable[str]) -> Array:
    """The direction from examples of entries for one seat to examples of entries for the whole room."""
    direction: Array = _vectors(model, general).mean(axis=0) - _vectors(model, specific).mean(axis=0)
    return direction


def _vectors(model: Embedder, texts: Iterable[str]) -> Array:
    return np.stack([model.remembered(text).vector for text in texts])
