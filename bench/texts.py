"""Entries of 2,000 characters. No two are alike, and their words are spread as in prose."""

import itertools
import random
import string

LENGTH = 2_000
_RANDOM = random.Random(1)
WORDS = ["".join(_RANDOM.choices(string.ascii_lowercase, k=_RANDOM.randint(2, 9))) for _ in range(20_000)]
_PROSE = " ".join(_RANDOM.choices(WORDS, [1 / rank for rank in range(1, len(WORDS) + 1)], k=300_000))
_NUMBERS = itertools.count()


def numbered(number):
    start = number * 7_919 % (len(_PROSE) - LENGTH)
    return f"{number} {_PROSE[start : start + LENGTH]}"[: LENGTH - 1] + "."


def text():
    return numbered(next(_NUMBERS))
