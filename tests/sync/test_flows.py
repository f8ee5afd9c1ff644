"""The small machines under a lane: cursors, windows, boots and settling."""

from itertools import pairwise

import pytest

from tieline.services.mesh.replication.pace import Pace
from tieline_proto.lanes_pb2 import Cursor, Envelope, Item, Mark, Parcel, Traffic
from tieline_relay.errors import PeerFault
from tieline_relay.sync import limits
from tieline_relay.sync.cursors import advance, standing
from tieline_relay.sync.link import LaneHandover, OpenFrame, Settling
from tieline_relay.sync.peer import Boots, rising
from tieline_relay.sync.window import Window


def mark(position, tag=b"t"):
    return Mark(position=position, tag=tag if position else b"")


def step(cursor, epoch, after, *positions, tag=b"t"):
    """The new trail and what is applied, by position."""
    items = [Item(mark=mark(position, tag)) for position in positions]
    parcel = Parcel(epoch=epoch, after=mark(after), upto=items[-1].mark)
    if moved := advance(cursor, parcel, items):
        assert moved[0].epoch == epoch
        return [m.position for m in moved[0].trail], [item.mark.position for item in moved[1]]
    return None


AT_20 = Cursor(epoch=5, trail=[mark(10), mark(20)])


@pytest.mark.parametrize(
    ("epoch", "after", "positions", "result"),
    [
        (5, 20, [21, 30], ([10, 20, 30], [21, 30])),
        (5, 10, [15, 20, 25], ([10, 20, 25], [25])),
        (5, 10, [15, 20], None),
        (5, 21, [30], None),
        (5, 10, [15, 25], None),
        (4, 20, [30], None),
        (6, 20, [30], ([10, 20, 30], [30])),
        (6, 10, [15, 20], ([10, 20], [])),
        (6, 10, [15], ([10, 15], [15])),
        (6, 0, [5], ([5], [5])),
        (6, 12, [15], None),
    ],
)
def test_a_cursor_steps_only_to_what_the_sender_put_next(epoch, after, positions, result):
    assert step(AT_20, epoch, after, *positions) == result


def test_the_same_position_with_another_tag_is_another_place():
    assert step(AT_20, 5, 10, 20, 25, tag=b"restored") is None
    assert step(AT_20, 6, 10, 20, 25, tag=b"restored") == ([10, 25], [20, 25])


def test_a_parcel_that_ends_out_of_bounds_is_a_fault():
    with pytest.raises(PeerFault):
        step(AT_20, 5, 20, limits.MAX_NUMBER)


def test_a_trail_has_a_mark_not_far_behind_any_point():
    cursor = Cursor(epoch=1)
    for position in range(1, 1_001):
        parcel = Parcel(epoch=1, after=standing(cursor), upto=mark(position))
        cursor, _ = advance(cursor, parcel, [Item(mark=parcel.upto)])
    ages = [1_001 - position for position in (0, *(each.position for each in cursor.trail))]
    assert len(cursor.trail) == limits.TRAIL_MARKS and ages[-1] == 1
    assert all(older <= 3 * newer for older, newer in pairwise(ages))


def fill(window, now, start):
    """Sends all that fits, and gives the last position."""
    while window.room:
        window.sent(start := start + 1, 64 << 10, now)
    return start


def test_a_window_grows_while_receipts_are_prompt_and_shrinks_once_they_queue():
    window, now, position, rooms = Window(), 0.0, 0, []
    for took in [1.0] * 5 + [1.0 + limits.QUEUE_DELAY]:
        position = fill(window, now, position)
        window.confirm(position, now := now + took)
        rooms.append(window.room >> 10)
    assert rooms == [512, 1024, 2048, 4096, 4096, 256]


@pytest.mark.parametrize(("took", "size"), [(limits.QUEUE_DELAY / 2, 80), (limits.QUEUE_DELAY, 20)])
def test_a_window_grows_faster_only_on_a_line_that_answers_at_once(took, size):
    window = Window((10, 1_000), growth=7)
    window.sent(1, 10, 0)
    window.confirm(1, took)
    assert window.size == size


def test_a_window_gives_up_only_after_a_spell_with_no_progress():
    window = Window()
    assert not window.gives_up(1_000)
    window.sent(1, 1 << 20, 1_000)
    window.sent(2, 1, 1_010)
    assert not window.gives_up(1_014)
    window.confirm(1, 1_014)
    window.sent(3, 1, 1_020)
    assert not window.gives_up(1_028) and window.gives_up(1_029)
    assert window.empty and window.room == limits.MIN_WINDOW
    window.sent(4, 1, 1_100)
    window.sent(5, 1, 1_100)
    assert not window.gives_up(1_129)
    window.confirm(4, 1_129)
    assert window.gives_up(1_144)


def test_numbers_start_from_the_clock_and_rise_without_it():
    assert (rising(0, 5.0), rising(9_000, 5.0)) == (5_000, 9_001)


def test_two_boots_are_twins_only_if_each_was_alive_after_the_other_began():
    boots = Boots()
    assert not boots.overlap(b"old", 10, 0) and not boots.overlap(b"old", 20, 20)
    assert not boots.overlap(b"new", 20, 0) and not boots.overlap(b"new", 30, 30)
    assert not boots.overlap(b"old", 30, 20)
    assert boots.overlap(b"old", 40, 21)
    assert not boots.overlap(b"new", 40, 30) and not boots.overlap(b"old", 50, 41)
    assert not boots.overlap(b"old", 50, 0) and not boots.overlap(b"new", 50, 40)
    assert boots.overlap(b"new", 50, 41)


def test_only_the_latest_boots_are_remembered():
    boots = Boots()
    for n in range(limits.MAX_BOOTS + 1):
        boots.overlap(bytes([n]), n, 0)
    assert bytes([0]) not in boots and bytes([1]) in boots


def test_a_lone_entry_goes_at_once_and_a_rush_of_them_lingers():
    pace = Pace()
    commits = {0: "a", 3: "a", 4: "a", 30: "a", 55: "a", 80: "b", 95: "a", 200: "aa", 251: "b"}
    urgent = [ms for ms, seats in commits.items() if pace.is_urgent([("entry", s) for s in seats], ms / 1000)]
    assert urgent == [0, 3, 55, 80, 251]
    assert not pace.is_urgent([("marks", None)], 1)
    assert pace.is_urgent([("withdrawal", None), ("marks", None)], 1)


def closed(settling, *, mail=False, **flags):
    frame = OpenFrame()
    vars(frame).update(flags)
    if mail:
        frame.traffic.parcels.append(Envelope())
    settling.close(frame)
    return frame.traffic


def test_only_the_answer_to_a_probe_that_followed_the_last_mail_settles_a_link():
    settling = Settling()
    assert not closed(settling, unfinished=True).probe
    first = closed(settling).probe
    assert not closed(settling).probe
    second = closed(settling, mail=True).probe
    settling.hear(Traffic(settled=first))
    closed(settling)
    assert settling.wanted
    settling.hear(Traffic(settled=second))
    closed(settling, unreceipted=True)
    assert settling.wanted
    closed(settling)
    assert not settling.wanted and not closed(settling, mail=True).probe
    settling.start()
    settling.hear(Traffic(settled=second))
    assert closed(settling).probe > second and settling.wanted


def test_a_card_calls_for_a_new_probe_as_mail_does():
    settling, frame = Settling(), OpenFrame()
    first = closed(settling).probe
    frame.traffic.cards.append(Envelope())
    settling.close(frame)
    assert frame.traffic.probe > first


def test_a_handover_that_starts_again_has_sent_nothing():
    handover = LaneHandover(upto=7)
    handover.window.sent(7, limits.MIN_WINDOW, 0)
    handover.restart()
    assert (handover.upto, handover.window.room) == (0, limits.MIN_WINDOW)


def test_a_probe_is_answered_once_and_only_when_nothing_is_left():
    settling = Settling()
    settling.hear(Traffic(probe=7))
    settling.hear(Traffic())
    assert [closed(settling, unfinished=left).settled for left in (True, False, False)] == [0, 7, 0]
