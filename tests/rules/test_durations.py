import pytest

from tieline import Invalid, durations


@pytest.mark.parametrize(
    ("typed", "seconds"), [("10 min", 600), ("2 Hours 30 secs", 7_230), ("1week", 604_800), ("500ms", 0.5)]
)
def test_a_unit_may_be_spelled_out(typed, seconds):
    assert durations.parse(typed) == seconds


@pytest.mark.parametrize("typed", ["1h30", "1 month", "1 2", "1,5h"])
def test_an_unclear_duration_is_refused(typed):
    with pytest.raises(Invalid, match="not a duration"):
        durations.parse(typed)


@pytest.mark.parametrize("seconds", [0, 119, 120, 7_200, 172_800])
def test_a_duration_can_be_typed_as_it_is_shown(seconds):
    assert durations.parse(durations.spoken(seconds)) == seconds
