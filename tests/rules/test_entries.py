from itertools import combinations

import pytest

from tieline import Invalid
from tieline.rules import entries
from tieline_proto.events_pb2 import Entry


def test_a_type_is_read_in_any_case():
    typed = " question", "Answer\n", "fact", "REQUEST"
    assert tuple(map(entries.checked_type, typed)) == entries.TYPES
    assert [name for name in entries.TYPES if name in entries.ASKS] == ["QUESTION", "REQUEST"]
    with pytest.raises(Invalid, match="'note' is not a type"):
        entries.checked_type("note")


def test_a_seats_own_work_is_a_direct_entry_to_itself_alone():
    def own(*to, room=""):
        return entries.is_own_work(Entry(seat="web#a", room=room, to=to))

    me = {"seat": "web#a"}
    assert own(me)
    assert not any((own(me, room="main"), own(me, {"seat": "web#b"}), own(me | {"device": "box"})))


def test_a_state_gives_way_only_to_a_higher_one():
    for low, high in combinations(("plain", "open", "expired", "answered", "replaced", "withdrawn"), 2):
        assert entries.supersedes(high, low)
        assert not entries.supersedes(low, high) and not entries.supersedes(low, low)


def test_an_entry_expires_at_its_time_unless_it_was_settled_first():
    assert [entries.state_now("open", end, 10) for end in (None, 11, 10)] == ["open", "open", "expired"]
    settled = [entries.state_now(state, 1, 10) for state in ("plain", "answered", "replaced", "withdrawn")]
    assert [state in entries.STALE for state in settled] == [True, False, True, True]


def test_the_logical_clock_keeps_wall_time_and_never_steps_back():
    assert entries.next_rank(5, 2.0) == 2_000_000
    assert entries.next_rank(3_000_000, 2.0) == 3_000_001


def test_a_peers_clock_pulls_this_one_at_most_a_minute_ahead():
    assert [entries.follows(7, seen, 40.0) for seen in (3, 10**8, 10**8 + 1)] == [7, 10**8, 7]


def test_a_time_is_written_in_utc_to_the_microsecond_up_to_the_last():
    assert entries.stamp(86_400) == "1970-01-02T00:00:00.000000Z"
    assert entries.stamp(entries.LAST_RANK / 10**6) == "8307-10-01T19:33:20.000000Z"
