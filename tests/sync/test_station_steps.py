"""A node's end of all its lanes, a step at a time, on a journal in memory."""

from types import SimpleNamespace
from unittest import mock

import pytest

from tests.mesh.people import NOW, People
from tests.support.light import Memory
from tests.sync.frames import header
from tieline_proto.lanes_pb2 import Beat, Card, Contents, Cursor, Header, Holding, Item, Mark, Parcel, Traffic
from tieline_relay.sync import limits
from tieline_relay.sync.envelope import Sealer
from tieline_relay.sync.link import LinkState, OpenFrame
from tieline_relay.sync.news import News
from tieline_relay.sync.station import Station


class Desk:
    """`a`, with one link, to `b`, which carries for `c` too. The token of `c` runs out at 2,000."""

    def __init__(self):
        self.people = People()
        self.people.admit("a", "b")
        self.people.admit("a", "c", expires_at=2_000)
        self.journal = mock.Mock(wraps=(memory := Memory([])))
        self.journal.cursors.return_value = [Cursor(lane=1, epoch=7)]
        self.written, (self.a, self.b, self.c) = memory.written, map(self.people.id, "abc")
        self.station = Station(self.people.keys["a"], self.people.roster, self.journal, lambda _: None)
        self.follow()
        self.link, self.peers = LinkState(self.b, recipients=[self.b, self.c]), self.station.peers

    def follow(self, now=NOW):
        self.station.follow(self.people.roster.view(now), now)

    def cards(self, now=NOW, room=limits.FRAME_BYTES):
        self.frame = OpenFrame()
        self.frame.room = room
        self.station.add_cards(self.link, self.frame, now)
        return [header(card).recipient for card in self.frame.traffic.cards]

    def parcels(self, room=limits.FRAME_BYTES):
        self.frame = OpenFrame()
        self.frame.room = room
        self.station.add_parcels(self.link, limits.MAIL, self.frame, NOW)
        return len(self.frame.traffic.parcels)

    def parcel(self, sender):
        upto = Mark(position=1)
        return Header(sender=sender, parcel=Parcel(epoch=1, upto=upto)), Contents(items=[Item(mark=upto)])


@pytest.fixture
def desk():
    return Desk()


def test_a_peer_starts_from_its_stored_cursors_and_is_saved_before_the_roster_changes(desk):
    assert desk.peers[desk.b].cursors == [Cursor(lane=0), Cursor(lane=1, epoch=7)]
    desk.follow(now=3_000)
    assert desk.journal.save.call_args.args[0].keys() == {desk.b, desk.c}
    assert [call.args[0].host for call in desk.journal.part.call_args_list] == ["c"]


def test_starting_over_is_saved_at_once(desk):
    epoch = desk.peers[desk.b].lanes[0].epoch
    desk.station.start_over(NOW)
    assert desk.journal.save.call_args.args[0][desk.b].lanes[0].epoch == epoch + 1


def test_only_a_cloned_peer_gets_a_new_card_each_round_and_none_just_after_a_sign_of_its_twin(desk):
    desk.peers[desk.c].record.cloned_at = NOW - limits.TWIN_PAUSE
    desk.cards()
    for later, cards in (limits.HEARTBEAT - 1, []), (limits.HEARTBEAT, [desk.c]):
        desk.station.tick([], NOW + later)
        assert desk.cards(NOW + later) == cards
    desk.peers[desk.c].record.cloned_at, desk.peers[desk.c].card = NOW, None
    assert desk.cards() == []


def test_cards_take_their_room_and_an_owed_one_goes_once(desk):
    assert desk.cards(room=0) == [] and desk.frame.unfinished
    assert desk.cards(room=1) == [desk.b] and desk.frame.unfinished
    desk.link.recipients, desk.link.receipts_owed = [desk.b], {desk.c}
    assert desk.cards() == [desk.c]
    desk.peers[desk.c].card = None
    assert desk.cards() == []


@pytest.mark.parametrize(("age", "is_new"), [(limits.STALE - 1, False), (limits.STALE, True)])
def test_a_new_link_gets_the_last_card_unless_that_is_stale(desk, age, is_new):
    desk.cards()
    before = desk.peers[desk.b].version
    desk.link.cards_sent.clear()
    assert desk.cards(NOW + age) and (desk.peers[desk.b].version != before) == is_new


def test_parcels_take_their_room_and_wait_for_a_revocation_to_go_first(desk):
    desk.written.append((b"event", None))
    with mock.patch.object(desk.station._news, "for_peer", return_value=News([], None)):
        assert desk.parcels() == 0 and not desk.frame.unfinished
    assert desk.parcels(room=0) == 0 and desk.frame.unfinished
    assert desk.parcels(room=1) == 1 and desk.frame.unfinished


def test_what_is_in_flight_is_unreceipted_even_once_the_lane_is_empty(desk):
    desk.written.append((b"event", None))
    desk.parcels()
    desk.written.clear()
    assert desk.parcels() == 0 and desk.frame.unreceipted


@pytest.mark.parametrize(("after", "is_late"), [(limits.TRANSIT - 1, False), (limits.TRANSIT + 1, True)])
def test_a_parcel_is_late_if_its_carrier_took_it_after_its_senders_token_ran_out(desk, after, is_late):
    head, contents = desk.parcel(desk.c)
    envelope = Sealer(desk.people.keys["c"], desk.people.mesh).seal(
        desk.people.keys["a"].public, head, contents
    )
    envelope.held = 100
    assert desk.station.open(head, envelope, 2_100 + after).items[0].late == is_late
    assert desk.station.open(Header(sender="unknown"), envelope, NOW) is None


def test_a_card_is_read_only_with_a_note_from_a_peer_and_only_a_carried_one_dates_its_writer(desk):
    def take(sender, **contents):
        card = Card(version=1, cursors=[Cursor(), Cursor(lane=1)])
        desk.station.take_card(desk.link, Header(sender=sender, card=card), Contents(**contents), 10, NOW)
        return desk.peers.get(sender, SimpleNamespace(record=None)).record

    assert not take(desk.b).seen_version and not take("unknown", note={"at": NOW})
    assert [take(sender, note={"at": NOW}).heard_at for sender in (desk.b, desk.c)] == [0, NOW - 10]


def test_only_a_beat_for_this_device_from_a_peer_can_lack_its_card(desk):
    def beats(*devices):
        return [Beat(device=bytes.fromhex(device), version=1) for device in devices]

    desk.station.take_beats(desk.link, Traffic(beats=beats(desk.c)), NOW)
    desk.station.take_carried_beats(desk.link, Traffic(carried_beats=beats("ff", desk.c)), NOW)
    assert (desk.link.unheld, desk.link.unread) == (set(), {desk.c})


@pytest.mark.parametrize("senders", [1, 2])
def test_the_parcels_of_several_lanes_share_a_commit(desk, senders):
    desk.station.take_parcels(desk.link, [desk.parcel(each) for each in (desk.b, desk.c)[:senders]], False)
    assert (desk.journal.apply.call_count, desk.journal.together.call_count) == (senders, senders - 1)


def test_an_inventory_voids_what_it_leaves_out_and_no_holding_counts_for_its_own_carrier(desk):
    for lane in desk.peers[desk.c].lanes:
        lane.carried[desk.b] = 3
    desk.link.flows[desk.c, 0].held = [(0, Mark(position=3))]
    desk.link.flows[desk.c, 0].epoch = desk.peers[desk.c].lanes[0].epoch
    strays = [Holding(recipient=desk.b, failed=True), Holding(recipient=desk.c, lane=9, failed=True)]
    traffic = Traffic(inventory=True, holdings=[Holding(recipient=desk.c, lane=1, failed=True), *strays])
    desk.station.take_holdings(desk.link, traffic, NOW)
    assert [lane.carried[desk.b] for lane in desk.peers[desk.c].lanes] == [0, 3]
    assert desk.link.flows.keys() == {(desk.c, 0), (desk.c, 1)}
