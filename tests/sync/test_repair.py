"""Restores on either side, and clones."""

from dataclasses import replace

import pytest

from tests.simulation.agent import SETTINGS
from tests.simulation.world import World
from tests.sync.frames import carrying, header, opened, parcels, watch
from tieline_relay.records import Role, Signer
from tieline_relay.sync import limits


def test_a_restored_recipient_is_refilled_and_woken_only_for_what_it_had_not_read(world, pair):
    a, b = pair
    a.send("kept")
    world.run()
    b.read()
    backup = b.backup()
    a.send("was read", to=b, type="QUESTION")
    world.run()
    b.read()
    unread = a.send("was not read", to=b, type="QUESTION")
    world.run()
    b.restore(backup)
    fresh = a.send("new", to=b, type="QUESTION")
    world.visit(a, b)
    assert b.agent.wakeup() == [unread, fresh]
    assert {entry.text: entry.redelivered for entry in b.read()} == {
        "was read": True,
        "was not read": True,
        "new": False,
    }


def test_a_cursor_that_went_down_starts_a_higher_epoch_from_there(world, pair):
    a, b = pair
    sent = watch(world, a)
    kept = a.send("kept")
    world.run()
    backup = b.backup()
    lost = a.send("lost")
    world.run()
    world.pass_time(1)
    b.restore(backup)
    world.link(a, b)
    a.receive(b, *world.intercept(b, a))
    assert (a.progress(kept, b), a.progress(lost, b)) == ("confirmed", "unsent")
    world.run()
    first, *_, last = (header(parcel).parcel for parcel in parcels(sent))
    assert last.epoch > first.epoch and last.after == first.upto


def test_a_restored_senders_new_entries_arrive_though_they_reuse_positions(world, pair):
    a, b = pair
    backup = a.backup()
    for n in range(3):
        a.send(f"forgotten {n}")
        world.run()
    a.restore(backup)
    entry = a.send("new")
    world.link(a, b)
    a.receive(b, *world.intercept(b, a))
    assert a.progress(entry, b) == "unsent"
    world.run()
    assert b.texts() == ["forgotten 0", "forgotten 1", "forgotten 2", "new"]
    assert a.progress(entry, b) == "confirmed"


def test_a_restored_sender_resends_little_more_than_it_lost(world, pair):
    a, b = pair
    for n in range(120):
        if n == 110:
            backup = a.backup()
        last = a.send(f"entry {n}")
        world.run()
    lost = a.agent.position(last)
    a.restore(backup)
    lost -= a.agent.core.ctx.tables.journal.head()
    a.store.run("UPDATE lane_peers SET record = NULL")
    a.crash()
    world.link(a, b)
    a.receive(b, *world.intercept(b, a))
    assert a.agent.core.ctx.tables.journal.head() - a.exchange.confirmed(b.device, limits.MAIL) <= 2 * lost


def test_what_a_restored_sender_forgot_it_cannot_pass_on(world, pair):
    a, b = pair
    world.cut(a, b)
    backup = a.backup()
    a.send("forgotten")
    a.restore(backup)
    world.visit(a, b)
    assert b.texts() == [] and a.exchange.backlog(b.device) == 0


def test_two_machines_restored_together_with_their_clocks_set_back_converse(world, pair):
    a, b = pair
    for machine in pair:
        world.wait(3600)
        machine.send("before")
        world.run()
        machine.saved = machine.backup()
    for machine in pair:
        machine.skew = -86_400
        machine.restore(machine.saved)
        machine.send("after")
    world.visit(a, b)
    assert a.texts() == b.texts() == ["before", "after"]


def test_a_parcel_of_a_lower_epoch_is_not_applied(world, pair):
    a, b = pair
    backup = a.backup()
    a.send("seen")
    world.run()
    a.send("delayed")
    (delayed,) = parcels(world.intercept(a, b))
    a.restore(backup)
    a.send("new")
    world.link(a, b)
    world.run()
    b.receive(a, carrying(delayed))
    assert b.texts() == ["seen", "new"]


@pytest.mark.parametrize("written", [1, 5])
def test_a_restored_sender_supersedes_what_it_left_with_a_carrier(world, apart, written):
    a, b, relay = apart
    backup = a.backup()
    for n in range(3):
        a.send(f"forgotten {n}")
    left = watch(world, a)
    world.visit(a, relay)
    a.restore(backup)
    for _ in range(written):
        a.send("new")
    world.link(a, relay)
    a.receive(relay, *world.intercept(relay, a))
    (first,) = parcels(frames := world.intercept(a, relay), b)
    relay.receive(a, *frames)
    world.visit(b, relay)
    assert (
        b.texts() == ["new"] * written and header(first).parcel.epoch > header(parcels(left)[0]).parcel.epoch
    )


def test_an_epoch_that_only_a_carrier_remembers_is_outrun(world, apart):
    a, b, relay = apart
    backup = a.backup()
    world.pass_time(3600)
    a.store.run("UPDATE lane_peers SET record = NULL")
    a.crash()
    a.send("forgotten")
    world.visit(a, relay)
    a.skew = -86_400
    a.restore(backup)
    a.send("new")
    world.visit(a, relay)
    world.visit(b, relay)
    assert b.texts() == ["new"]


def test_a_refill_does_not_bring_back_what_the_recipient_pruned(world, pair):
    a, b = pair
    a.send("pruned")
    world.run()
    world.wait(10)
    b.read()
    assert b.agent.prune(age=5).entries == 1
    a.send("kept")
    world.tell(Signer(world.root.mesh, world.root).token(b.keys.public, "b", Role.ADMIN, world.now), [a, b])
    world.run()
    assert b.texts() == ["kept"]


def test_a_restore_after_a_prune_gets_again_what_was_on_its_way_during_the_prune(world, pair):
    a, b = pair
    a.send("slow", type="QUESTION")
    world.pass_time(10)
    b.agent.prune(age=1)
    backup = b.backup()
    world.run()
    b.restore(backup)
    world.visit(a, b)
    assert [entry.text for entry in b.read()] == ["slow"]


def test_a_prune_keeps_the_withdrawal_of_an_order_that_it_keeps(world, pair):
    a, b = pair
    backup = b.backup()
    a.agent.take_seat("work", "other")  # It never reads the order, so the order is kept.
    a.agent.withdraw(a.send("Deploy.", type="REQUEST"))
    world.wait(0)
    world.wait(10)
    assert a.agent.prune(age=1).events
    b.restore(backup)
    world.visit(a, b)
    assert [entry.state for entry in b.read()] == ["withdrawn"]


@pytest.mark.parametrize("state", ["sound", "damaged"])
def test_what_a_forced_prune_gave_up_is_not_called_delivered_after_a_restore(world, pair, state):
    a, b = pair
    world.cut(a, b)
    early = a.backup()
    lost = a.send("given up", room=None, to=b)
    late = a.backup()
    for _ in range(2 if state == "sound" else 1):  # The second deletes the entry itself.
        world.pass_time(10)
        a.agent.prune(age=1, force=True)
    a.restore(late if state == "sound" else early, state)
    a.send("later")
    world.visit(a, b)
    said = [recipient.state for recipient in a.agent.status(lost).recipients]
    assert b.texts() == ["later"] and said == ([] if state == "sound" else ["undeliverable"])


def test_a_lane_goes_on_through_a_carrier_after_a_forced_prune_has_thinned_it(world, apart):
    a, b, relay = apart
    world.link(a, b)
    world.run()
    a.send("arrived, with no receipt")
    b.receive(a, *world.intercept(a, b))
    world.cut(a, b)
    world.pass_time(10)
    a.agent.prune(age=5, force=True)
    a.send("later")
    world.link(a, relay)
    world.run()
    world.link(b, relay)
    for _ in range(3):
        world.wait(limits.MAX_RESEND_AFTER)
    assert b.texts() == ["arrived, with no receipt", "later"]


def test_files_go_on_through_a_carrier_after_one_that_had_arrived_is_withdrawn(world, apart):
    a, b, relay = apart
    world.link(a, b)
    world.run()
    first = a.send("first", room=None, to=b, file=b"arrived, with no receipt")
    b.receive(a, *world.intercept(a, b))
    world.cut(a, b)
    a.withdraw(first)
    later = a.send("later", room=None, to=b, file=b"a later file")
    world.link(a, relay)
    world.run()
    world.link(b, relay)
    for _ in range(3):
        world.wait(limits.MAX_RESEND_AFTER)
    assert b.agent.file(later) == b"a later file"


def test_a_file_that_comes_ahead_of_its_parked_entry_outlasts_the_recipients_prune():
    world = World(replace(SETTINGS, send_budget=1))
    a, b = world.add("a", "b")
    world.link(a, b)
    a.send("first", room=None, to=b)
    parked = a.send("second", room=None, to=b, file=b"a file", queue_if_limited=True)
    world.run()
    world.wait(60)
    assert a.agent.parked() == {parked} and b.agent.prune(age=1).events
    a.agent.sweep()
    world.run()
    assert b.agent.file(parked) == b"a file"


def test_a_new_scope_marks_what_it_sends_again_as_redelivered(world, pair):
    a, b = pair
    a.send("old order")
    world.run()
    sent = watch(world, a, b)
    world.tell(Signer(world.root.mesh, world.root).token(b.keys.public, "b", Role.ADMIN, world.now), [a, b])
    world.run()
    assert [item.redelivered for item in opened(parcels(sent, b)[0], a, b).items] == [True]


def test_mail_that_is_older_than_a_prune_and_never_came_still_arrives(world, pair):
    a, b = pair
    a.send("slow")
    world.pass_time(10)
    b.agent.prune(age=1)
    world.run()
    assert b.texts() == ["slow"]


def test_restarts_are_not_taken_for_a_clone(world, pair):
    a, b = pair
    for _ in range(limits.MAX_BOOTS + 2):
        b.crash()
        world.link(a, b)
        world.wait(1)
    assert not a.state_of(b).cloned


def test_a_clone_is_noticed_and_neither_twin_loses_mail(world, pair):
    a, b = pair
    twin = world.clone(b)
    for machine in twin, b, twin, b:
        world.pass_time(1)
        world.visit(a, machine)
    assert a.state_of(b).cloned
    entry = a.send("hello")
    for machine in b, twin:
        world.pass_time(1)
        world.visit(a, machine)
    assert b.texts() == twin.texts() == ["hello"]
    assert a.progress(entry, b) == "unsent" and a.agent.replication.confirmed_through() < a.agent.position(
        entry
    )


def test_cursors_count_again_a_day_after_one_twin_is_gone(world, pair):
    a, b = pair
    twin = world.clone(b)
    for machine in twin, b, twin, b:
        world.pass_time(1)
        world.visit(a, machine)
    entry = a.send("hello")
    world.link(a, b)
    world.wait(limits.CLONE_REMEMBERED - 10)
    assert a.state_of(b).cloned
    world.wait(limits.HEARTBEAT)
    assert not a.state_of(b).cloned and a.progress(entry, b) == "confirmed"
