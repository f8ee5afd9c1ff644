"""The fuzz targets on a few seeded cases, and on every case that has shown a fault."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.fuzz.choices import Choices
from tests.fuzz.found import FOUND, entry
from tests.fuzz.targets import NAMES, target
from tieline.rules import text

CASES = {"words": 500, "config": 300}
OTHERS = 50


@pytest.mark.parametrize("name", NAMES)
def test_any_input_is_taken_or_refused(name):
    @settings(
        max_examples=CASES.get(name, OTHERS), phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(
        st.randoms(use_true_random=True).map(
            lambda seeded: target(name).draw(Choices(seeded.randbytes(1_500)))
        )
    )
    def check(case):
        target(name).check(case)

    check()


@pytest.mark.parametrize(("name", "what"), [(name, what) for name in FOUND for what in FOUND[name]])
def test_a_fault_that_was_found_stays_mended(name, what):
    target(name).check(FOUND[name][what])


@pytest.mark.parametrize(
    ("planted", "fault"),
    [((text, "safe", str), AssertionError), ((text, "quoted", lambda _: 1 / 0), ZeroDivisionError)],
)
def test_a_planted_fault_in_showing_a_peers_entry_is_found(monkeypatch, planted, fault):
    monkeypatch.setattr(*planted)
    with pytest.raises(fault):
        target("events").check([entry(text="\x1b[2J")])
