import logging
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation.history import FAULTS, simulate
from tests.simulation.mail import MAIL
from tests.simulation.planted import PLANTED

HISTORIES = 200
SYMPTOMS = {
    "apply-a-gap": "claims|never reaches",
    "trust-any-cursor": "claims|never reaches",
    "never-resend": "never reaches|never confirms|never settles",
    "leak-to-guests": "is sent",
    "prune-by-date": "never reaches",
    "restore-forgets-withdrawals": "the withdrawn .* is back",
    "no-file-for-late-readers": "never reaches the late reader",
    "count-any-offer": "claims that .* is woken",
    "call-unsent-carried": "claims that .* is carried|claims to have sent",
}


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.CRITICAL)


def run(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "tests.simulation", *arguments],
        cwd=Path(__file__).parents[2],
        env={"PYTHONPATH": os.environ.get("PYTHONPATH", ""), **environment},
        capture_output=True,
        text=True,
    )


@pytest.mark.timeout(600)
def test_every_promise_holds_through_every_kind_of_fault():
    tally = Counter()
    for seed in range(HISTORIES):
        try:
            tally += simulate(seed)
        except Exception as error:
            error.add_note(f"Repeat it with: python -m tests.simulation --histories 1 --seed {seed}")
            raise
    assert tally.keys() >= {*FAULTS, *MAIL, "attach", "parked", "late_reader"}


@pytest.mark.parametrize("seed", [9439, 9649])
def test_a_link_settles_when_carrier_and_sender_hold_rival_cards_of_an_absent_device(seed):
    assert simulate(seed, lanes_only=True)["slow"]


def test_a_forced_prune_may_give_up_a_read_mark():
    assert simulate(655)["prune_by_force"]


RARE = {
    "a clock steps back while the disk is full": 10736,
    "a backup from before a forced prune is restored": 11258,
    "two restores leave the same events in other places": 10459,
    "an entry that was recalled as history is unread in an older backup": 3069,
    "twins answer each other through two carriers": 3957,
    "twins each start their lanes again": 3003,
    "a machine whose clock is slow is restored to before it met a guest": 4438,
    "a clock steps ahead and back between two sweeps": 16670,
}


@pytest.mark.parametrize("history", RARE)
def test_every_promise_holds_when(history):
    assert simulate(RARE[history])


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault):
    with (
        PLANTED[fault](),
        pytest.raises(AssertionError, match=SYMPTOMS[fault]),
    ):
        for seed in range(HISTORIES):
            simulate(seed)


def test_a_failure_prints_a_seed_that_repeats_it_in_another_process():
    found = run("--histories", "8", "--plant", "apply-a-gap", PYTHONHASHSEED="1")
    assert found.returncode == 1
    report = found.stdout.splitlines()[0]
    again = run(*report.partition("Repeat it with ")[2].split(), "--plant", "apply-a-gap", PYTHONHASHSEED="2")
    assert again.stdout.splitlines()[0] == report
