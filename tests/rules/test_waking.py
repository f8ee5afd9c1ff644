from functools import reduce
from itertools import product

import pytest

from tieline import limits
from tieline.rules import waking
from tieline.rules.waking import Happening, Reason, Wake
from tieline_proto.events_pb2 import Entry

TO = {"to": [{"seat": "api#dev"}]}


@pytest.mark.parametrize(
    ("fields", "facts", "decision"),
    [
        ({"type": "QUESTION"}, "", None),
        ({"type": "REQUEST"}, "", None),
        ({"type": "FACT"}, "", "broadcast"),
        ({"type": "ANSWER"}, "addressed", None),
        ({"type": "QUESTION", **TO}, "", "bystander"),
        (TO, "addressed", None),
        (TO, "addressed stale quiet headless", "stale"),
        (TO, "addressed quiet headless", "headless"),
        (TO, "addressed quiet", "quiet"),
        (TO | {"hush": "loop"}, "addressed quiet headless", "loop"),
        (TO | {"call": {"step": "line"}}, "addressed", None),
        (TO | {"call": {"step": "hangup"}}, "addressed", "note"),
    ],
)
def test_the_first_rule_that_spares_a_seat_decides(fields, facts, decision):
    known = {name: name in facts for name in ("addressed", "stale", "quiet", "headless")}
    assert waking.decide(Entry(**fields), "api#dev", **known) == decision
    assert waking.decide(Entry(**fields), "operator", **known) == ("stale" if known["stale"] else "person")


@pytest.mark.parametrize(
    ("happenings", "wake"),
    [
        ("HANDED_OVER", "rung"),
        ("HANDED_OVER READ", "rung"),
        ("HANDED_OVER OVERDUE", "due_again"),
        ("HANDED_OVER OVERDUE HANDED_OVER OVERDUE", "done"),
        ("HANDED_OVER OVERDUE READ", "done"),
        ("HANDED_OVER READ PUT_BACK OVERDUE", "done"),
        ("READ PUT_BACK OVERDUE", "read_first"),
        ("READ HANDED_OVER", "done"),
        ("CALLED_OFF LEFT_AS_VOICEMAIL", "spared"),
        ("HANDED_OVER CALLED_OFF", "done"),
        ("HANDED_OVER OVERDUE CALLED_OFF", "done"),
        ("PICKED_UP", "read_first"),
        ("HANDED_OVER PICKED_UP", "done"),
        ("HANDED_OVER OVERDUE PICKED_UP", "done"),
        ("HANDED_OVER LEFT_AS_VOICEMAIL", "due"),
    ],
)
def test_a_wake_up_is_repeated_once_and_only_while_its_entry_is_unread(happenings, wake):
    assert reduce(waking.after, (Happening[name] for name in happenings.split()), Wake.DUE) == wake


def test_the_decisions_keep_the_names_that_are_stored_and_sent():
    assert {"waiting", "due", "rung", "due_again", "done", "read_first", "spared"} == set(Wake)
    assert {"", "note", "acknowledgement", "loop"} == waking.HUSHES
    still_owed = set(filter(waking.is_pressing, Reason))
    assert still_owed == {"loop", "cap", "denied", "quiet", "headless", "person"}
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
