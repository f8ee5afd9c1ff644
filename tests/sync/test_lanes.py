"""What a lane holds for whom, and how a recipient takes it."""

import random

import pytest

from tests.simulation.agent import GUEST_ROOM, SEAT
from tests.sync.frames import cards, carrying, events, header, parcels, watch
from tieline import limits as node_limits
from tieline.services.mesh.replication.scope import HISTORY
from tieline_relay.records import Role, Signer
from tieline_relay.sync import limits


def test_an_entry_goes_at_once_over_a_link_and_is_confirmed(world, pair):
    a, b = pair
    entry = a.send("hello")
    assert (a.progress(entry, b), a.exchange.backlog(b.device)) == ("unsent", 1)
    world.run()
    assert [(e.text, e.evidence) for e in b.read()] == [("hello", "remote")]
    assert (a.progress(entry, b), a.exchange.backlog(b.device)) == ("confirmed", 0)


def test_with_no_path_the_sender_keeps_the_entry_and_says_so(world, pair):
    a, b = pair
    world.cut(a, b)
    entry = a.send("later", to=b)
    world.wait(3600)
    (recipient,) = a.agent.status(entry).recipients
    assert recipient.state == "unsent" and "no path" in recipient.explanation.lower()
    world.visit(a, b)
    assert b.texts() == ["later"]


def test_a_node_passes_on_only_its_own_events(world, pair):
    a, b = pair
    c = world.add("c")
    a.send("from a")
    world.run()
    world.cut(a, b)
    world.visit(b, c)
    assert (b.texts(), c.texts()) == (["from a"], [])


def test_a_direct_entry_goes_to_its_addressee_and_to_admins_alone(world, pair):
    a, b = pair
    c = world.add("c")
    a.send("private", room=None, to=b)
    for other in c, world.admin:
        world.visit(a, other)
    assert (b.texts(), world.admin.texts(), c.texts()) == (["private"], ["private"], [])
    assert not world.admin.read()


def test_marks_go_to_the_author_and_to_admins_alone(world, pair):
    a, b = pair
    c = world.add("c")
    sent = watch(world, b)
    a.send("hello")
    for other in c, world.admin:
        world.visit(b, other)
    assert [[e.WhichOneof("body") for e in events(sent, b, m)] for m in (a, world.admin, c)] == [
        ["marks"],
        ["marks"],
        [],
    ]


def test_a_relay_is_sent_nothing_of_its_own(world, apart):
    a, _, relay = apart
    sent = watch(world, a)
    a.send("hello")
    world.visit(a, relay)
    assert parcels(sent) and not parcels(sent, relay) and not cards(sent, relay)


def test_what_a_node_wrote_before_it_was_paired_stays_on_it(world):
    a = world.add("a")
    a.send("before")
    a.store.set_meta("lanes_device", "another")
    a.crash()
    a.send("after")
    world.visit(a, world.admin)
    assert world.admin.texts() == ["after"]


def test_a_newcomer_gets_thirty_days_as_history_that_wakes_nobody(world):
    a = world.add("a")
    a.send("too old", type="QUESTION")
    world.pass_time(2)
    a.send("recent", type="QUESTION")
    world.pass_time(HISTORY - 1)
    b = world.add("b")
    fresh = a.send("new", type="QUESTION")
    world.visit(a, b)
    assert b.texts() == ["recent", "new"]
    assert b.agent.wakeup() == [fresh] and [entry.text for entry in b.read()] == ["new"]


def test_a_slow_clock_cannot_keep_mail_from_a_known_peer(world, pair):
    a, b = pair
    a.skew = -2 * HISTORY
    a.send("hello")
    world.run()
    assert [entry.text for entry in b.read()] == ["hello"]


def test_what_is_written_before_its_writer_hears_of_a_newcomer_is_mail_there(world):
    a = world.add("a")
    b = world.add("b", by=world.admin)
    a.send("hello")
    world.visit(a, b)
    assert [entry.text for entry in b.read()] == ["hello"]


def test_a_guest_exchanges_only_its_rooms_from_its_admission_on(world):
    a = world.add("a")
    a.send("earlier", room=GUEST_ROOM)
    world.pass_time(1)
    guest = world.add("guest", role=Role.GUEST, rooms=[GUEST_ROOM])
    for machine in a, guest:
        machine.send("ours", room="main")
        machine.send("shared", room=GUEST_ROOM)
    assert a.exchange.backlog(guest.device) == guest.exchange.backlog(a.device) == 1
    world.visit(a, guest)
    assert a.texts() == guest.texts() == ["shared"]
    assert a.agent.set_aside() == guest.agent.set_aside() == {}
    for machine, other in (a, guest), (guest, a):
        known = machine.store.column("SELECT room FROM members WHERE device = ?", other.device)
        assert known == [GUEST_ROOM]


def test_a_wider_scope_starts_a_higher_epoch_and_brings_what_was_left_out(world, pair):
    a, b = pair
    c = world.add("c")
    a.send("private", room=None, to=b)
    a.send("public")
    sent = watch(world, a, c)
    world.link(a, c)
    world.run()
    signer = Signer(world.root.mesh, world.root)
    world.tell(signer.token(c.keys.public, "c", Role.ADMIN, world.now), [a, c])
    world.run()
    starts = [p.epoch for p in (header(e).parcel for e in parcels(sent, c)) if p.after.position == 0]
    assert starts[-1] > starts[0]
    assert c.texts() == ["public", "private"]


def test_a_gap_is_not_applied_and_is_sent_again(world, pair, small_parcels):
    a, b = pair
    for text in "one", "two", "three":
        a.send(text)
    one, _, three = parcels(world.intercept(a, b))
    b.receive(a, carrying(one, three))
    world.wait(limits.RESEND_AFTER - 1)
    assert b.texts() == ["one"]
    world.wait(limits.RESEND_AFTER)
    assert b.texts() == ["one", "two", "three"]


def test_an_overlap_is_applied_and_a_repeat_is_not(world, pair):
    a, b = pair
    a.send("one")
    short = world.intercept(a, b)
    a.send("two")
    world.pass_time(limits.RESEND_AFTER)
    long = world.intercept(a, b)
    b.receive(a, *short, *long, *long, *short)
    assert [entry.text for entry in b.read()] == ["one", "two"]


def test_resends_to_a_silent_peer_slow_down_to_a_limit(world, pair):
    a, b = pair
    a.send("hello")
    times = []
    for _ in range(48):
        if parcels(world.intercept(a, b)):
            times.append(world.now)
        world.pass_time(15)
    assert [time - times[0] for time in times] == [0, 15, 45, 105, 225, 465, 705]


def test_a_parcel_and_its_cursor_are_stored_together_or_not_at_all(world, pair):
    a, b = pair
    entry = a.send("hello")
    b.disk_full = True
    world.run()
    assert (b.texts(), a.progress(entry, b), a.state_of(b).refusal) == ([], "unsent", "its disk is full")
    b.disk_full = False
    world.wait(limits.RESEND_AFTER)
    assert (b.texts(), a.progress(entry, b), a.state_of(b).refusal) == (["hello"], "confirmed", "")


def test_an_order_and_its_withdrawal_are_seen_together(world, pair, small_parcels):
    a, b = pair
    sent = a.send("stop", to=b, type="REQUEST")
    a.agent.core.asks.erasing.hold_back = lambda filed: (
        None
    )  # As when the order left before it was withdrawn.
    a.agent.withdraw(sent)
    order, withdrawal = parcels(world.intercept(a, b))
    b.receive(a, carrying(order))
    assert b.texts() == ["stop"] and not b.agent.wakeup()
    b.receive(a, carrying(withdrawal))
    world.pass_time(node_limits.BEHIND_HOLD)
    assert not b.agent.wakeup() and [entry.state for entry in b.read()] == ["withdrawn"]


def test_a_wake_up_waits_only_a_bounded_time_for_the_rest(world, pair, small_parcels):
    a, b = pair
    question = a.send("ready?", to=b, type="QUESTION")
    a.send("more")
    b.receive(a, carrying(parcels(world.intercept(a, b))[0]))
    assert not b.agent.wakeup()
    world.pass_time(node_limits.BEHIND_HOLD)
    assert b.agent.wakeup() == [question]


def test_events_for_others_do_not_hold_a_wake_up(world, pair):
    a, b = pair
    question = a.send("ready?", to=b, type="QUESTION")
    a.send("private", room=None, to=world.admin)
    world.run()
    assert b.agent.wakeup() == [question]


def test_a_stretch_with_nothing_for_a_peer_is_searched_once(world, pair, monkeypatch):
    a, b = pair
    a.send("for all")
    for _ in range(3):
        last = a.send("private", room=None, to=world.admin)
    world.run()
    a.tick()
    a.crash()
    starts, read = [], a.agent.lanes.read
    monkeypatch.setattr(a.agent.lanes, "read", lambda *asked: starts.append(asked[2]) or read(*asked))
    world.link(a, b)
    world.wait(1)
    assert starts == []
    a.send("for all again")
    world.run()
    assert starts == [a.agent.position(last)]


def test_a_file_goes_only_to_its_addressee(world, pair):
    a, b = pair
    c = world.add("c")
    entry = a.send("see this", to=b, file=b"data")
    for other in c, world.admin:
        world.visit(a, other)
    assert [machine.agent.file(entry) for machine in (b, c, world.admin)] == [b"data", b"", b""]


def test_a_question_overtakes_a_file_which_resumes_where_it_stopped(world, pair):
    a, b = pair
    data = random.Random(0).randbytes(8 << 20)
    sent = watch(world, a, b)
    entry = a.send("see this", to=b, file=data)
    for _ in range(4):
        world.step()
    question = a.send("ready?", to=b, type="QUESTION")
    world.step()
    assert question in b.agent.wakeup() and 0 < len(b.agent.file(entry)) < len(data) / 2
    a.crash()
    b.crash()
    world.link(a, b)
    world.run()
    assert b.agent.file(entry) == data
    assert sum(frame.ByteSize() for frame in sent) < 1.2 * len(data)
    assert max(frame.ByteSize() for frame in sent) < 1 << 20


def test_no_more_than_a_window_is_sent_without_a_receipt(world, pair):
    a, b = pair
    a.send("see this", to=b, file=bytes(4 << 20))
    assert sum(frame.ByteSize() for frame in world.intercept(a, b)) < 2 * limits.MIN_WINDOW


@pytest.mark.parametrize("way", ["revoked", "left", "expired"])
def test_the_writer_is_told_once_of_mail_for_a_machine_that_is_gone(world, way):
    a, b = world.add("a"), world.add("b", lasts=100)
    had = a.send("in time", to=b)
    world.visit(a, b)
    missed = a.send("too late", to=b)
    if way == "revoked":
        world.revoke(world.admin, b)
    elif way == "left":
        world.link(b, world.admin)
        world.leave(b)
    else:
        world.pass_time(100)
    world.visit(a, world.admin)
    a.crash()
    (recipient,) = a.agent.status(missed).recipients
    assert (recipient.seat, recipient.state) == ("work@b#agent", "undeliverable") and way in recipient.note
    assert [(entry.kind, entry.re) for entry in a.read()] == [("notice", missed)]
    assert a.progress(had, b) == "confirmed"


def test_prune_is_told_what_a_peer_has_not_confirmed(world, pair):
    a, b = pair
    replication = a.agent.replication
    a.send("confirmed")
    world.visit(a, world.admin)
    assert replication.confirmed_through() == a.agent.core.ctx.tables.journal.head()
    world.cut(a, b)
    owed = a.send("owed", to=b)
    world.visit(a, world.admin)
    assert replication.confirmed_through() == a.agent.position(owed) - 1
    with a.store.transaction():
        replication.give_up(a.agent.position(owed))
    assert [(r.state, "pruned" in r.note) for r in a.agent.status(owed).recipients] == [
        ("undeliverable", True)
    ]
    world.revoke(world.admin, b)
    world.visit(a, world.admin)
    assert replication.confirmed_through() == a.agent.core.ctx.tables.journal.head()


def test_a_remote_seat_is_known_before_it_has_written(pair):
    a, b = pair
    assert a.agent.core.directory.resolve("work@b#agent") == [(b.device, SEAT)]
