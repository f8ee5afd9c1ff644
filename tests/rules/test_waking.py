from itertools import product

import pytest

from tieline import limits
from tieline.rules import waking
from tieline_proto.events_pb2 import Entry

TO = {"to": [{"seat": "api#dev"}]}


@pytest.mark.parametrize(
    ("fields", "facts", "decision"),
    [
        ({"type": "QUESTION"}, "", "due"),
        ({"type": "REQUEST"}, "", "due"),
        ({"type": "FACT"}, "", "broadcast"),
        ({"type": "ANSWER"}, "addressed", "due"),
        ({"type": "QUESTION", **TO}, "", "bystander"),
        (TO, "addressed", "due"),
        (TO, "addressed stale quiet headless", "stale"),
        (TO, "addressed quiet headless", "headless"),
        (TO, "addressed quiet", "quiet"),
        (TO | {"hush": "loop"}, "addressed quiet headless", "loop"),
        (TO | {"call": {"step": "line"}}, "addressed", "due"),
        (TO | {"call": {"step": "hangup"}}, "addressed", "note"),
    ],
)
def test_the_first_rule_that_spares_a_seat_decides(fields, facts, decision):
    known = {name: name in facts for name in ("addressed", "stale", "quiet", "headless")}
    assert waking.decide(Entry(**fields), **known) == decision
    assert decision in waking.WAKING or decision in waking.SPARED


def test_the_decisions_keep_the_names_that_are_stored_and_sent():
    assert {"due", "rung", "repeated", "read_first"} == waking.WAKING
    assert {"", "note", "acknowledgement", "loop"} == waking.HUSHES
    still_owed = waking.PRESSING - waking.WAKING
    assert still_owed == {"loop", "cap", "quiet", "headless", "person"}
    informing = {"broadcast", "bystander", "note", "acknowledgement", "triage", "stale", "redelivered"}
    assert waking.SPARED.keys() == still_owed | informing


def test_a_wake_up_waits_for_a_busy_seat_unless_it_interrupts_and_always_for_a_dialog():
    def held(mid_turn):
        cases = product(("idle", "busy", "needs_user"), (False, True), (False, True))
        return [
            waking.is_held(activity, declared_busy=declared, mid_turn=mid_turn, interrupt=interrupt)
            for activity, declared, interrupt in cases
        ]

    assert held(mid_turn=False) == [*(0, 0, 1, 0), *(1, 0, 1, 0), *(1, 1, 1, 1)]
    assert not any(held(mid_turn=True))


def test_only_the_latest_wake_ups_within_the_window_count_towards_the_loop_limit():
    assert waking.recent([399, 400, 401, 999], 1_000, 600) == [401, 999]
    assert waking.recent(range(1_000), 1_000, 10_000) == list(range(1_000 - limits.CHAIN, 1_000))
