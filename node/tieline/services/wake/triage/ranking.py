"""The `local` back end: seats in waves, by the words that an ask shares with what each is known for."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tieline.rules import words
from tieline.services.wake.triage import audience

PAST_ENTRIES = 20
PAST_CHARS = 400  # Of each past entry.
ASK_CHARS = 4_000  # A longer ask covers too much ground to be ranked.
STEM_CHARS = 5
CLEAR_MATCH = 2  # Words of a focus that an ask must have to be clearly that seat's.
FEW_WORDS = 4
FAINT_LIKENESS = 0.6  # Less than this is what unrelated texts share by chance.
SECOND_WAVE = 2

_FILLERS = frozenset(
    """a about after again all also an and any are as at be been before but by can could did do does don for
    from get got had has have how i if in into is it its just ll m me my no not now of on one only or our out
    please re s should so still t than that the their them then there they this to up us use ve want was we
    were what when where which who why will with would yet you your""".split()  # noqa: SIM905
)

Waves = list[frozenset[str]]


@dataclass(frozen=True)
class Profile:
    """What a seat is known for. `past` is what it has lately written and answered."""

    focus: str = ""
    past: tuple[str, ...] = ()


def waves(text: str, seats: Mapping[str, Profile]) -> Waves:
    """The likeliest seats, the next two, and the rest. Each seat is in one wave, and no wave is empty."""
    if len(text) > ASK_CHARS or not audience.can_tell(text):
        return [frozenset(seats)]
    asked = _words(text)
    stems = _stems(asked)
    known = {name: _known_words(seat) for name, seat in seats.items()}
    in_focus = {name: len(stems & _stems(_words(seat.focus))) for name, seat in seats.items()}
    likeness = _likeness(asked, known)
    most, best = max(in_focus.values()), max(likeness.values())

    announcing = most < CLEAR_MATCH and audience.may_be_for_everyone(text)
    vague = not most and len(asked) <= FEW_WORDS and audience.points_elsewhere(text)
    unfamiliar = best < FAINT_LIKENESS and not any(stems & _stems(found) for found in known.values())
    if announcing or vague or unfamiliar:
        return [frozenset(seats)]

    # An ask may be for several seats, and one that is known for nothing could be the one.
    first = {
        name
        for name in seats
        if likeness[name] == best or in_focus[name] or not known[name] or _names(text, name)
    }
    others = sorted(seats.keys() - first, key=lambda name: (-likeness[name], name))
    return [frozenset(wave) for wave in (first, others[:SECOND_WAVE], others[SECOND_WAVE:]) if wave]


def _likeness(asked: Iterable[str], known: Mapping[str, Counter[str]]) -> dict[str, float]:
    """Cosine similarity over runs of three letters, in which a run counts less the more seats have it."""
    runs = {name: _runs(counts) for name, counts in known.items()}
    holders = Counter(run for counts in runs.values() for run in counts)
    rarity = {run: math.log((len(known) + 1) / count) for run, count in holders.items()}
    wanted = _runs(Counter(asked))
    likeness = {}
    for name, counts in runs.items():
        weights = {run: (1 + math.log(count)) * rarity[run] for run, count in counts.items()}
        shared = math.fsum(weights[run] * rarity[run] for run in wanted if run in weights)
        likeness[name] = shared / (math.hypot(*sorted(weights.values())) or 1)
    return likeness


def _runs(counts: Counter[str]) -> Counter[str]:
    runs: Counter[str] = Counter()
    for word, count in counts.items():
        for start in range(len(word)):
            runs[f" {word} "[start : start + 3]] += count
    return runs


def _known_words(seat: Profile) -> Counter[str]:
    texts = [seat.focus, *(text[:PAST_CHARS] for text in seat.past)]
    return Counter(word for text in texts for word in _words(text))


def _words(text: str) -> set[str]:
    return {term for term in words.terms(words.unhumped(text)) if term[0].isalnum()} - _FILLERS


def _stems(found: Iterable[str]) -> set[str]:
    return {word.removesuffix("s")[:STEM_CHARS] for word in found}


def _names(text: str, seat: str) -> bool:
    """Whether the text has the seat's own name, such as `reviewer` for `shop#reviewer`."""
    own = seat.rpartition("#")[2]
    return bool(re.search(rf"(?<!\w){re.escape(own)}(?!\w)", text, re.IGNORECASE))
