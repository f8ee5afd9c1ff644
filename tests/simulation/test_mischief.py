from collections import Counter
from unittest.mock import patch

import pytest

from tests.simulation.mischief import Mischief
from tests.simulation.misdeeds import MISDEEDS
from tieline.services.mesh.replication.scope import Scope
from tieline.services.mesh.replication.screening import Screening
from tieline_relay import roster
from tieline_relay.keys import PublicKeys

HISTORIES = 20
PLANTED = {
    "any event is taken": (
        patch.object(Screening, "fault", lambda *_: None),
        "guest|is withdrawn|is changed",
    ),
    "a guest is sent all": (patch.object(Scope, "admits", lambda *_: True), "visitor reads"),
    "no envelope is checked": (patch.object(PublicKeys, "verify", lambda *_: True), "kept from|forgery"),
    "no record is checked": (patch.object(roster, "verify", lambda *_: True), "roster is changed"),
}


def test_neither_a_guest_nor_a_member_causes_or_reads_what_it_may_not():
    tally = Counter()
    for seed in range(HISTORIES):
        try:
            tally += Mischief(seed).play()
        except AssertionError as error:
            error.add_note(f"Repeat it with: python -m tests.simulation.mischief 1 {seed}")
            raise
    assert set(tally) == {f"{role} {name}" for role in ("guest", "member") for name in MISDEEDS}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_check_that_is_taken_out_is_missed(fault):
    planted, complaint = PLANTED[fault]
    with planted, pytest.raises(AssertionError, match=complaint):
        for seed in range(HISTORIES):
            Mischief(seed).play()
