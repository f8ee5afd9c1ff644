"""The local back end's rule: which seats an entry is clearly not about.

A seat is meant if the entry is for the whole room or, failing that, for this seat. One small logistic
model gives each chance, and a seat sleeps only when the two together are low.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tieline.services.wake.triage.embedding import Array, Embedder
from tieline.services.wake.triage.signals import Signals, generality, measure
from tieline.services.wake.triage.wording import wording

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# Longer entries wake every seat: they cover too much ground, and would keep other entries waiting.
MAX_TEXT_CHARS = 4000

TO_SEVERAL = re.compile(
    r"\b(every(one|body)|(all|each|both|either|any) of you|you (all|both|two|three)"
    r"|(all|every) (agent|seat)s?)\b"
    r"|(?<!\w)@(all|here|room)\b|^\W*((hi|hey|hello) all\b|all[:,])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Weights:
    """Fitted for the default model by `python -m bench.triage --tune`.

    The examples are kept as text, so that they mean the same to any model.
    """

    entry: Sequence[float]
    seat: Sequence[float]
    wake_at: float
    general: Sequence[str]
    specific: Sequence[str]
    phrases: Mapping[str, float]

    @classmethod
    def load(cls) -> Self:
        return cls(**json.loads(WEIGHTS_FILE.read_bytes()))

    def chances(self, text: str, signals: Signals, direction: Array) -> Array:
        """The chance that each seat was meant."""
        room = _logistic(signals.of_entry(direction, wording(text, self.phrases)), self.entry)
        return room + (1 - room) * _logistic(signals.seats, self.seat)


class Judge:
    def __init__(self, model: Embedder) -> None:
        self._model = model
        self._weights = Weights.load()
        self._direction = generality(model, self._weights.general, self._weights.specific)

    def rule_out(self, text: str, seats: Mapping[str, str]) -> frozenset[str]:
        open_to_doubt = may_sleep(text, seats)
        if not open_to_doubt:
            return frozenset()
        signals = measure(self._model, text, list(seats.values()))
        chances = self._weights.chances(text, signals, self._direction)
        return open_to_doubt & {
            seat for seat, chance in zip(seats, chances, strict=True) if chance < self._weights.wake_at
        }


def may_sleep(text: str, seats: Mapping[str, str]) -> frozenset[str]:
    """The seats that the model has a say about. The others wake whatever it finds."""
    if len(text) > MAX_TEXT_CHARS or not _legible(text) or TO_SEVERAL.search(" ".join(text.split())):
        return frozenset()
    return frozenset(seat for seat, focus in seats.items() if _legible(focus) and not _names(text, seat))


def _logistic(signals: Array, weights: Sequence[float]) -> Array:
    """The last weight is the bias."""
    chance: Array = 1 / (1 + np.exp(-(signals @ np.array(weights[:-1]) + weights[-1])))
    return chance


def _legible(text: str) -> bool:
    """The weights hold for English. Scores for text mostly in another script are noise."""
    letters = [char for char in text if char.isalpha()]
    return 2 * sum(char.isascii() for char in letters) > len(letters)


def _names(text: str, seat: str) -> bool:
    """Whether the text has the part of the seat's name after its `#`."""
    return bool(re.search(rf"(?<!\w){re.escape(seat.rpartition('#')[2])}(?!\w)", text, re.IGNORECASE))
