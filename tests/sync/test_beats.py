"""An idle mesh sends beats in place of cards, and claims no more than it did with cards."""

import pytest

from tests.sync.frames import cards, watch
from tests.sync.test_cards import focus, focus_of
from tieline_proto.lanes_pb2 import Traffic
from tieline_relay.records import Role
from tieline_relay.sync import limits


@pytest.fixture
def idle(world, apart):
    """Both are linked with the relay, whose rounds for `b` come just before `a`'s beats."""
    a, b, relay = apart
    world.link(b, relay)
    world.wait(5)
    world.link(a, relay)
    world.run()
    return apart


def pass_rounds(world, count, check=lambda: True):
    for _ in range(int(count * limits.HEARTBEAT) // 5):
        world.wait(5)
        assert check()


def next_beats(world, relay, reader):
    world.wait(limits.HEARTBEAT)
    world.pass_time(limits.HEARTBEAT)
    return Traffic(carried_beats=[b for frame in world.intercept(relay, reader) for b in frame.carried_beats])


def test_an_idle_mesh_stays_in_contact_without_a_card(world, idle):
    a, b, _ = idle
    sent = [watch(world, machine) for machine in idle]
    pass_rounds(world, 5, lambda: a.state_of(b).in_contact and b.state_of(a).in_contact)
    assert not any(map(cards, sent))


def test_each_idle_peer_costs_a_node_under_160_bytes_a_round(world):
    nodes, relay = world.add(*"abcdef"), world.add("relay", role=Role.RELAY)
    for node in nodes:
        world.link(node, relay)
    pass_rounds(world, 1)
    frames = watch(world, nodes[0]), watch(world, relay, nodes[0])
    pass_rounds(world, 1)
    assert 0 < sum(frame.ByteSize() for each in frames for frame in each) < 5 * 160


def test_a_peer_that_falls_silent_is_out_of_contact_whatever_its_carrier_says(world, idle):
    a, b, relay = idle
    last = next_beats(world, relay, b)
    b.receive(relay, last)
    heard_at = b.state_of(a).heard_at
    assert b.state_of(a).in_contact
    world.pass_time(limits.IN_CONTACT)
    (beat,) = last.carried_beats
    for at in beat.at, int(world.now):
        beat.held, beat.at = 0, at
        b.receive(relay, last)
        assert not b.state_of(a).in_contact and b.state_of(a).heard_at == heard_at


def test_a_carrier_that_keeps_a_card_back_cannot_have_the_one_before_believed(world, idle):
    a, b, relay = idle
    (old,) = next_beats(world, relay, b).carried_beats
    world.run()
    focus(a, "the parser")
    relay.receive(a, *world.intercept(a, relay))
    world.pass_time(limits.IN_CONTACT)
    relay.receive(a, *world.intercept(a, relay))
    (beat,) = [beat for frame in world.intercept(relay, b) for beat in frame.carried_beats]
    for version in beat.version, old.version:
        beat.version = version
        b.receive(relay, Traffic(carried_beats=[beat]))
        assert beat.proof and not b.state_of(a).in_contact


@pytest.mark.parametrize("skew", [-86_400, -200, 200, 86_400])
def test_a_peer_whose_clock_is_wrong_comes_to_be_in_contact_without_cards(world, idle, skew):
    a, b, _ = idle
    a.skew = skew
    pass_rounds(world, 5)
    sent = watch(world, a), watch(world, b)
    pass_rounds(world, 3, lambda: a.state_of(b).in_contact and b.state_of(a).in_contact)
    assert not any(map(cards, sent))


def test_a_peer_that_comes_back_is_in_contact_at_once(world, idle):
    a, b, relay = idle
    world.cut(a, relay)
    world.wait(3600)
    world.link(a, relay)
    world.run()
    assert a.state_of(b).in_contact and b.state_of(a).in_contact


@pytest.mark.parametrize("lost", ["to the carrier", "from the carrier", "on a direct link"])
def test_a_card_that_was_lost_comes_with_the_next_round(world, idle, lost):
    a, b, relay = idle
    if lost == "on a direct link":
        world.link(a, b)
        world.run()
    focus(a, "the parser")
    if lost == "from the carrier":
        relay.receive(a, *world.intercept(a, relay))
    ends = {"to the carrier": (a, relay), "from the carrier": (relay, b)}.get(lost, (a, b))
    assert cards(world.intercept(*ends))
    world.wait(limits.HEARTBEAT)
    assert focus_of(b, a) == "the parser"


def test_twins_that_only_take_turns_at_a_relay_are_found_out(world, idle):
    a, b, relay = idle
    for machine in [world.clone(b), b] * 3:
        world.link(machine, relay)
        pass_rounds(world, 1)
    assert a.state_of(b).cloned


def test_a_peer_that_is_restored_to_an_unknown_roster_is_sent_the_records(world, pair):
    a, b = pair
    early = b.backup()
    world.add(*"cdefghijkl", by=world.admin)
    for record in world.admin.roster.missing_from(a.roster.records):
        world.tell(record, [a, b])
    world.run()
    b.restore(early)
    relay = world.add("relay", role=Role.RELAY)
    relay.hides_records = True
    for machine in b, a, b, a, b:
        world.visit(machine, relay)
    assert b.roster.records.keys() == a.roster.records.keys()
