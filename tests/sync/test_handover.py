"""How a carrier paces what it hands over, and what it and a sender tell each other."""

import pytest

from tests.sync.frames import cards, carrying, header, parcels, sealer, watch
from tieline_proto.lanes_pb2 import Contents, Traffic
from tieline_relay.records import Role
from tieline_relay.spool.base import Pair, SpoolChange
from tieline_relay.sync import limits


@pytest.fixture
def leaving(world, apart, small_parcels):
    """Four entries, and their parcels, which have not reached the relay that the sender is linked with."""
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    entries = [a.send(f"entry {n}") for n in range(4)]
    return entries, parcels(world.intercept(a, relay), b)


def test_a_carrier_hands_over_a_window_at_a_time(world, apart):
    a, b, relay = apart
    entry = a.send("see this", to=b, file=bytes(3 << 20))
    world.visit(a, relay)
    world.link(b, relay)
    first = world.intercept(relay, b)
    assert limits.MIN_WINDOW < sum(frame.ByteSize() for frame in first) < 2 * limits.MIN_WINDOW
    assert not any(frame.more or frame.settled for frame in first)
    b.receive(relay, *first)
    rest = watch(world, relay, b)
    world.run()
    assert len(b.agent.file(entry)) == 3 << 20 and len(parcels(first + rest)) == 1 + 12
    assert max(frame.ByteSize() for frame in rest) < 2 * limits.FRAME_BYTES


def test_a_gap_that_is_filled_late_is_handed_over_at_once(world, apart, leaving):
    (a, b, relay), (_, (first, *rest)) = apart, leaving
    world.link(b, relay)
    relay.receive(a, carrying(*rest))
    b.receive(relay, *world.intercept(relay, b))
    assert b.texts() == []
    relay.receive(a, carrying(first))
    b.receive(relay, *world.intercept(relay, b))
    assert len(b.texts()) == 4


def test_a_link_settles_though_parcels_wait_behind_a_gap(world, apart, leaving, monkeypatch):
    (a, b, relay), (_, (_, *rest)) = apart, leaving
    monkeypatch.setattr(limits, "MIN_WINDOW", 1)
    relay.receive(a, carrying(*rest))
    world.cut(a, relay)
    world.link(b, relay)
    world.run()
    assert not b.exchange.idle(relay.device)
    world.wait(limits.RESEND_AFTER)
    assert b.exchange.idle(relay.device) and b.texts() == []


def test_only_what_comes_before_a_gap_counts_as_carried(world, apart, leaving):
    (a, b, relay), (entries, left) = apart, leaving

    def carried_after(*which):
        relay.receive(a, carrying(*(left[n] for n in which)))
        a.receive(relay, *world.intercept(relay, a))
        return [a.progress(entry, b) == "carried" for entry in entries].count(True)

    assert [carried_after(0, 2), carried_after(3), carried_after(1)] == [1, 1, 4]


def test_a_complete_holding_takes_back_what_it_leaves_out(world, apart, leaving):
    (a, b, relay), (entries, left) = apart, leaving
    relay.receive(a, carrying(*left))
    (frame,) = world.intercept(relay, a)
    a.receive(relay, frame)
    assert a.progress(entries[0], b) == "carried"
    frame.holdings[0].complete = True
    frame.holdings[0].spans.pop()
    a.receive(relay, frame)
    assert a.progress(entries[0], b) == "unsent" and len(parcels(world.intercept(a, relay), b)) == 4


def test_what_a_carrier_holds_of_an_old_epoch_neither_counts_nor_blocks(world, apart, leaving):
    (a, b, relay), (entries, left) = apart, leaving
    relay.receive(a, carrying(*left))
    (frame,) = world.intercept(relay, a)
    (holding,) = frame.holdings
    holding.epoch -= 1
    holding.complete = holding.full = True
    a.receive(relay, frame)
    a.send("later")
    assert a.progress(entries[0], b) == "unsent" and parcels(world.intercept(a, relay), b)


@pytest.fixture
def covered(world, apart, leaving):
    """Parcels that their recipient has taken, and the relay's frames that would tell their sender so."""
    (a, b, relay), (_, left) = apart, leaving
    relay.receive(a, carrying(*left))
    world.link(b, relay)
    b.receive(relay, *world.intercept(relay, b))
    relay.receive(b, *world.intercept(b, relay))
    world.cut(b, relay)
    assert len(b.texts()) == 4
    return left, world.intercept(relay, a)


def test_a_repeat_of_what_a_card_covers_is_answered_as_full(world, apart, covered):
    (a, _, relay), (left, _) = apart, covered

    def answered_full():
        relay.receive(a, carrying(*left))
        return [holding.full for frame in world.intercept(relay, a) for holding in frame.holdings]

    assert [answered_full(), answered_full()] == [[False], [True]]


def test_a_repeat_that_crossed_its_receipt_does_not_hold_up_later_mail(world, apart, covered):
    (a, b, relay), (left, receipt) = apart, covered
    relay.receive(a, carrying(*left, *left))
    a.receive(relay, *receipt, *world.intercept(relay, a))
    a.send("later")
    assert parcels(world.intercept(a, relay), b)


def test_a_run_of_parcels_is_reported_as_one_span_and_once(world, apart, leaving):
    (a, _, relay), (_, left) = apart, leaving
    relay.receive(a, carrying(*left))
    (frame,) = world.intercept(relay, a)
    ((span,),) = (holding.spans for holding in frame.holdings)
    assert (span.after, span.upto) == (header(left[0]).parcel.after.position, header(left[-1]).parcel.upto)
    world.pass_time(1)
    assert not world.intercept(relay, a)


def test_a_resend_to_a_carrier_starts_after_what_it_holds(world, apart, leaving):
    (a, b, relay), (_, left) = apart, leaving
    relay.receive(a, carrying(*left[:2]))
    a.receive(relay, *world.intercept(relay, a))
    assert not parcels(world.intercept(a, relay))
    world.pass_time(limits.RESEND_AFTER)
    again = parcels(world.intercept(a, relay), b)
    assert [header(each).parcel for each in again] == [header(each).parcel for each in left[2:]]


def test_a_probe_is_answered_with_the_report_that_was_waiting(world, apart, leaving):
    (a, b, relay), (entries, left) = apart, leaving
    world.link(b, relay)
    world.intercept(relay, b)
    world.intercept(relay, a)
    relay.receive(a, carrying(*left), Traffic(probe=99))
    a.receive(relay, *world.intercept(relay, a))
    assert a.progress(entries[-1], b) == "carried"


def test_a_revoked_carriers_word_counts_for_nothing(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    world.visit(a, relay)
    world.pass_time(1)
    a.crash()
    assert a.progress(entry, b) == "carried"
    world.revoke(world.admin, relay)
    world.visit(a, world.admin)
    assert a.progress(entry, b) == "unsent"


def test_a_receipt_goes_back_to_the_carrier_that_brought_the_parcel(world, apart):
    a, b, relay = apart
    a.send("hello")
    world.visit(a, relay)
    world.visit(a, b)
    world.link(a, b)
    world.link(b, relay)
    world.run()
    assert not relay.spool.parcels(Pair(a.roster.mesh, a.device, b.device), limits.MAIL, 0, 1, 0)


def test_a_contact_that_a_sibling_made_is_passed_on(world, apart):
    a, _, relay = apart
    c = world.add("c")
    world.link(a, relay)
    world.run()
    relay.spool.note_linked(a.roster.mesh, c.device, "sibling", world.now + 60)
    relay.exchange.spool_changed(SpoolChange(a.roster.mesh))
    a.receive(relay, *world.intercept(relay, a))
    assert a.state_of(c).path


def test_nothing_is_kept_for_a_machine_that_left(world, apart, leaving):
    (a, b, relay), (_, left) = apart, leaving
    relay.hides_records = True
    relay.receive(a, carrying(*left[:2]))
    world.link(b, relay)
    world.leave(b)
    relay.receive(a, carrying(*left[2:]))
    assert relay.spooled() == 0


def test_a_carrier_keeps_nothing_for_a_device_that_has_no_lanes(world, apart):
    a, b, relay = apart
    other = world.add("other", role=Role.RELAY)
    world.link(a, relay)
    world.pass_time(limits.HEARTBEAT)
    a.receive(relay, *world.intercept(relay, a))
    card = cards(world.intercept(a, relay), b)[0]
    relay.receive(a, carrying(sealer(a).seal(other.keys.public, header(card), Contents())))
    assert relay.spool.cards_for(a.roster.mesh, other.device) == {}


def test_a_peer_that_restarted_behind_a_carrier_is_answered_with_a_new_card(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    b.crash()
    world.pass_time(1)
    world.link(b, relay)
    b.receive(relay, *world.intercept(relay, b))
    relay.receive(b, *world.intercept(b, relay))
    a.receive(relay, *world.intercept(relay, a))
    assert cards(world.intercept(a, relay), b)
