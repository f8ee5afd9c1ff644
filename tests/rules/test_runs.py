import pytest

from tieline.rules import runs, usage
from tieline.rules.runs import State, Step
from tieline_proto.node_pb2 import Usage


def test_only_new_work_brings_back_a_run_that_has_ended():
    assert {step for step in Step if runs.after(State.ENDED, step) is State.QUEUED} == {Step.WORK}
    assert not any(runs.after(State.ENDED, step) in runs.UNDER_WAY for step in Step)


def test_nothing_that_a_runner_reports_takes_back_a_stop():
    assert {runs.after(State.CLOSING, step) for step in Step} == {State.CLOSING, State.ENDED}


def test_a_slot_is_taken_only_from_the_queue_or_on_the_persons_word():
    takers = {
        state
        for state in set(State) - runs.HOLDS_SLOT
        for step in Step
        if runs.after(state, step) in runs.HOLDS_SLOT
    }
    assert takers == {State.QUEUED, State.NEEDS_USER}


@pytest.mark.parametrize(
    ("said", "passed", "cut_short", "outcome"),
    [
        ("", None, False, ""),
        ("", True, False, "done"),
        ("done", None, False, "done"),
        ("done", False, False, "failed"),
        ("failed", True, False, "failed"),
        ("done", None, True, "failed"),
    ],
)
def test_done_takes_the_agents_word_or_a_passing_check_and_nothing_against_it(
    said, passed, cut_short, outcome
):
    assert runs.outcome(said, passed=passed, cut_short=cut_short) == outcome


def test_what_was_not_reported_is_unknown_and_a_small_cost_is_not_zero():
    assert usage.words(Usage()) == "tokens unknown, cost unknown"
    assert usage.words(Usage(tokens=1200, cost=0.0001, currency="USD")) == "1,200 tokens, under 0.01 USD"
