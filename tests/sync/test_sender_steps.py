"""A node's side of one lane, a step at a time, on a journal in memory."""

import math
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.simulation.machine import keys_of
from tests.support.light import Memory
from tests.sync.frames import header
from tieline_proto.lanes_pb2 import (
    Card,
    Contents,
    Cursor,
    Header,
    Holding,
    LaneRecord,
    Mark,
    Note,
    PeerRecord,
)
from tieline_relay.keys import digest
from tieline_relay.limits import MAX_RECORDS
from tieline_relay.membership import Standing
from tieline_relay.roster import Roster
from tieline_relay.sync import limits, outbound
from tieline_relay.sync.cards import PeerCards
from tieline_relay.sync.cursors import tag
from tieline_relay.sync.envelope import Sealer, as_proof
from tieline_relay.sync.link import LaneFlow, OpenFrame
from tieline_relay.sync.news import RosterNews
from tieline_relay.sync.peer import Peer

NOW = 1_000.0
EPOCH = 1_000_000


def mark(position):
    return Mark(position=position, tag=tag(b"scope", str(position)))


class Sender:
    """It has five events for `b`, none of them sent."""

    def __init__(self):
        memory = Memory([])
        self.written = memory.written = [(b"event", None)] * 5
        self.journal = mock.Mock(wraps=memory)
        self.sealer = Sealer(keys_of("a"), "mesh")
        self.outbound = outbound.Outbound(self.journal, self.sealer)
        self.cards = PeerCards(self.journal, self.sealer, self.outbound, RosterNews(Roster("mesh")))
        member = SimpleNamespace(
            device=keys_of("b").device, keys=keys_of("b").public, standing=Standing.MEMBER
        )
        self.peer = Peer(member, PeerRecord(lanes=[LaneRecord(), LaneRecord()]), [Cursor(), Cursor(lane=1)])
        self.outbound.set_scope(self.peer, b"scope", NOW)
        self.lane, self.flow = self.peer.lanes[0], LaneFlow()
        self.waiting()
        self.peer.unsaved = False

    def waiting(self):
        return self.outbound.waiting(self.peer, 0, self.flow, len(self.written), NOW)

    def send(self, count=1):
        """Where each parcel starts and ends."""
        self.frame = OpenFrame()
        for _ in range(count):
            if self.waiting():
                self.outbound.cut(self.peer, 0, self.flow, len(self.written), [], self.frame, NOW)
        parcels = [header(each).parcel for each in self.frame.traffic.parcels]
        return [(parcel.after.position, parcel.upto.position) for parcel in parcels]

    def receipt(self, *positions, epoch=EPOCH):
        self.outbound.take_cursor(self.peer, Cursor(epoch=epoch, trail=map(mark, positions)), NOW)

    def report(self, *spans, epoch=EPOCH, **flags):
        holding = Holding(epoch=epoch, spans=[{"after": a, "upto": mark(b)} for a, b in spans], **flags)
        self.outbound.take_holding(self.peer, "relay", self.flow, holding, NOW)
        return self.lane.carried.get("relay", 0)

    def issue(self, now=NOW):
        card = self.cards.issue(self.peer, now)
        return Sealer(keys_of("b"), "mesh").open(keys_of("a").public, header(card), card)

    def hear(self, version, held=None, now=NOW, boot=b"its", **note):
        card = Card(version=version, boot=boot, cursors=[Cursor(), Cursor(lane=1)])
        self.cards.take(self.peer, card, Note(**note), held, now)


@pytest.fixture
def sender(small_parcels):
    return Sender()


def test_a_new_scope_forgets_where_the_peer_stood(sender):
    sender.send(5)
    sender.receipt(5)
    sender.outbound.set_scope(sender.peer, b"scope", NOW)
    assert sender.lane.epoch == EPOCH
    sender.outbound.set_scope(sender.peer, b"wider", 0)
    assert sender.lane == LaneRecord(epoch=EPOCH + 1, refill=5, cursor={}) and sender.peer.unsaved
    fresh = Peer(sender.peer.member, PeerRecord(lanes=[LaneRecord(), LaneRecord()]), [])
    sender.outbound.set_scope(fresh, b"scope", 0)
    assert [lane.epoch for lane in fresh.lanes] == [1, 1]


def test_starting_over_sends_from_the_cursor_in_a_higher_epoch(sender):
    sender.send(3)
    sender.receipt(1)
    sender.outbound.start_over(sender.peer, 0)
    assert [lane.epoch for lane in sender.peer.lanes] == [EPOCH + 1] * 2 and sender.send() == [(1, 2)]


def test_a_parcel_takes_its_room_and_says_whether_more_follows(sender):
    sender.written.append((b"for another", "c"))
    sender.send(5)
    parcels = sender.frame.traffic.parcels
    assert [header(each).parcel.head for each in parcels] == [6, 6, 6, 6, 5]
    assert sender.frame.room == limits.FRAME_BYTES - sum(each.ByteSize() for each in parcels)
    assert not sender.waiting()


def test_a_stretch_of_events_for_others_is_skipped_from_anywhere_in_it(sender):
    sender.send(5)
    sender.written += [(b"for another", "c")] * 3
    assert sender.send() == [] and (sender.lane.barren_after, sender.lane.barren_upto) == (5, 8)
    assert [outbound._past_barren(sender.lane, at) for at in (4, 5, 7, 9)] == [4, 8, 8, 9]


def test_only_what_was_once_confirmed_is_marked_redelivered(sender):
    sender.receipt(2)
    sender.receipt()
    sender.send(3)
    opener = Sealer(keys_of("b"), "mesh")
    opened = [opener.open(keys_of("a").public, header(each), each) for each in sender.frame.traffic.parcels]
    assert [contents.items[0].redelivered for contents in opened] == [True, True, False]


@pytest.mark.parametrize(
    ("positions", "epoch", "cursor", "new_epoch"),
    [
        ([2], EPOCH, 2, EPOCH),
        ([2, 3], EPOCH, 3, EPOCH),
        ([2], EPOCH - 1, 2, EPOCH),
        ([1], EPOCH, 1, EPOCH + 1),
        ([2, 9], EPOCH, 2, EPOCH + 1),
        ([3], EPOCH - 1, 3, EPOCH + 1),
        ([2], EPOCH + 5, 2, EPOCH + 6),
    ],
)
def test_a_receipt_starts_an_epoch_unless_it_moves_on_or_stands_still(
    sender, positions, epoch, cursor, new_epoch
):
    sender.receipt(2)
    sender.peer.unsaved = False
    sender.receipt(*positions, epoch=epoch)
    assert (sender.lane.confirmed, sender.lane.epoch, sender.peer.unsaved) == (cursor, new_epoch, True)


def test_a_cursor_at_a_pruned_event_is_still_known(sender):
    sender.receipt(2)
    sender.journal.event_id.return_value = None
    sender.receipt(2)
    assert (sender.lane.confirmed, sender.lane.epoch) == (2, EPOCH)


def test_a_receipt_past_what_was_sent_this_way_skips_to_the_end_of_what_is_held(sender):
    sender.report((2, 4))
    sender.receipt(2)
    assert sender.send() == [(4, 5)]


def test_a_receipt_for_part_of_what_is_in_flight_resends_nothing(sender):
    sender.send(3)
    sender.receipt(2)
    assert sender.send() == [(3, 4)] and not sender.flow.window.empty
    sender.receipt(4)
    sender.waiting()
    assert sender.flow.window.empty


def test_a_resend_starts_at_a_receipt_that_came_since_the_last_frame(sender):
    sender.send(2)
    sender.receipt(2)
    sender.outbound.resend_if_overdue(sender.peer, 0, sender.flow, NOW + 999)
    assert not sender.flow.window.stalled


@pytest.mark.parametrize(
    ("spans", "reach"),
    [
        ([(2, 3), (0, 1), (1, 2)], 3),
        ([(0, 4), (1, 2)], 4),
        ([(0, 3), (2, 5)], 5),
        ([(0, 1), (2, 3)], 1),
        ([(1, 2)], 0),
    ],
)
def test_spans_join_in_any_order(sender, spans, reach):
    assert sender.report(*spans) == reach and sender.peer.unsaved == bool(reach)


def test_spans_that_touch_count_as_one_and_only_so_many_are_kept(sender):
    sender.written *= 60
    for start in 0, limits.MAX_SPANS:
        reach = sender.report(*((n, n + 1) for n in range(start, start + limits.MAX_SPANS + 1)))
    assert reach == 2 * limits.MAX_SPANS
    sender.report(*((n, n + 1) for n in range(130, 130 + 2 * limits.MAX_SPANS, 2)))
    assert (len(sender.flow.held), sender.flow.held[0][0]) == (limits.MAX_SPANS, 130)


def test_a_span_that_the_sender_never_wrote_starts_an_epoch_unless_it_is_behind_the_cursor(sender):
    sender.receipt(3)
    sender.journal.event_id.return_value = None
    sender.outbound.take_holding(
        sender.peer, "relay", sender.flow, Holding(epoch=EPOCH, spans=[{"upto": {"position": 3}}]), NOW
    )
    assert sender.lane.epoch == EPOCH
    sender.journal.event_id.return_value = mock.DEFAULT
    assert (sender.report((3, 4), (4, 9)), sender.lane.epoch) == (3, EPOCH + 1)


def test_a_new_epoch_forgets_what_carriers_held_and_refused(sender):
    sender.send(3)
    sender.report((0, 2), complete=True, full=True)
    sender.peer.unsaved = False
    sender.outbound.outrun(sender.peer, 0, EPOCH, NOW)
    assert not sender.waiting()
    sender.outbound.outrun(sender.peer, 0, EPOCH + 1, NOW)
    assert not sender.lane.carried and sender.peer.unsaved
    assert sender.send() == [(0, 1)] and sender.flow.held == []


@pytest.mark.parametrize(("to", "epoch"), [("b", EPOCH + 8), ("c", EPOCH)])
def test_a_forgotten_epoch_is_proved_only_by_a_parcel_for_that_peer(sender, to, epoch):
    parcel = Header(parcel={"epoch": EPOCH + 7, "upto": mark(1)})
    sender.report(epoch=EPOCH + 7, proof=as_proof(sender.sealer.seal(keys_of(to).public, parcel, Contents())))
    assert sender.lane.epoch == epoch


@pytest.mark.parametrize(
    ("spans", "flags", "next_sent"),
    [
        ([(0, 1)], {"complete": True, "full": True}, []),
        ([], {"complete": True, "full": True, "epoch": 0}, []),
        ([(0, 2)], {"complete": True, "full": True}, [(2, 3)]),
        ([(0, 1)], {"complete": True}, [(2, 3)]),
        ([(0, 1)], {"full": True}, [(2, 3)]),
        ([(0, 4)], {}, [(4, 5)]),
    ],
)
def test_a_sender_stops_only_for_a_carrier_that_turned_something_away(sender, spans, flags, next_sent):
    sender.send(2)
    sender.report(*spans, **flags)
    assert sender.send() == next_sent


def test_a_full_carrier_stays_so_until_it_says_otherwise_or_the_recipient_takes_some(sender):
    sender.send(3)
    for _ in range(2):
        sender.report((0, 1), complete=True, full=True)
        assert not sender.waiting() and sender.flow.window.empty
    sender.report((0, 1), complete=True)
    assert sender.send(2) == [(1, 2), (2, 3)]
    sender.report((0, 1), complete=True, full=True)
    sender.receipt(1)
    assert sender.send() == [(1, 2)]


def test_a_carriers_failure_lasts_until_it_stores_or_is_full_or_the_recipient_moves_on(sender):
    def failed_after(step):
        sender.report(failed=True)
        step()
        sender.waiting()
        return sender.flow.failed

    assert not sender.flow.failed and sender.report((0, 1)) == sender.report(failed=True, complete=True) == 1
    assert failed_after(lambda: sender.report(complete=True))
    assert not failed_after(lambda: sender.report((0, 1)))
    assert not failed_after(lambda: sender.report(complete=True, full=True))
    assert not failed_after(lambda: sender.receipt(1))


# Cards


def test_a_card_for_a_device_that_is_gone_holds_only_cursors(sender):
    assert sender.issue().HasField("note")
    sender.peer.member.standing = Standing.LEFT
    assert sender.issue() == Contents()


def test_presence_is_read_once_and_a_change_is_sent_whatever_was_echoed(sender):
    sender.issue()
    sender.hear(1, seen_presence=digest(sender.peer.presence))
    assert not sender.issue().note.HasField("presence") and sender.journal.presence.call_count == 1
    sender.cards.refresh_presence(sender.peer)
    assert sender.peer.card
    for presence in b"new", bytes(300):
        sender.journal.presence.return_value = presence
        sender.cards.refresh_presence(sender.peer)
    assert (sender.peer.card, sender.peer.presence_echoed) == (None, b"")
    assert sender.issue().note.presence == bytes(300)


@pytest.mark.parametrize(
    ("ahead", "own_boot", "jumps"),
    [(0, False, True), (-1, False, False), (5, True, False), (None, False, False)],
)
def test_only_another_boots_version_that_is_not_behind_is_outrun(sender, ahead, own_boot, jumps):
    sender.issue()
    version = limits.MAX_NUMBER if ahead is None else sender.peer.version + ahead
    sender.cards.outrun(sender.peer, version, header(sender.peer.card).card.boot if own_boot else b"earlier")
    assert (sender.peer.card is None, sender.peer.version) == (jumps, EPOCH)


@pytest.mark.parametrize(
    ("note", "answered"),
    [
        ({}, False),
        ({"seen_version": EPOCH}, True),
        ({"seen_version": EPOCH, "seen_presence": digest(bytes(300))}, False),
        ({"presence_digest": b"unknown"}, True),
        ({"presence_digest": b"new", "presence": b"seats"}, False),
    ],
)
def test_a_card_is_answered_when_either_end_lacks_the_others_presence(sender, note, answered):
    sender.hear(1)
    sender.issue()
    sender.hear(2, seen_boot=header(sender.peer.card).card.boot, **note)
    assert (sender.peer.card is None) == answered


def test_a_card_of_the_same_version_changes_nothing(sender):
    for presence in b"first", b"second":
        sender.hear(1, presence=presence, presence_digest=presence)
    assert sender.peer.presence_held == b"first"


def test_a_presence_is_stored_once(sender):
    for version in 1, 2:
        sender.hear(version, presence=b"seats", presence_digest=b"digest")
    sender.journal.hear.assert_called_once_with(sender.peer.member, b"seats")


def test_what_a_card_makes_a_node_keep_is_bounded(sender):
    sender.hear(1, record_ids=[b"id"] * (2 * MAX_RECORDS + 1), refusals={0: "x" * 999, 7: "no such lane"})
    assert len(sender.peer.record.record_ids) == 2 * MAX_RECORDS
    assert sender.peer.its_refusals == {0: "x" * 200}


@pytest.mark.parametrize(
    ("at", "held", "echoes", "heard_at"),
    [
        (1_500, 100, False, 1_500),
        (1_950, 100, False, 1_900),
        (5, 100, True, NOW),
        (math.inf, 100, False, 0),
        (-5, 100, False, 0),
        (1_500, None, False, 0),
    ],
)
def test_a_carried_card_is_no_fresher_than_its_date_or_what_it_echoes(sender, at, held, echoes, heard_at):
    sender.issue()
    echo = {"seen_boot": header(sender.peer.card).card.boot, "seen_version": EPOCH - (not echoes)}
    sender.hear(1, held, 2_000, at=at, **echo)
    assert sender.peer.record.heard_at == heard_at


def test_twins_are_proved_only_by_echoes_of_this_boot_and_are_remembered_for_a_day(sender):
    def twins_echo(boot):
        for twin in b"one", b"two", b"one", b"two":
            sender.issue()
            sender.peer.unsaved = False
            sender.hear(0, boot=twin, seen_boot=boot, seen_version=sender.peer.version)
            if sender.peer.cloned(NOW):
                return sender.peer.unsaved
        return False

    assert not twins_echo(b"earlier")
    sender.issue()
    assert twins_echo(header(sender.peer.card).card.boot)
    assert [sender.peer.cloned(NOW + limits.CLONE_REMEMBERED + n) for n in (-1, 0)] == [True, False]


def test_a_peer_is_never_heard_in_the_future_nor_earlier_than_before(sender):
    for at, now, heard_at in (50, 100, 50), (40, 100, 50), (200, 100, 100):
        sender.peer.heard(at, now)
        assert (sender.peer.record.heard_at, sender.peer.unsaved) == (heard_at, True)


def test_a_mark_with_another_tag_is_no_receipt(sender):
    sender.outbound.take_cursor(sender.peer, Cursor(epoch=EPOCH, trail=[Mark(position=2, tag=b"other")]), NOW)
    assert sender.lane.confirmed == 0


def test_a_carrier_that_holds_more_than_was_sent_this_way_is_sent_only_what_follows(sender):
    sender.send()
    sender.flow.window.sent(9, 1, NOW)
    sender.report((0, 3))
    assert sender.send() == [(3, 4)]
