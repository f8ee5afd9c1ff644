"""The fuzz targets on a few seeded cases, and on every case that has shown a fault."""

import random

import pytest

from tests.fuzz.choices import Choices
from tests.fuzz.found import FOUND, entry
from tests.fuzz.rounds import Rounds, check
from tests.fuzz.targets import NAMES, target
from tieline.rules import text

CASES = 400


@pytest.mark.parametrize("name", NAMES)
def test_any_input_is_taken_or_refused_and_most_get_past_the_signature_checks(name):
    rounds, chance = Rounds(target(name)), random.Random(name)
    faults = [rounds.play(rounds.target.draw(Choices(chance.randbytes(1_500)))) for _ in range(CASES)]
    for error, steps in filter(None, [*faults, rounds.end()]):
        error.add_note(f"The case: {rounds.shrunk(steps, type(error))!r}")
        raise error
    assert rounds.passed > CASES / 2


@pytest.mark.parametrize(("name", "what"), [(name, what) for name in FOUND for what in FOUND[name]])
def test_a_fault_that_was_found_stays_mended(name, what):
    check(target(name), FOUND[name][what])


@pytest.mark.parametrize(
    ("planted", "fault"),
    [((text, "safe", str), AssertionError), ((text, "quoted", lambda _: 1 / 0), ZeroDivisionError)],
)
def test_a_planted_fault_in_showing_a_peers_entry_is_found(monkeypatch, planted, fault):
    monkeypatch.setattr(*planted)
    with pytest.raises(fault):
        check(target("events"), [entry(text="\x1b[2J")])
