"""Beats, twins and digests of the roster, a step at a time."""

import hmac
import math

import pytest

from tests.simulation.machine import keys_of
from tests.sync.frames import header
from tests.sync.test_sender_steps import EPOCH, NOW, Sender, mark
from tieline_proto.lanes_pb2 import Beat, Card, Cursor, Holding, Note
from tieline_relay.records import Role, record_id
from tieline_relay.sync import beats, limits, news
from tieline_relay.sync.journal import Batch, Outgoing
from tieline_relay.sync.news import News, RosterNews, digest_of

SECRET = b"of its card"
OLD = int(limits.HEARTBEAT + limits.STALE)


@pytest.fixture
def sender(small_parcels):
    return Sender()


def beat(sender, version, at=NOW, held=0, secret=SECRET):
    """Whether its card is known here."""
    made = beats.make(keys_of("a").device, version, secret, at) if secret else Beat(version=version)
    made.held = held
    return sender.cards.take_beat(sender.peer, made, NOW)


def test_a_beat_is_a_date_under_its_cards_secret():
    made = beats.make("ab", 1, SECRET, 258.9)
    assert made.proof == hmac.digest(SECRET, bytes(6) + b"\1\2", "sha256")[: limits.TAG_BYTES]
    assert beats.make("ab", 1, SECRET, -5).at == 0
    assert not beats.is_true(beats.make("ab", 1, b"", 5), b"")


@pytest.mark.parametrize(
    ("held", "secret", "is_known"),
    [(0, SECRET, False), (OLD - 1, SECRET, False), (OLD, SECRET, True), (0, b"", True)],
)
def test_only_a_recent_beat_for_an_earlier_card_asks_for_that_card(sender, held, secret, is_known):
    sender.hear(5, secret=SECRET)
    assert beat(sender, 4, held=held, secret=secret) == is_known and not sender.peer.record.heard_at


def test_a_beat_counts_only_once_all_of_its_card_is_stored(sender):
    sender.peer.record.seen_version, sender.peer.record.seen_boot = 5, b"its"
    sender.hear(4, secret=b"of an older card")
    assert not beat(sender, 5)
    sender.hear(5, secret=SECRET)
    assert beat(sender, 5, at=NOW + 50, held=20) and sender.peer.record.heard_at == NOW - 20


@pytest.mark.parametrize(
    ("held", "behind", "is_told"), [(0, limits.STALE, False), (0, limits.STALE + 1, True), (OLD, 200, False)]
)
def test_a_peer_whose_recent_beat_is_behind_gets_a_card(sender, held, behind, is_told):
    sender.hear(5, secret=SECRET)
    sender.issue()
    beat(sender, 5, at=NOW - held - behind, held=held)
    assert (sender.peer.card is None) == is_told


@pytest.mark.parametrize(("at", "dated"), [(NOW + 40, NOW + 40), (NOW - 40, NOW), (math.inf, NOW)])
def test_a_beat_is_dated_by_its_readers_clock_if_that_is_ahead(sender, at, dated):
    sender.hear(1, at=at)
    assert sender.cards.beat(sender.peer, NOW).at == dated


def test_even_an_outdated_card_of_a_boot_that_was_never_heard_is_answered(sender):
    sender.peer.record.seen_version, sender.peer.record.seen_boot = 5, b"its"
    for is_answered in True, False:
        sender.issue()
        sender.hear(4)
        assert (sender.peer.card is None) == is_answered


def test_rival_twins_are_left_alone_for_a_moment(sender):
    peer = sender.peer
    assert not peer.has_rival_twins(1)
    peer.record.cloned_at = NOW
    assert peer.has_rival_twins(NOW + limits.TWIN_PAUSE - 0.1) and peer.has_rival_twins(NOW - 1)
    assert not peer.has_rival_twins(NOW + limits.TWIN_PAUSE)


def test_a_twins_receipt_confirms_nothing_new_and_can_take_a_confirmation_back(sender):
    sender.receipt(2)
    sender.peer.record.cloned_at = NOW
    sender.receipt(2, 4)
    assert sender.lane.confirmed == 2
    sender.receipt(1)
    assert sender.lane.confirmed == 1


def test_marks_get_other_tags_once_events_that_the_peer_lacks_are_lost(sender):
    sender.receipt(5)
    sender.outbound.start_over(sender.peer, NOW)
    assert sender.peer.tag_scope == b"scope"
    sender.written.append((b"event", None))
    sender.outbound.start_over(sender.peer, NOW)
    assert sender.send() == [(5, 6)] and header(sender.frame.traffic.parcels[0]).parcel.upto != mark(6)


@pytest.mark.parametrize("can_wait", [True, False])
def test_only_an_event_that_may_wake_hurries_its_frame(sender, can_wait):
    sender.journal.read.return_value = Batch([Outgoing(1, "1", b"event", False, can_wait)], more=False)
    sender.send()
    assert sender.frame.hurried != can_wait


def test_a_holding_counts_only_in_its_epoch_and_a_complete_one_replaces_the_last(sender):
    assert sender.report((0, 3), epoch=EPOCH - 1) == 0
    assert sender.report((0, 3)) == 3 and sender.report((0, 1), complete=True) == 1
    assert sender.send() == [(1, 2)]
    sender.report(epoch=EPOCH - 1, complete=True, full=True)
    assert not sender.flow.full


def test_a_holding_of_a_new_epoch_outlasts_the_flows_notice_of_that_epoch(sender):
    sender.outbound.outrun(sender.peer, 0, EPOCH + 5, NOW)
    sender.report((0, 2), epoch=EPOCH + 6)
    assert sender.send() == [(2, 3)]


def test_a_mark_out_of_bounds_in_a_holding_is_not_looked_up(sender):
    spans = [{"upto": {"position": limits.MAX_NUMBER}}]
    sender.outbound.take_holding(sender.peer, "relay", sender.flow, Holding(epoch=EPOCH, spans=spans), NOW)
    assert sender.lane.epoch == EPOCH + 1 and not sender.journal.event_id.called


def test_a_card_that_echoes_another_boot_proves_no_twin(sender):
    for version, boot in enumerate((b"one", b"two", b"one", b"two"), 1):
        card = Card(version=version, boot=boot, cursors=[Cursor(), Cursor(lane=1)])
        sender.cards.take(sender.peer, card, Note(seen_boot=b"not this"), None, NOW)
    assert not sender.peer.record.cloned_at


# What each end knows of the other's roster


def grown(world, told):
    """The roster's ids before one more machine joined."""
    before = list(world.admin.roster.records)
    world.add(f"m{len(before)}")
    told.roster_changed()
    return before


def test_a_peer_with_the_same_roster_is_told_only_its_digest(world, sender):
    told, ids = RosterNews(world.admin.roster), list(world.admin.roster.records)
    told.tell(sender.peer, whole := Note())
    sender.issue()
    told.hear(sender.peer, whole)
    told.tell(sender.peer, short := Note())
    assert (list(whole.record_ids), short) == (ids, Note(records_digest=digest_of(ids)))
    assert sender.peer.card and told.for_peer(sender.peer) == News([], [])


def test_a_peer_that_names_an_earlier_roster_gets_one_card_with_what_came_since(world, sender):
    told = RosterNews(world.admin.roster)
    before = grown(world, told)
    for is_answered in True, False:
        sender.issue()
        told.hear(sender.peer, Note(records_digest=digest_of(before)))
        assert (sender.peer.card is None) == is_answered
    missing = world.admin.roster.missing_from(before)
    assert missing and told.for_peer(sender.peer) == News(missing, missing)


def test_only_the_latest_rosters_are_known_by_their_digest_unless_the_peer_has_listed_one(world, sender):
    told = RosterNews(world.admin.roster)
    first, second, *_ = [grown(world, told) for _ in range(limits.MAX_ROSTERS)]
    for ids, known in (first, []), (second, second):
        told.hear(sender.peer, Note(records_digest=digest_of(ids)))
        assert list(sender.peer.record.record_ids) == known
    told.hear(sender.peer, Note(record_ids=first))
    told.hear(sender.peer, Note(records_digest=digest_of(first)))
    assert list(sender.peer.record.record_ids) == first


def test_an_admins_leaving_goes_ahead_of_other_records_and_a_plain_records_signer_does_not(
    world, monkeypatch
):
    monkeypatch.setattr(news, "RECORD_BYTES", 1)
    leaver = world.add("leaver", role=Role.ADMIN)
    known = set(leaver.roster.records)
    signer = world.add("signer", role=Role.ADMIN)
    world.add("c", by=signer)
    roster = signer.roster
    assert RosterNews(roster).beyond(known).for_parcel == []
    roster.merge([leaving := leaver.roster.retirement(leaver.keys, world.now)])
    assert list(map(record_id, RosterNews(roster).beyond(known).for_parcel)) == [record_id(leaving)]
