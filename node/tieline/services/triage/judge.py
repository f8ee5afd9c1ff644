"""The local back end's rule: which seats an entry is clearly not about.

Similarity is good evidence that an entry concerns a seat and weak evidence that it does not, so a seat
is ruled out only when the entry has a clear subject and no part of it comes near that seat's focus.
"""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

# Longer entries wake every seat: they cover too much ground, and would keep other entries waiting.
MAX_TEXT_CHARS = 4000
# Short enough that the model sees all of a clause.
CLAUSE_CHARS = 400

CLAUSE_END = re.compile(r"[.?!,;:]\s+|\n+|\s(?:and|or|but)\s")
TO_SEVERAL = re.compile(
    r"\b(every(one|body)|(all|each|both|either|any) of you|you (all|both|two|three)"
    r"|(all|every) (agent|seat)s?)\b"
    r"|(?<!\w)@(all|here|room)\b|^\W*((hi|hey|hello) all\b|all[:,])",
    re.IGNORECASE,
)
# An entry that is more like one of these than like any focus concerns the whole team.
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


class Similarity(Protocol):
    def similarities(self, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]: ...


@dataclass(frozen=True)
class Thresholds:
    """Cosine similarities, chosen for the default model by `python -m bench.triage --tune`."""

    subject: float = 0.3  # The entry has a subject if its best seat scores above this.
    related: float = 0.15  # A seat that scores this much is woken,
    share: float = 0.3  # as is one with this share of the best score,
    clause: float = 0.2  # and the best seat for any one clause, if it scores this much there.


@dataclass(frozen=True)
class Judge:
    model: Similarity
    thresholds: Thresholds = Thresholds()

    def rule_out(self, text: str, seats: Mapping[str, str]) -> frozenset[str]:
        if len(text) > MAX_TEXT_CHARS or not _legible(text) or TO_SEVERAL.search(" ".join(text.split())):
            return frozenset()
        clauses = [line for part in CLAUSE_END.split(text) for line in textwrap.wrap(part, CLAUSE_CHARS)]
        whole, *by_clause = self.model.similarities([text, *clauses], list(seats.values()))
        (team,) = self.model.similarities([text], TEAM_MATTERS)
        best, limits = max(whole), self.thresholds
        if best <= max(limits.subject, *team):
            return frozenset()
        low = min(limits.related, limits.share * best)
        wanted = {scores.index(max(scores)) for scores in by_clause if max(scores) >= limits.clause}
        return frozenset(
            seat
            for index, (seat, focus) in enumerate(seats.items())
            if whole[index] < low and index not in wanted and _legible(focus) and not _names(text, seat)
        )


def _legible(text: str) -> bool:
    """The thresholds hold for English. Scores for text mostly in another script are noise."""
    letters = [char for char in text if char.isalpha()]
    return 2 * sum(char.isascii() for char in letters) > len(letters)


def _names(text: str, seat: str) -> bool:
    """Whether the text has the part of the seat's name after its `#`."""
    return bool(re.search(rf"(?<!\w){re.escape(seat.rpartition('#')[2])}(?!\w)", text, re.IGNORECASE))
