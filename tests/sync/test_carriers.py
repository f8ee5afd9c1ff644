"""Who carries what for whom, and for how long."""

import pytest

from tests.simulation.agent import GUEST_ROOM
from tests.sync.frames import cards, carrying, header, outdate_cards, parcels, watch
from tieline_proto.lanes_pb2 import Contact, Contacts, Holding, Span, Traffic
from tieline_relay.records import Role
from tieline_relay.spool.base import Pair, SpoolChange
from tieline_relay.sync import limits, news


def meet(world, carrier, *machines):
    for machine in machines:
        world.visit(machine, carrier)


def test_two_machines_that_are_never_up_together_converse_through_a_relay(world, apart):
    a, b, relay = apart
    question = a.send("ready?", to=b, type="QUESTION")
    meet(world, relay, a)
    assert a.progress(question, b) == "carried"
    meet(world, relay, b)
    assert b.agent.wakeup() == [question]
    b.send("yes", to=a, type="ANSWER", re=question)
    meet(world, relay, b, a)
    assert a.texts() == ["yes"] and a.agent.status(question).state == "answered"
    assert a.progress(question, b) == "confirmed" and relay.spooled() < 2_000


def test_a_parcel_goes_straight_to_a_linked_recipient(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(a, b)
    world.run()
    left = watch(world, a, relay)
    a.send("hello")
    world.run()
    assert b.texts() == ["hello"] and not parcels(left, b)


def test_a_parcel_is_left_only_with_a_peer_that_has_linked_with_its_recipient(world, pair):
    a, b = pair
    world.cut(a, b)
    relay = world.add("relay", role=Role.RELAY)
    world.link(a, relay)
    entry = a.send("hello")
    world.run()
    assert (relay.spooled(), a.progress(entry, b), a.state_of(b).path) == (0, "unsent", False)
    meet(world, relay, b)
    assert b.texts() == ["hello"] and a.state_of(b).path


def test_relays_come_first_and_at_most_two_carry(world):
    a, b, *members = world.add("a", "b", "m1", "m2")
    relays = world.add("r1", "r2", role=Role.RELAY)
    for carrier in *members, *relays:
        meet(world, carrier, b)
        world.link(a, carrier)
    world.run()
    used = {carrier: watch(world, a, carrier) for carrier in (*members, *relays)}
    a.send("hello", room=None, to=b)
    world.run()
    assert [carrier for carrier, frames in used.items() if parcels(frames, b)] == relays


def test_of_equal_carriers_those_linked_with_the_recipient_come_first(world):
    a, b = world.add("a", "b")
    relays = sorted(world.add("r1", "r2", "r3", role=Role.RELAY), key=lambda relay: relay.device)
    for relay in relays:
        meet(world, relay, b)
        world.link(a, relay)
    world.link(b, relays[-1])
    world.run()
    a.send("hello")
    world.run()
    assert b.texts() == ["hello"]


def test_a_member_carries_what_it_cannot_read(world):
    a, b, c = world.add("a", "b", "c")
    meet(world, c, b)
    a.send("private", room=None, to=b)
    meet(world, c, a, b)
    assert (b.texts(), c.texts()) == (["private"], [])


def test_a_guest_is_left_nothing_and_may_hand_on_nothing(world, pair):
    a, b = pair
    guest = world.add("guest", role=Role.GUEST, rooms=[GUEST_ROOM])
    world.link(a, guest)
    world.link(b, guest)
    world.run()
    a.send("hello")
    (parcel,) = parcels(world.intercept(a, b))
    world.cut(a, b)
    a.receive(guest, Traffic(contacts=Contacts(contacts=[Contact(device=b.device, linked=True)])))
    assert not a.state_of(b).path and not parcels(world.intercept(a, guest), b)
    guest.receive(a, carrying(parcel))
    b.receive(guest, carrying(parcel))
    assert (guest.spooled(), b.texts()) == (0, [])


def test_a_carrier_takes_only_its_peers_own_parcels_and_hands_them_only_to_the_recipient(world, apart):
    a, b, relay = apart
    c, other = world.add("c"), world.add("other", role=Role.RELAY)
    handed = watch(world, relay)
    a.send("hello", room=None, to=b)
    left = watch(world, a)
    meet(world, relay, a, c, other)
    assert relay.spooled() and not parcels(handed)
    world.link(c, other)
    other.receive(c, carrying(*parcels(left, b)))
    assert other.spooled() == 0


def test_a_parcel_is_held_until_the_recipients_card_covers_it(world, apart):
    a, b, relay = apart
    a.send("hello")
    meet(world, relay, a)
    world.link(b, relay)
    assert parcels(world.intercept(relay, b))
    world.cut(b, relay)
    relay.crash()
    meet(world, relay, b)
    assert b.texts() == ["hello"]
    assert not relay.spool.parcels(Pair(a.roster.mesh, a.device, b.device), limits.MAIL, 0, 1, 0)


def test_a_carrier_hands_a_parcel_over_again_if_no_receipt_comes(world, apart):
    a, b, relay = apart
    world.link(b, relay)
    world.run()
    a.send("hello")
    world.link(a, relay)
    a.receive(relay, *world.intercept(relay, a))
    relay.receive(a, *world.intercept(a, relay))
    world.cut(a, relay)
    assert parcels(world.intercept(relay, b))
    world.wait(limits.RESEND_AFTER)
    assert b.texts() == ["hello"]


def test_a_sender_fills_in_only_what_a_carrier_lacks(world, apart):
    a, b, relay = apart
    held = a.send("held")
    meet(world, relay, a)
    a.crash()
    a.send("new")
    sent = watch(world, a)
    meet(world, relay, a, b)
    assert [header(parcel).parcel.after.position for parcel in parcels(sent, b)] == [a.agent.position(held)]
    assert b.texts() == ["held", "new"]


def test_a_wiped_relay_costs_a_resend(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    meet(world, relay, a)
    relay.wipe_spool()
    meet(world, relay, a)
    assert a.progress(entry, b) == "unsent"
    meet(world, relay, b, a, b)
    assert b.texts() == ["hello"]


def test_a_carriers_word_does_not_end_the_senders_duty(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    meet(world, relay, a)
    assert a.agent.replication.confirmed_through() < a.agent.position(entry)
    world.visit(a, b)
    assert b.texts() == ["hello"]


def test_only_entries_that_no_carrier_has_count_as_unsent(world, apart):
    a, b, relay = apart
    a.agent.withdraw(a.send("carried"))
    meet(world, relay, a)
    a.agent.withdraw(a.send("private", room=None, to=world.admin))
    assert b.device not in a.agent.replication.unsent()
    entry = a.send("unsent")
    a.send("and another")
    assert a.agent.replication.unsent()[b.device] == a.agent.position(entry) - 1


def test_a_carrier_says_that_it_holds_only_what_is_on_its_disk(world, apart, monkeypatch):
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    flushes = []
    monkeypatch.setattr(relay.spool, "flush", lambda: flushes.append(a.progress(entry, b)))
    entry = a.send("hello")
    world.run()
    assert flushes == ["unsent"] and a.progress(entry, b) == "carried"


def test_a_carrier_with_a_full_disk_claims_nothing_and_is_tried_again(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    relay.disk_full = True
    entry = a.send("hello")
    a.exchange.settle(relay.device)
    world.wait(1)
    assert a.progress(entry, b) == "unsent" and not a.exchange.idle(relay.device)
    relay.disk_full = False
    world.wait(limits.RESEND_AFTER)
    assert a.progress(entry, b) == "carried" and a.exchange.idle(relay.device)


def test_an_epoch_that_a_carrier_cannot_prove_is_not_believed(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    sent = watch(world, a)
    a.send("one")
    world.run()
    proof = parcels(sent)[0]
    claimed = header(proof)
    claimed.parcel.epoch = limits.MAX_NUMBER - 1
    holding = Holding(recipient=b.device, epoch=claimed.parcel.epoch, spans=[Span()])
    holding.proof.header, holding.proof.signature = claimed.SerializeToString(), proof.signature
    a.receive(relay, Traffic(holdings=[holding]))
    a.send("two")
    meet(world, relay, b)
    assert b.texts() == ["one", "two"] and len({header(p).parcel.epoch for p in parcels(sent, b)}) == 1


def test_a_full_quota_holds_the_rest_back_until_the_recipient_takes_some(world, small_parcels):
    a, b = world.add("a", "b")
    relay = world.add("relay", role=Role.RELAY, quota=5_000)
    meet(world, relay, b, a, b, a)
    entries = [a.send(f"entry {n}") for n in range(8)]
    world.link(a, relay)
    world.run()
    assert 0 < relay.spooled() <= 5_000
    assert (a.progress(entries[0], b), a.progress(entries[-1], b)) == ("carried", "unsent")
    sent = watch(world, a)
    world.wait(limits.RESEND_AFTER)
    assert not parcels(sent, b)
    meet(world, relay, b)
    assert b.texts() == [f"entry {n}" for n in range(8)]


def test_a_gap_is_closed_though_later_parcels_fill_the_quota(world, small_parcels):
    a, b = world.add("a", "b")
    relay = world.add("relay", role=Role.RELAY, quota=5_000)
    meet(world, relay, b, a, b)
    world.link(a, relay)
    world.run()
    for n in range(6):
        a.send(f"entry {n}")
    relay.receive(a, carrying(*parcels(world.intercept(a, relay))[1:]))
    world.cut(a, relay)
    meet(world, relay, a, b)
    assert b.texts()[:2] == ["entry 0", "entry 1"]


def test_a_file_that_fills_the_quota_makes_way_for_a_question(world):
    a, b = world.add("a", "b")
    relay = world.add("relay", role=Role.RELAY, quota=1 << 20)
    meet(world, relay, b)
    world.link(a, relay)
    data = bytes(range(256)) * 8192
    entry = a.send("see this", to=b, file=data)
    world.run()
    question = a.send("x" * 250_000, tldr="long", to=b, type="QUESTION")
    world.run()
    assert a.progress(question, b) == "carried"
    meet(world, relay, b)
    assert b.agent.file(entry) == data


def test_a_carrier_drops_what_has_waited_too_long_and_the_sender_refills_it(world, apart):
    a, b, relay = apart
    a.send("hello")
    meet(world, relay, a)
    world.pass_time(limits.SPOOL_TIME - 1)
    assert relay.spooled()
    world.pass_time(limits.SWEEP_EVERY)
    assert not relay.spooled()
    meet(world, relay, a, b)
    assert b.texts() == ["hello"]


def test_wake_ups_wait_for_the_rest_of_what_a_carrier_holds(world, apart, small_parcels, monkeypatch):
    a, b, relay = apart
    order = a.send("stop", to=b, type="REQUEST")
    meet(world, relay, a)
    a.agent.withdraw(order)
    meet(world, relay, a)
    monkeypatch.setattr(limits, "MIN_WINDOW", 1)
    world.link(b, relay)
    b.receive(relay, *world.intercept(relay, b))
    assert b.texts() == ["stop"] and not b.agent.wakeup()
    world.run()
    assert not b.agent.wakeup() and b.agent.status(order).state == "withdrawn"


@pytest.mark.parametrize("way", ["left", "expired"])
def test_what_a_machine_left_with_a_carrier_outlives_its_membership(world, way):
    a, box = world.add("a"), world.add("box", lasts=100)
    relay = world.add("relay", role=Role.RELAY)
    meet(world, relay, a)
    box.send("the result")
    world.link(box, relay)
    world.run()
    world.leave(box) if way == "left" else world.pass_time(100)
    sent = watch(world, a)
    a.send("too late")
    meet(world, relay, a)
    assert a.texts() == ["the result"] and not parcels(sent, box) and relay.spooled() == 0


def test_a_sender_whose_clock_is_slow_does_not_wait_on_mail_for_an_expired_machine(world):
    a, box = world.add("a"), world.add("box", lasts=100)
    relay = world.add("relay", role=Role.RELAY)
    meet(world, relay, box)
    a.skew = -1000
    world.pass_time(100)
    entry = a.send("too late")
    world.link(a, relay)
    world.run()
    assert a.exchange.idle(relay.device)
    assert a.progress(entry, box) == "unsent" and relay.spooled() == 0


def test_a_revoked_machines_parcels_are_dropped(world, apart):
    a, b, relay = apart
    a.send("from b's thief")
    b.send("for the thief")
    meet(world, relay, a)
    world.revoke(world.admin, a)
    meet(world, relay, world.admin, b)
    assert b.texts() == [] and a.device not in relay.spool.devices(a.roster.mesh)


def test_a_relay_cannot_hide_a_revocation_and_still_pass_mail(world, apart):
    a, b, relay = apart
    relay.hides_records = True
    world.admin.hides_records = True
    meet(world, relay, world.admin)
    world.revoke(world.admin, a)
    world.admin.send("a is revoked")
    a.send("from the thief")
    meet(world, relay, a, world.admin)
    world.link(b, relay)
    b.receive(relay, carrying(*parcels(world.intercept(relay, b))))
    assert b.texts() == ["a is revoked"] and not b.view().current(a.device)
    sent = watch(world, b)
    b.send("secret")
    world.wait(limits.HEARTBEAT)
    assert sent and not parcels(sent, a) and not cards(sent, a)


def test_mail_waits_for_revocations_that_do_not_fit_one_envelope(world, apart, monkeypatch):
    a, b, relay = apart
    monkeypatch.setattr(news, "RECORD_BYTES", 1)
    relay.hides_records = True
    thieves = world.add("c", "d", "e")
    for thief in thieves:
        world.revoke(world.admin, thief)
    world.visit(a, world.admin)
    a.send("hello")
    world.link(a, relay)
    world.link(b, relay)
    for _ in range(6):
        world.wait(limits.HEARTBEAT)
        assert not b.texts() or not any(b.view().current(thief.device) for thief in thieves)
    assert b.texts() == ["hello"]


def test_mail_does_not_wait_for_other_records_which_cards_bring_in_time(world, apart, monkeypatch):
    a, b, relay = apart
    monkeypatch.setattr(news, "RECORD_BYTES", 1)
    relay.hides_records = True
    newcomers = world.add("c", "d", "e", by=world.admin)
    world.visit(a, world.admin)
    a.send("hello")
    meet(world, relay, a, b)
    assert b.texts() == ["hello"] and not all(b.view().current(new.device) for new in newcomers)
    world.link(a, relay)
    world.link(b, relay)
    for _ in range(6):
        world.wait(limits.HEARTBEAT)
    assert all(b.view().current(new.device) for new in newcomers)


def test_an_unsent_file_or_withdrawal_counts_as_unsent(world, apart):
    a, b, relay = apart
    entry = a.send("see this", to=b, file=bytes(2 << 20))
    world.link(a, relay)
    world.step()
    world.step()
    world.step()
    assert a.progress(entry, b) == "carried" and a.agent.replication.unsent()[b.device] >= a.agent.position(
        entry
    )
    world.run()
    assert b.device not in a.agent.replication.unsent()
    a.agent.withdraw(entry)
    assert a.agent.replication.unsent()[b.device] >= a.agent.position(entry)


@pytest.mark.parametrize("through", ["this process", "a sibling"])
def test_a_parcel_for_a_linked_recipient_is_reported_only_at_the_next_tick(world, apart, through):
    a, b, relay = apart
    if through == "a sibling":
        relay.spool.note_linked(a.roster.mesh, b.device, "sibling", world.now + 60)
    else:
        world.link(b, relay)
    world.link(a, relay)
    world.run()
    entry = a.send("hello")
    relay.receive(a, *world.intercept(a, relay))
    assert not world.intercept(relay, a)
    world.pass_time(1)
    a.receive(relay, *world.intercept(relay, a))
    assert a.progress(entry, b) == "carried"


def test_a_parcel_that_a_sibling_process_spooled_is_handed_over(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(b, relay)
    world.run()
    a.send("hello")
    (envelope,) = parcels(world.intercept(a, relay), b)
    route, parcel = Pair(a.roster.mesh, a.device, b.device), header(envelope).parcel
    relay.spool.put_parcel(route, parcel, envelope, world.now)
    assert not world.intercept(relay, b)
    relay.exchange.spool_changed(SpoolChange(*route, parcel.lane, parcel.upto.position))
    assert parcels(world.intercept(relay, b)) == [envelope]


def test_a_carrier_hands_each_card_over_once(world, apart):
    a, b, relay = apart
    c = world.add("c")
    meet(world, relay, a)
    world.link(b, relay)
    world.run()
    handed = watch(world, relay, b)
    meet(world, relay, c)
    assert {header(card).sender for card in cards(handed)} == {c.device}


def test_every_two_minutes_a_carrier_repeats_what_may_have_been_lost(world, apart):
    a, b, relay = apart
    a.send("hello")
    outdate_cards(a)
    meet(world, relay, a)
    world.link(b, relay)
    world.intercept(relay, b)
    world.pass_time(limits.HEARTBEAT - 1)
    assert not any(f.cards or f.inventory or f.HasField("contacts") for f in world.intercept(relay, b))
    world.pass_time(1)
    (frame,) = world.intercept(relay, b)
    assert frame.inventory and frame.contacts.contacts
    b.receive(relay, frame)
    relay.receive(b, *world.intercept(b, relay))
    assert a.device in [header(card).sender for card in cards(world.intercept(relay, b))]
