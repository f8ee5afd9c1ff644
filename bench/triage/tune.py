"""Fits the local back end's weights. It sees only the tuning half."""

import dataclasses
import json

import numpy as np

from bench.triage.dataset import Case, load
from bench.triage.evaluate import Score
from tieline.services.triage.embedding import Array, Embedder
from tieline.services.triage.judge import WEIGHTS_FILE, Weights, logistic, may_sleep
from tieline.services.triage.model import locate
from tieline.services.triage.signals import Signals, generality, measure

FOLDS = 9
# Above the target, as cross-validation overstates recall.
RECALL = 0.99
GENERAL = ("everyone", "vague")
SPECIFIC = ("near",)

Measured = list[tuple[Case, Signals]]


def refit(folder: str) -> Score:
    weights, score = tune(Embedder(locate(folder)))
    text = json.dumps(dataclasses.asdict(weights), indent=1, ensure_ascii=False)
    WEIGHTS_FILE.write_text(text + "\n", encoding="utf-8")
    return score


def tune(model: Embedder) -> tuple[Weights, Score]:
    """Weights from all the cases, with a threshold and a score from scenarios left out of the fit."""
    rows = [(case, measure(model, case.text, list(case.seats.values()))) for case in load("tuning")]
    scenarios = sorted({case.scenario for case, _ in rows})
    judged = []
    for fold in range(FOLDS):
        left_out = scenarios[fold::FOLDS]
        weights = _fit(model, [row for row in rows if row[0].scenario not in left_out])
        direction = generality(model, weights.general, weights.specific)
        for case, signals in rows:
            if case.scenario in left_out:
                chance = dict(zip(case.seats, weights.chances(signals, direction), strict=True))
                judged.append((case, {seat: chance[seat] for seat in may_sleep(case.text, case.seats)}))
    meant = sorted(chance.get(seat, 1) for case, chance in judged for seat in case.meant)
    wake_at = round(float(meant[int(len(meant) * (1 - RECALL))]) - 0.0005, 3)
    score = Score.of(
        (case, frozenset(seat for seat in chance if chance[seat] < wake_at)) for case, chance in judged
    )
    return dataclasses.replace(_fit(model, rows), wake_at=wake_at), score


def _fit(model: Embedder, rows: Measured) -> Weights:
    # An entry must not be compared with itself, as no entry in use is among the examples.
    directions = {
        name: generality(model, *_examples([row for row in rows if row[0].scenario != name]))
        for name in {case.scenario for case, _ in rows}
    }
    entry = _regress(
        np.stack([signals.of_entry(directions[case.scenario]) for case, signals in rows]),
        [case.kind in GENERAL for case, _ in rows],
    )
    aimed = [row for row in rows if row[0].kind not in GENERAL]
    seat = _regress(
        np.concatenate([signals.of_seats() for _, signals in aimed]),
        [name in case.meant for case, _ in aimed for name in case.seats],
    )
    return Weights(entry, seat, 0, *_examples(rows))


def _examples(rows: Measured) -> tuple[list[str], list[str]]:
    return (
        [case.text for case, _ in rows if case.kind in GENERAL],
        [case.text for case, _ in rows if case.kind in SPECIFIC],
    )


def _regress(signals: Array, labels: list[bool]) -> list[float]:
    """Logistic regression by Newton's method, with a unit ridge penalty on the standardised signals."""
    penalty = np.diag(signals.var(axis=0))
    weights = np.zeros(signals.shape[1])
    for _ in range(20):
        chance = logistic(signals @ weights)
        curvature = (signals.T * chance * (1 - chance)) @ signals + penalty
        weights -= np.linalg.solve(curvature, signals.T @ (chance - np.array(labels)) + penalty @ weights)
    return [round(float(weight), 2) for weight in weights]
