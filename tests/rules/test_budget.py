import pytest

from tieline.rules.budget import Rate, level, wait

RATE = Rate(burst=30, per_minute=10)


@pytest.mark.parametrize(
    ("spent", "passed", "left"),
    [(30, 0, 30), (30, 6, 29), (30, 180, 0), (30, 999, 0), (5, -60, 5), (99, 6, 29)],
)
def test_a_bucket_refills_with_time_and_never_from_a_clock_that_steps_back(spent, passed, left):
    assert level(spent, 1_000, 1_000 + passed, RATE) == left


def test_a_sender_waits_for_its_own_place_and_for_those_ahead():
    assert [wait(spent, RATE) for spent in (0, 29, 29.5, 30)] == [0, 0, 3, 6]
    assert wait(30, RATE, ahead=2) == 18
