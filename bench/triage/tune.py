"""Fits the local back end's weights. It sees only the tuning half."""

import dataclasses
import json
from collections.abc import Iterator

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bench.triage.dataset import Case, load
from bench.triage.evaluate import Score
from tieline.services.wake.triage.embedding import Array, Embedder
from tieline.services.wake.triage.judge import WEIGHTS_FILE, Weights, may_sleep
from tieline.services.wake.triage.model import locate
from tieline.services.wake.triage.signals import Signals, generality, measure
from tieline.services.wake.triage.wording import phrases, wording

FOLDS = 9
# Above the target, as cross-validation overstates recall.
RECALL = 0.983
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
    judged = []
    for kept, left_out in _folds(rows):
        weights = _fit(model, kept)
        direction = generality(model, weights.general, weights.specific)
        for case, signals in left_out:
            chance = dict(zip(case.seats, weights.chances(case.text, signals, direction), strict=True))
            judged.append((case, {seat: chance[seat] for seat in may_sleep(case.text, case.seats)}))
    meant = sorted(chance.get(seat, 1) for case, chance in judged for seat in case.meant)
    wake_at = round(float(meant[int(len(meant) * (1 - RECALL))]) - 0.0005, 3)
    score = Score.of(
        (case, frozenset(seat for seat in chance if chance[seat] < wake_at)) for case, chance in judged
    )
    return dataclasses.replace(_fit(model, rows), wake_at=wake_at), score


def _folds(rows: Measured) -> Iterator[tuple[Measured, Measured]]:
    scenarios = sorted({case.scenario for case, _ in rows})
    for fold in range(FOLDS):
        out = scenarios[fold::FOLDS]
        yield [row for row in rows if row[0].scenario not in out], [r for r in rows if r[0].scenario in out]


def _fit(model: Embedder, rows: Measured) -> Weights:
    # An entry is scored by examples and phrases from other scenarios, as every entry in use will be.
    evidence, general = [], []
    for kept, left_out in _folds(rows):
        direction, known = generality(model, *_examples(kept)), _phrases(kept)
        evidence += [signals.of_entry(direction, wording(case.text, known)) for case, signals in left_out]
        general += [case.kind in GENERAL for case, _ in left_out]
    aimed = [row for row in rows if row[0].kind not in GENERAL]
    seat = _regress(
        np.concatenate([signals.seats for _, signals in aimed]),
        [name in case.meant for case, _ in aimed for name in case.seats],
    )
    return Weights(_regress(np.stack(evidence), general), seat, 0, *_examples(rows), _phrases(rows))


def _examples(rows: Measured) -> tuple[list[str], list[str]]:
    return (
        [case.text for case, _ in rows if case.kind in GENERAL],
        [case.text for case, _ in rows if case.kind in SPECIFIC],
    )


def _phrases(rows: Measured) -> dict[str, float]:
    """A weight for each phrase that two entries share. The counts are scaled as `wording` scales them."""
    counter = TfidfVectorizer(analyzer=phrases, min_df=2, use_idf=False)
    counts = counter.fit_transform(case.text for case, _ in rows)
    fitted = LogisticRegression(C=30).fit(counts, [case.kind in GENERAL for case, _ in rows])
    return dict(zip(counter.get_feature_names_out(), fitted.coef_[0].round(2).tolist(), strict=True))


def _regress(signals: Array, labels: list[bool]) -> list[float]:
    """A weight for each raw signal, then the bias."""
    scaler = StandardScaler().fit(signals)
    fitted = LogisticRegression().fit(scaler.transform(signals), labels)
    weights = fitted.coef_[0] / scaler.scale_
    return [round(float(weight), 3) for weight in (*weights, fitted.intercept_[0] - weights @ scaler.mean_)]
