"""The real model on the cases that it was not tuned on."""

import itertools

import pytest
import uvloop

from bench.triage.dataset import KINDS, PARTS, load
from bench.triage.evaluate import RECALL_TARGET, Score, run
from tieline.services.triage import Triage
from tieline.settings import Settings


def test_the_cases_are_well_formed_and_no_scenario_is_in_two_parts():
    parts = [load(part) for part in PARTS]
    for one, other in itertools.combinations(parts, 2):
        assert not {case.scenario for case in one} & {case.scenario for case in other}
        assert not {case.text for case in one} & {case.text for case in other}
    for cases in parts:
        assert len(cases) >= 150
        assert {case.kind for case in cases} == set(KINDS)
        assert all(2 <= len(case.seats) <= 6 and case.meant for case in cases)


# The local model misses the target of half of the needless wake-ups. These floors hold it to the
# figures in docs/triage.md, with a point of room for another processor's rounding.
@pytest.mark.parametrize(("part", "saving"), [("held-out", 0.25), ("confirmation", 0.34)])
def test_the_model_wakes_98_percent_of_meant_seats_and_keeps_its_saving(
    model, bare_environment, part, saving
):
    settings = Settings(triage="local", triage_model=model, triage_timeout=120)
    score = Score.of(uvloop.run(run(Triage(lambda: settings), load(part))))
    assert score.recall >= RECALL_TARGET
    assert score.saving >= saving
