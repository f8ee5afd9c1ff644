"""A carrier alone on a real spool, a step at a time. It opens nothing, so nothing here is sealed."""

from types import SimpleNamespace
from unittest import mock

import pytest

from tieline_proto.lanes_pb2 import Envelope, Header
from tieline_relay.membership import Standing
from tieline_relay.spool.base import SpoolChange
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync import limits
from tieline_relay.sync.carrier import Carrier
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.limits import FILES, MAIL
from tieline_relay.sync.link import OpenFrame


class Post:
    """`a` is linked and has had its first report. `b` and `c` are away."""

    def __init__(self, spool=None, **options):
        self.spool = spool or mock.Mock(wraps=SqliteSpool(":memory:", **options))
        self.spool.beats_for.return_value = []  # These devices' names are no ids.
        self.carrier = Carrier("mesh", self.spool)
        self.now = 1_000.0
        self.link("a")

    def sibling(self):
        """Another process on the same spool, whose notices are lost."""
        return Post(self.spool)

    def link(self, device):
        self.carrier.link_up(device)
        return self.report(device)

    def parcel(self, after, upto, epoch=1, lane=MAIL, sender="a", to="b", size=100):
        marks = {"after": {"position": after}, "upto": {"position": upto}}
        header = Header(sender=sender, recipient=to, parcel={"lane": lane, "epoch": epoch, **marks})
        envelope = Envelope(header=header.SerializeToString(), sealed=bytes(size))
        self.carrier.keep_parcel(header, envelope, self.now)
        return header

    def card(self, version, at=0, epoch=1, sender="b", to="a", boot=b""):
        cursors = [{"epoch": epoch, "trail": [{"position": at}]}, {"lane": FILES}]
        header = Header(
            sender=sender, recipient=to, card={"version": version, "boot": boot, "cursors": cursors}
        )
        self.carrier.keep_card(header, Envelope(header=header.SerializeToString()), self.now)

    def tick(self, seconds=0):
        self.now += seconds
        self.carrier.tick(self.now)

    def report(self, device="a", asked=False):
        self.carrier.add_report(device, frame := OpenFrame(), asked, self.now)
        return frame.traffic

    def held(self, asked=False):
        holdings = self.report(asked=asked).holdings
        return [(h.lane, h.epoch, [(s.after, s.upto.position) for s in h.spans], h.full) for h in holdings]

    def contacts(self):
        return {contact.device: contact.linked for contact in self.report().contacts.contacts}

    def cards(self, device, room=limits.FRAME_BYTES):
        frame = OpenFrame()
        frame.room = room
        self.carrier.add_cards(device, frame, self.now)
        return frame

    def hand(self, room=limits.FRAME_BYTES, lane=MAIL):
        """Where each parcel for `b` ends. The frame is left in `frame`."""
        self.frame = OpenFrame()
        self.frame.room = room
        self.carrier.add_parcels("b", lane, self.frame, self.now)
        return [Header.FromString(each.header).parcel.upto.position for each in self.frame.traffic.parcels]

    def asks(self, step):
        """What the step asks of the spool."""
        self.spool.reset_mock()
        step()
        return [call[0] for call in self.spool.method_calls]


@pytest.fixture
def post():
    return Post()


def test_a_newcomer_becomes_a_contact_and_a_linked_device_stays_linked(post):
    post.now = 0.5
    post.carrier.expect("b", post.now)
    post.carrier.expect("a", post.now)
    assert post.contacts() == {"a": True, "b": False}


def test_contacts_are_told_when_they_change_and_even_when_there_are_none(post):
    post.link("b")
    assert post.contacts() == {"a": True, "b": True}
    post.carrier.spool_changed(SpoolChange("mesh"))
    assert not post.report().HasField("contacts")
    post.carrier.link_down("b")
    assert post.contacts() == {"a": True, "b": False}
    post.spool.drop_mesh("mesh")
    post.carrier.spool_changed(SpoolChange("mesh"))
    assert post.report().HasField("contacts")


def test_a_silent_device_is_unlinked_even_at_a_heartbeat_and_a_heard_one_is_renewed(post):
    post.link("b")
    post.report()
    post.carrier.link_doubted("b", True)
    assert post.contacts() == {"a": True, "b": False}
    for _ in range(3):
        post.tick(limits.HEARTBEAT)
        post.report("b")
        assert post.contacts() == {"a": True, "b": False}
    assert post.asks(lambda: post.carrier.link_doubted("b", False)) == []


def test_with_nothing_new_a_frame_costs_the_spool_nothing(post):
    post.parcel(0, 1)
    post.link("b")
    post.card(1)

    def every_step():
        post.tick(1)
        for device in "ab":
            post.report(device, asked=True)
            post.cards(device)
        post.hand()

    post.now = 10 * limits.SWEEP_EVERY
    every_step()
    every_step()
    assert post.asks(every_step) == []


def test_the_spool_is_swept_every_hour_of_what_is_too_old(post):
    post.now = 0
    swept = [post.asks(lambda: post.tick(wait)) for wait in (limits.SWEEP_EVERY, limits.SWEEP_EVERY - 1, 1)]  # noqa: B023
    assert swept == [["expire"], [], ["expire"]]
    post.spool.expire.assert_called_with("mesh", post.now - limits.SPOOL_TIME)


def test_a_device_that_the_roster_does_not_name_yet_keeps_its_parcels(post):
    post.parcel(0, 1)
    post.carrier.follow(SimpleNamespace(members={"a": SimpleNamespace(standing=Standing.LEFT)}))
    assert post.spool.size("mesh")


def test_a_report_lists_runs_of_the_latest_epoch_up_to_its_limit(post):
    post.parcel(0, 1)
    for after in range(0, 2 * limits.MAX_SPANS + 2, 2):
        post.parcel(after, after + 1, epoch=2)
    ((_, epoch, spans, _),) = post.held()
    assert (epoch, spans) == (2, [(n, n + 1) for n in range(0, 2 * limits.MAX_SPANS, 2)])


def test_a_new_link_is_told_what_is_held_and_not_that_it_is_full(post):
    post.parcel(0, 1)
    post.carrier.link_up("a")
    post.parcel(1, 2)
    assert post.held() == [(MAIL, 1, [(0, 2)], False)]


def test_mail_that_pushes_out_files_stops_both_lanes_and_files_stop_only_their_own():
    post = Post(pair_quota=1_500)
    post.parcel(5, 6, lane=FILES, size=1_000)
    post.parcel(0, 1, lane=FILES, size=1_000)
    assert post.held() == [(FILES, 1, [(0, 1)], True)]
    post.link("b")
    post.hand()
    post.parcel(0, 1, size=1_000)
    assert post.held() == [(MAIL, 1, [(0, 1)], True), (FILES, 0, [], True)]
    assert post.hand() == [1]


def test_the_first_needless_parcel_stops_nobody(post):
    post.link("b")
    post.card(1, at=1)
    post.parcel(0, 1)
    assert post.held() == [(MAIL, 0, [], False)]


def test_a_parcel_for_a_linked_recipient_waits_for_a_report_and_one_turned_away_does_not(post):
    post.link("b")
    header = post.parcel(0, 1)
    assert post.held() == []
    assert post.held(asked=True) == [(MAIL, 1, [(0, 1)], False)]
    post.carrier.turn_away(header)
    assert post.held() == [(MAIL, 1, [(0, 1)], True)]
    post.parcel(1, 2)
    assert post.held() == []


def test_a_failure_to_store_is_said_once_for_each_attempt(post):
    def failed():
        return [holding.failed for holding in post.report().holdings]

    post.spool.put_parcel.side_effect = NotStored
    for _ in range(2):
        with pytest.raises(NotStored):
            post.parcel(0, 1)
        assert [failed(), failed()] == [[True], []]
    post.spool.put_parcel.side_effect, post.spool.flush.side_effect = None, NotStored
    post.parcel(0, 1)
    assert [failed(), failed()] == [[True], []]
    post.spool.flush.side_effect = None
    assert failed() == [False]


def test_cards_are_added_until_the_frame_is_full(post):
    for sender in "bcd":
        post.link(sender)
        post.card(1, sender=sender)
    frames = [post.cards("a", room) for room in (0, 1, 1_000)]
    assert [(len(f.traffic.cards), f.unfinished) for f in frames] == [(0, True), (1, True), (2, False)]


def test_a_rival_card_is_returned_to_its_sender_once(post):
    post.link("b")
    post.card(5)
    post.card(4)
    assert [len(post.cards("b").traffic.cards) for _ in range(2)] == [1, 0]


def test_parcels_are_added_until_the_frame_is_full(post):
    post.link("c")
    for sender in "ac":
        post.parcel(0, 1, sender=sender)
    post.parcel(1, 2)
    post.link("b")

    def step(room):
        return post.hand(room), post.frame.unfinished, post.frame.traffic.more

    assert [step(0), step(1), step(1), step(1)] == [
        ([], True, False),
        ([1], True, True),
        ([2], True, False),
        ([1], False, False),
    ]


def test_no_parcel_is_read_for_a_lane_that_is_handed_over(post):
    post.parcel(0, 1)
    post.link("b")
    post.hand()
    post.link("c")
    post.parcel(0, 1, sender="c")
    assert post.asks(post.hand).count("parcels") == 1


def test_a_new_epoch_or_a_parcel_left_again_is_handed_over_from_the_start(post):
    post.link("b")
    post.parcel(0, 5)
    assert post.hand() == [5]
    post.parcel(0, 5)
    assert post.hand() == [5]
    post.sibling().parcel(0, 2, epoch=2)
    post.parcel(2, 6, epoch=2)
    assert post.hand() == [2, 6]
    post.parcel(6, 7, epoch=2)
    assert post.hand() == [7]


def test_only_a_receipt_of_the_same_epoch_opens_the_window(post):
    for n in range(2):
        post.parcel(n, n + 1, epoch=2, size=limits.MIN_WINDOW)
    post.link("b")
    assert post.hand() == [1]
    post.card(1, at=1, epoch=1)
    assert post.hand() == []
    post.card(2, at=1, epoch=2)
    assert post.hand() == [2]


def test_a_receipt_or_a_heartbeat_finds_a_parcel_whose_notice_was_lost(post):
    sibling = post.sibling()
    post.link("b")
    post.parcel(0, 1)
    post.hand()
    sibling.parcel(1, 2)
    assert post.hand() == []
    post.card(1, at=1)
    assert post.hand() == [2]
    post.card(2, at=2)
    post.hand()
    sibling.parcel(2, 3)
    post.card(3, at=2)
    assert post.hand() == []
    post.tick(limits.HEARTBEAT)
    assert post.hand() == [3]
