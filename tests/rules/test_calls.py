from itertools import permutations

import pytest

from tieline.rules.calls import STEPS, Taken, fold


def steps(story):
    """Such as "ring by caller; decline by callee: Not now"."""
    told = (step.strip().partition(": ") for step in story.split(";"))
    return [Taken(rank, "id", *what.split(" by "), text) for rank, (what, _, text) in enumerate(told)]


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        ("line by operator: Hi; progress by callee", ("ringing", False, "", "", "open")),
        ("answer by callee: Yes?", ("open", False, "", "", "answered")),
        ("answer by caller; hangup by operator; decline by caller", ("ringing", False, "", "", "open")),
        ("decline by callee", ("ended", False, "declined", "", "answered")),
        ("decline by callee: Later", ("ended", False, "declined: Later", "", "answered")),
        ("hangup by caller", ("ended", False, "the caller cancelled", "", "withdrawn")),
        (
            "answer by callee; hangup by callee; hangup by caller: Agreed",
            ("ended", False, "the callee hung up", "Agreed", "answered"),
        ),
        ("answer by callee; dropped by caller: silent", ("ended", False, "silent", "", "answered")),
        ("merged by callee: both rang", ("ended", False, "both rang", "", "answered")),
        ("busy by callee: in a call", ("ended", True, "in a call", "", "open")),
        ("unreachable by caller: no path", ("ended", True, "no path", "", "open")),
        ("hangup by caller; unanswered by callee: no answer", ("ended", True, "no answer", "", "open")),
        ("unanswered by caller: no answer; answer by callee", ("ended", False, "no answer", "", "answered")),
    ],
)
def test_a_calls_outcome_follows_from_its_steps_in_any_order_of_arrival(story, outcome):
    assert {fold(order) for order in permutations(steps(f"ring by caller; {story}"))} == {outcome}


def test_only_a_ring_a_line_or_a_refusal_wakes_the_other_end():
    assert {name for name, step in STEPS.items() if step.wakes} == {"ring", "line", "decline"}


def test_the_operator_may_only_add_a_line():
    assert [name for name, step in STEPS.items() if "operator" in step.by] == ["line"]


def test_steps_that_say_nothing_new_stay_out_of_the_inbox():
    kept_out = {name for name, step in STEPS.items() if not step.delivered}
    assert kept_out == {"progress", "unreachable", "unanswered", "merged"}
