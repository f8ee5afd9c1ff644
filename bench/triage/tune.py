"""Chooses the local back end's thresholds. It sees only the tuning half."""

import functools
import itertools
from collections.abc import Sequence

from bench.triage.dataset import load
from bench.triage.evaluate import Score
from tieline.services.triage.embedding import Embedder
from tieline.services.triage.judge import Judge, Thresholds
from tieline.services.triage.model import locate

GRID = ((0.15, 0.2, 0.25, 0.3), (0.05, 0.1, 0.15, 0.2), (0.2, 0.3, 0.4, 0.5, 0.6), (0.15, 0.2, 0.25))


class Remembering:
    def __init__(self, embedder: Embedder) -> None:
        self._similarities = functools.cache(embedder.similarities)

    def similarities(self, rows: Sequence[str], columns: Sequence[str]) -> list[list[float]]:
        return self._similarities(tuple(rows), tuple(columns))


def tune(folder: str) -> tuple[Thresholds, Score]:
    """Of the thresholds that wake the most meant seats, those that remove the most needless wake-ups."""
    model, cases = Remembering(Embedder(locate(folder))), load("tuning")
    scores = {}
    for thresholds in itertools.starmap(Thresholds, itertools.product(*GRID)):
        judge = Judge(model, thresholds)
        scores[thresholds] = Score.of((case, judge.rule_out(case.text, case.seats)) for case in cases)
    return max(scores.items(), key=lambda item: (item[1].woken, item[1].removed))
