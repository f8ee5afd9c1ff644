"""What an exchange refuses, what it does not do twice, and what it says of devices that it does not know."""

from unittest import mock

import pytest

from tests.sync.frames import cards, carrying, header, opened, outdate_cards, parcels, sealer
from tieline_proto.lanes_pb2 import Contents, Holding, Traffic
from tieline_relay.records import Role
from tieline_relay.sync import limits, link, news, station
from tieline_relay.sync.exchange import PeerState
from tieline_relay.sync.journal import NotStored


def spy(machine, *names):
    """Watches these methods of its journal."""
    journal, watcher = machine.agent.lanes, mock.Mock()
    for name in names:
        getattr(watcher, name).side_effect = getattr(journal, name)
        setattr(journal, name, getattr(watcher, name))
    return watcher


def test_a_device_with_no_lanes_has_no_progress_and_is_known_only_by_its_link(world, apart):
    a, b, relay = apart
    a.send("hello")
    for one, other in (a, relay), (relay, a):
        exchange = one.exchange
        assert (exchange.confirmed(other.device, 0), exchange.backlog(other.device)) == (0, 0)
        assert exchange.progress(other.device, 0, 1) == "unsent"
        assert one.state_of(other) == PeerState(world.now)
    relay.exchange.presence_changed()
    relay.exchange.settle(b.device)
    world.pass_time(1)
    world.link(a, relay)
    assert relay.state_of(a) == a.state_of(relay) == PeerState(world.now, True, True, True)


def test_a_peer_that_was_never_heard_has_no_time_and_none_is_heard_in_the_future(world, pair):
    a, b = pair
    assert a.state_of(world.admin) == PeerState()
    assert a.exchange.peer(b.device, world.now - 5).heard_at == world.now - 5


def test_a_clock_that_steps_far_back_forgets_when_peers_were_heard_for_good(world, pair):
    a, b = pair
    world.cut(a, b)
    world.pass_time(100)
    a.skew = -world.now
    a.tick()
    a.skew = 0
    a.crash()
    assert a.state_of(b).heard_at is None


def test_an_idle_node_neither_saves_nor_reads_again(world, apart):
    a, b, relay = apart
    a.exchange.presence_changed()
    world.link(a, b)
    world.link(a, relay)
    world.run()
    a.tick()
    watcher = spy(a, "save", "presence", "meet", "head")
    with mock.patch.object(a.spool, "devices") as swept:
        a.tick()
        assert a.exchange.next_traffic(relay.device, a.now()) is None
    assert watcher.method_calls == [] and not swept.called


def test_a_roster_change_that_cannot_be_stored_stops_all_traffic_until_it_can(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    world.link(a, relay)
    world.run()
    watcher = spy(a, "meet")
    meet, watcher.meet.side_effect = watcher.meet.side_effect, NotStored
    world.add("c")
    a.send("waits")
    assert not world.intercept(a, relay) and a.progress(entry, b) == "unsent"
    watcher.meet.side_effect = meet
    assert parcels(world.intercept(a, relay), b) and a.progress(entry, b) == "carried"


@pytest.mark.parametrize("gone", ["this end", "the other"])
def test_nothing_moves_once_either_end_is_out_though_the_link_is_not_yet_cut(world, pair, gone):
    a, b = pair
    b.send("hello")
    frames = world.intercept(b, a)
    a.send("never sent")
    world.revoke(world.admin, a if gone == "this end" else b)
    a.roster.merge(world.admin.roster.records.values())
    world.now += 1
    assert [a.exchange.receive(b.device, frame, a.now()) for frame in frames] == [False]
    assert a.exchange.next_traffic(b.device, a.now()) is None and a.texts() == []
    assert a.state_of(b).heard_at == world.now - 1


def test_a_frame_whose_card_shows_its_carrier_revoked_is_read_no_further(world, apart):
    a, b, relay = apart
    world.link(b, relay)
    world.link(a, relay)
    world.run()
    a.send("hello")
    (parcel,) = parcels(world.intercept(a, relay), b)
    outdate_cards(a)
    (card,) = cards(world.intercept(a, relay), b)
    world.revoke(world.admin, relay)
    telling = Contents(records=world.admin.roster.missing_from(b.roster.records))
    told = sealer(a).seal(b.keys.public, header(card), telling)
    with mock.patch.object(b.exchange._station, "open", wraps=b.exchange._station.open) as opening:
        assert not b.exchange.receive(relay.device, carrying(told, parcel), b.now())
    assert opening.call_count == 1


def test_a_parcel_in_the_frame_that_revokes_its_carrier_is_not_applied(world, apart):
    a, b, relay = apart
    world.link(b, relay)
    world.link(a, relay)
    world.run()
    a.send("hello")
    (parcel,) = parcels(world.intercept(a, relay), b)
    world.revoke(world.admin, relay)
    contents = opened(parcel, a, b)
    contents.records.extend(world.admin.roster.missing_from(b.roster.records))
    frame = carrying(sealer(a).seal(b.keys.public, header(parcel), contents))
    assert not b.exchange.receive(relay.device, frame, b.now()) and b.texts() == []


def test_what_a_revoked_peer_had_confirmed_is_remembered(world, pair):
    a, b = pair
    entry = a.send("hello")
    world.run()
    world.revoke(world.admin, b)
    a.learn(world.admin.roster.records.values())
    a.tick()
    assert a.progress(entry, b) == "confirmed"


def test_a_receipt_owed_to_a_sender_that_is_then_revoked_is_dropped(world, apart):
    a, b, relay = apart
    a.send("hello")
    world.visit(a, relay)
    world.link(b, relay)
    b.receive(relay, *world.intercept(relay, b))
    world.revoke(world.admin, a)
    b.learn(world.admin.roster.records.values())
    assert not cards(world.intercept(b, relay), a)


def test_a_carrier_that_brought_a_parcel_is_owed_one_receipt_and_no_later_card(world, apart):
    a, b, relay = apart
    a.send("hello")
    world.visit(a, relay)
    world.link(a, b)
    world.link(b, relay)
    world.run()
    world.pass_time(limits.HEARTBEAT)
    assert not cards(world.intercept(b, relay), a)


@pytest.mark.parametrize(("room", "sent"), [(0, 0), (1, 1)])
def test_cards_and_parcels_are_added_until_the_frame_is_full(world, apart, monkeypatch, room, sent):
    a, _, relay = apart
    c = world.add("c")
    world.visit(c, relay)
    world.link(a, relay)
    world.run()
    a.exchange.settle(relay.device)
    monkeypatch.setattr(link, "FRAME_BYTES", room)
    a.send("hello")
    frame = a.exchange.next_traffic(relay.device, a.now()) or Traffic()
    assert (len(frame.parcels), frame.probe) == (sent, 0)
    monkeypatch.undo()
    world.run()
    outdate_cards(a)
    a.exchange.settle(relay.device)
    monkeypatch.setattr(link, "FRAME_BYTES", room)
    frame = a.exchange.next_traffic(relay.device, a.now()) or Traffic()
    assert (len(frame.cards), frame.probe) == (sent, 0)


def test_only_so_many_events_are_applied_from_one_frame(world, pair, small_parcels, monkeypatch):
    a, b = pair
    for n in range(3):
        a.send(f"entry {n}")
    frames = world.intercept(a, b)
    for most in 0, 2:
        monkeypatch.setattr(station, "FRAME_EVENTS", most)
        b.receive(a, *frames)
        assert len(b.texts()) == most


def test_a_parcel_of_too_many_events_is_dropped_and_holds_up_no_other(world, pair, monkeypatch):
    a, b = pair
    a.send("one")
    (small,) = parcels(world.intercept(a, b))
    contents = opened(small, a, b)
    contents.items.add()
    monkeypatch.setattr(station, "FRAME_EVENTS", 1)
    b.receive(a, carrying(sealer(a).seal(b.keys.public, header(small), contents), small))
    assert b.texts() == ["one"]


def test_a_repeated_parcel_is_answered_and_costs_no_write(world, pair):
    a, b = pair
    a.send("hello")
    frames = world.intercept(a, b)
    b.receive(a, *frames)
    world.run()
    watcher = spy(b, "apply")
    b.receive(a, carrying(*parcels(frames)))
    assert cards(world.intercept(b, a), a) and not watcher.apply.called


def test_a_new_revocation_goes_ahead_of_records_that_were_ranked_before_it(world, apart, monkeypatch):
    a, b, relay = apart
    monkeypatch.setattr(news, "RECORD_BYTES", 1)
    thief, _ = world.add("c", "d")
    world.link(a, relay)
    world.run()
    known = set(a.roster.records)
    world.revoke(world.admin, thief)
    a.learn(world.admin.roster.records.values())
    (card,) = cards(world.intercept(a, relay), b)
    assert list(opened(card, a, b).records) == a.roster.missing_from(known)


def test_an_envelope_brings_no_more_records_than_a_frame_may(world, monkeypatch):
    monkeypatch.setattr(news, "MAX_NEW_RECORDS", 2)
    world.add("a", "b")
    assert len(news.RosterNews(world.admin.roster).beyond([]).for_card) == 2


def test_holdings_for_the_carrier_itself_or_for_no_lane_or_from_a_guest_count_for_nothing(world, pair):
    a, b = pair
    guest = world.add("guest", role=Role.GUEST, rooms=["main"])
    world.link(a, guest)
    world.run()
    entry = a.send("hello")
    (parcel,) = (header(each).parcel for each in parcels(world.intercept(a, b)))
    holding = Holding(recipient=b.device, epoch=parcel.epoch, spans=[{"upto": parcel.upto}])
    a.receive(guest, Traffic(holdings=[holding]))
    a.receive(b, Traffic(holdings=[holding, Holding(recipient=guest.device, lane=7), Holding(recipient="x")]))
    assert a.progress(entry, b) == "unsent"


@pytest.mark.parametrize("wrong", ["to itself", "from a relay", "by a guest", "to a stranger", "for another"])
def test_a_carrier_keeps_only_what_is_its_to_carry(world, pair, wrong):
    a, b = pair
    a.send("hello")
    (parcel,) = parcels(world.intercept(a, b))
    role = Role.GUEST if wrong == "by a guest" else Role.RELAY
    carrier = world.add("carrier", role=role, rooms=["main"])
    sender = world.add("other", role=Role.RELAY) if wrong == "from a relay" else a
    world.link(sender, carrier)
    to = {"to itself": a, "to a stranger": world.add("new", by=world.admin)}.get(wrong, b)
    writer = world.admin if wrong == "for another" else sender
    carrier.receive(sender, carrying(sealer(writer).seal(to.keys.public, header(parcel), Contents())))
    assert carrier.spooled() == 0


def test_a_guest_and_a_relays_fellow_are_sent_no_report(world):
    a, guest = world.add("a"), world.add("guest", role=Role.GUEST, rooms=["main"])
    one, other = world.add("one", "other", role=Role.RELAY)
    for sender, receiver in (guest, a), (one, other):
        world.link(sender, receiver)
        assert not any(frame.inventory for frame in world.intercept(sender, receiver))


def test_a_relay_takes_no_envelope_addressed_to_itself_or_in_its_name(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.pass_time(limits.HEARTBEAT)
    a.receive(relay, *world.intercept(relay, a))
    card = header(cards(world.intercept(a, relay), b)[0])
    held = relay.spool.cards_for(a.roster.mesh, b.device)
    odd = (
        sealer(a).seal(relay.keys.public, card, Contents()),
        sealer(relay).seal(b.keys.public, card, Contents()),
    )
    assert not relay.exchange.receive(a.device, carrying(*odd), world.now)
    assert relay.spool.cards_for(a.roster.mesh, b.device) == held


def test_mail_for_a_newcomer_may_be_left_where_it_asked_to_join(world, apart):
    a, _, relay = apart
    c = world.add("c")
    world.link(a, relay)
    world.run()
    relay.exchange.expect(c.device, world.now)
    a.receive(relay, *world.intercept(relay, a))
    assert a.state_of(c).path and not a.state_of(c).in_contact


def test_a_link_that_goes_down_frees_its_recipient_for_a_carrier_at_once(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(a, b)
    world.run()
    world.cut(a, b)
    assert a.state_of(b).path
    world.cut(a, relay)
    assert not a.state_of(b).path


def test_a_new_link_starts_with_a_new_card(world, pair):
    a, b = pair
    versions = []
    for _ in range(2):
        world.link(a, b)
        versions += [header(card).card.version for card in cards(world.intercept(a, b), b)]
    assert versions[0] < versions[1]


def test_a_frame_lingers_only_if_it_is_small_and_nothing_waits_on_it(world, pair):
    a, b = pair

    def lingers(**parts):
        return a.exchange.receive(b.device, Traffic(**parts), a.now())

    def padded(size):
        frame = Traffic(holdings=[{"recipient": "x" * (size - 8)}])
        assert frame.ByteSize() == size
        return lingers(holdings=frame.holdings)

    assert padded(limits.LINGER_BYTES) and not padded(limits.LINGER_BYTES + 1)
    assert not lingers(contacts={}) and not lingers(cards=[{}]) and not lingers(probe=1)
    world.link(a, world.admin)
    assert not lingers()


def test_a_relay_lets_only_an_unhurried_frame_linger_and_only_while_no_link_waits_to_settle(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.run()

    def lingers(**parts):
        return relay.exchange.receive(a.device, Traffic(**parts), relay.now())

    assert lingers(unhurried=True) and not lingers()
    world.link(b, relay)
    assert not lingers(unhurried=True)


def test_a_frame_says_that_it_is_unhurried_only_if_nothing_in_it_or_behind_it_is_awaited(world, pair):
    a, b = pair

    def is_unhurried(**options):
        outdate_cards(a)
        return a.exchange.next_traffic(b.device, a.now(), **options).unhurried

    assert is_unhurried() and not is_unhurried(files=False)
    assert not a.exchange.receive(b.device, Traffic(), a.now())
    a.receive(b, Traffic(holdings=[{"recipient": "x" * limits.LINGER_BYTES}]))
    assert not is_unhurried() and is_unhurried()
    a.receive(b, Traffic(probe=1))
    assert not is_unhurried()
    a.send("wakes", to=b, type="QUESTION")
    assert not is_unhurried()
    a.exchange.settle(b.device)
    assert not is_unhurried()


def test_a_peer_is_told_by_the_links_that_its_parcels_take(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    assert a.state_of(b).ways == (relay.device,) and a.state_of(world.admin).ways == ()
