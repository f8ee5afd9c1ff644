"""The real model on the cases that it was not tuned on."""

import uvloop

from bench.triage.dataset import KINDS, PARTS, load
from bench.triage.evaluate import RECALL_TARGET, SAVING_TARGET, Score, run
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.judge import Weights
from tieline.settings import Settings


def test_the_cases_are_well_formed_and_the_halves_share_nothing():
    tuning, held_out = map(load, PARTS)
    assert not {case.scenario for case in tuning} & {case.scenario for case in held_out}
    assert not {case.text for case in tuning} & {case.text for case in held_out}
    for cases in tuning, held_out:
        assert len(cases) == 1080
        assert {case.kind for case in cases} == set(KINDS)
        assert all(2 <= len(case.seats) <= 6 and case.meant for case in cases)


def test_the_shipped_examples_all_come_from_the_tuning_half():
    weights = Weights.load()
    assert {*weights.general, *weights.specific} < {case.text for case in load("tuning")}


def test_the_model_wakes_98_percent_of_meant_seats_and_spares_half_the_rest(model, bare_environment):
    settings = Settings(triage="local", triage_model=model, triage_timeout=120)
    score = Score.of(uvloop.run(run(Triage(lambda: settings), load("held-out"))))
    assert score.recall >= RECALL_TARGET
    assert score.saving >= SAVING_TARGET
