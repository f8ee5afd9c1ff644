"""The local back end's rule: which seats an entry is clearly not about."""

from collections.abc import Mapping, Sequence
from typing import Protocol

MARGIN = 0.1


class Similarity(Protocol):
    def similarities(self, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]: ...


class Judge:
    def __init__(self, model: Similarity) -> None:
        self._model = model

    def rule_out(self, text: str, seats: Mapping[str, str]) -> frozenset[str]:
        (scores,) = self._model.similarities([text], list(seats.values()))
        return frozenset(
            seat for seat, score in zip(seats, scores, strict=True) if score < max(scores) - MARGIN
        )
