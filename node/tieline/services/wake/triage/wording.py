"""How much an entry is worded like one for the whole room. Embeddings catch subject and miss manner."""

import itertools
import math
import re
from collections.abc import Mapping

WORD = re.compile(r"\w+|[?!:]")


def phrases(text: str) -> set[str]:
    """Its words, and its pairs of neighbouring words."""
    words = WORD.findall(text.casefold())
    return {*words, *map(" ".join, itertools.pairwise(words))}


def wording(text: str, weights: Mapping[str, float]) -> float:
    known = [weights[phrase] for phrase in phrases(text) if phrase in weights]
    return math.fsum(known) / math.sqrt(len(known) or 1)
