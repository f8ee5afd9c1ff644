"""Cards: receipts, presence, and how old the word of a peer is."""

import pytest

from tests.simulation.agent import SEAT
from tests.sync.frames import cards, carrying, header, opened, outdate_cards, parcels, sealer, watch
from tieline.services.mesh.replication import caps
from tieline.services.mesh.replication.replica import Replication
from tieline.services.seats.sessions import Session
from tieline_proto.events_pb2 import Presence
from tieline_relay.records import Role
from tieline_relay.sync import limits
from tieline_relay.sync.journal import NotStored


def focus(machine, text):
    with machine.store.transaction():
        machine.agent.core.ctx.tables.seats.set_focus(machine.agent.seat, text, [], machine.now())
        machine.agent.core.ctx.card_is_stale()


def focus_of(machine, other):
    return machine.agent.core.ctx.tables.remote_seats.get((other.device, SEAT)).focus


def test_a_card_goes_on_change_and_not_otherwise(world, pair):
    a, b = pair
    world.wait(limits.HEARTBEAT)
    sent = watch(world, a)
    world.wait(119)
    focus(a, "")
    world.run()
    assert not sent
    world.wait(1)
    assert not cards(sent) and [len(frame.beats) for frame in sent] == [1]
    focus(a, "the parser")
    world.run()
    assert focus_of(b, a) == "the parser"


def test_presence_is_left_out_once_the_peer_has_it(world, pair):
    a, b = pair
    sent = watch(world, a)
    outdate_cards(a)
    world.wait(0)
    contents = opened(cards(sent, b)[0], a, b)
    assert not contents.note.HasField("presence") and not contents.records and not contents.note.record_ids


def test_a_peer_that_lost_the_presence_is_sent_it_again(world, pair):
    a, b = pair
    early = b.backup()
    focus(a, "the parser")
    world.wait(limits.HEARTBEAT)
    world.wait(limits.HEARTBEAT)
    b.restore(early)
    world.visit(a, b)
    assert focus_of(b, a) == "the parser"


def test_only_the_highest_card_counts(world, pair):
    a, b = pair
    focus(a, "old")
    old = world.intercept(a, b)
    focus(a, "new")
    b.receive(a, *world.intercept(a, b), *old)
    assert focus_of(b, a) == "new"


def test_an_old_card_does_not_take_back_a_receipt(world, pair):
    a, b = pair
    focus(b, "old")
    old = world.intercept(b, a)
    entry = a.send("hello")
    world.run()
    a.receive(b, *old)
    assert a.progress(entry, b) == "confirmed" and not parcels(world.intercept(a, b))


def outdated(world, writer, reader):
    """The header and contents of a card that its reader has seen."""
    outdate_cards(writer)
    frames = world.intercept(writer, reader)
    reader.receive(writer, *frames)
    world.run()
    card = cards(frames, reader)[-1]
    return header(card), opened(card, writer, reader)


def test_an_outdated_card_is_answered_only_if_another_boot_wrote_it(world, pair):
    a, b = pair
    before = outdated(world, b, a)
    b.crash()
    world.link(a, b)
    after = outdated(world, b, a)
    for card, answered in (after, False), (before, True):
        a.receive(b, carrying(sealer(b).seal(a.keys.public, *card)))
        assert bool(cards(world.intercept(a, b), b)) == answered


@pytest.mark.parametrize("newer_by", [0, 1])
def test_any_card_shows_an_epoch_that_was_forgotten(world, pair, newer_by):
    a, b = pair
    old, contents = outdated(world, b, a)
    old.card.version += newer_by
    forgotten = old.card.cursors[limits.MAIL].epoch = 1 << 50
    a.receive(b, carrying(sealer(b).seal(a.keys.public, old, contents)))
    a.send("hello")
    (parcel,) = parcels(world.intercept(a, b), b)
    assert header(parcel).parcel.epoch > forgotten


def test_a_cursor_that_stands_still_starts_no_epoch(world, pair):
    a, b = pair
    sent = watch(world, a)
    for text in "one", "two":
        a.send(text)
        world.run()
        world.wait(limits.HEARTBEAT)
    first, second = (header(parcel).parcel.epoch for parcel in parcels(sent, b))
    assert first == second


def test_when_a_peer_was_heard_is_saved_though_it_sent_no_card(world, pair):
    a, b = pair
    world.wait(10)
    a.receive(b, carrying())
    a.tick()
    a.crash()
    assert a.state_of(b).heard_at == world.now


def test_versions_rise_after_a_restore_with_the_clock_set_back(world, pair):
    a, b = pair
    early = a.backup()
    world.wait(3600)
    a.skew = -86_400
    a.restore(early)
    focus(a, "restored")
    world.visit(a, b)
    assert focus_of(b, a) == "restored"


def test_a_version_that_only_a_carrier_remembers_is_outrun(world, apart):
    a, b, relay = apart
    world.pass_time(3600)
    world.visit(a, relay)
    a.skew = -86_400
    a.crash()
    focus(a, "restarted")
    world.visit(a, relay)
    world.visit(b, relay)
    assert focus_of(b, a) == "restarted"


def test_a_card_that_lay_with_a_carrier_is_as_old_as_that(world, apart):
    a, b, relay = apart
    world.pass_time(1000)
    world.visit(a, relay)
    left_at = world.now
    world.pass_time(5000)
    world.link(b, relay)
    world.run()
    state = b.state_of(a)
    assert (state.heard_at, state.path, state.linked, state.in_contact) == (left_at, True, False, False)


def test_a_carriers_word_can_lower_contact_and_never_raise_it(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(b, relay)
    world.wait(1000)
    assert b.state_of(a).in_contact
    world.cut(a, relay)
    world.run()
    assert not b.state_of(a).in_contact and b.state_of(a).heard_at == world.now
    handed = watch(world, relay, b)
    world.link(a, relay)
    world.wait(limits.HEARTBEAT)
    card = cards(handed)[-1]
    heard_at = world.now
    world.pass_time(limits.IN_CONTACT - 1)
    assert b.state_of(a).in_contact
    world.pass_time(1)
    b.receive(relay, carrying(card))
    assert not b.state_of(a).in_contact and b.state_of(a).heard_at == heard_at


def test_a_carrier_cannot_pass_an_old_card_off_as_fresh(world, apart):
    a, b, relay = apart
    world.pass_time(1000)
    world.visit(a, relay)
    left_at = world.now
    world.pass_time(5000)
    world.link(b, relay)
    (card,) = cards(world.intercept(relay, b))
    card.held = 0
    b.receive(relay, carrying(card))
    assert b.state_of(a).heard_at == left_at


def test_a_peer_with_a_wild_clock_is_heard_by_ours(world, apart):
    a, b, relay = apart
    a.skew = 86_400
    world.pass_time(10)
    world.visit(a, relay)
    world.pass_time(50)
    world.visit(b, relay)
    assert b.state_of(a).heard_at == world.now - 50


def test_a_clock_that_steps_back_makes_no_peer_seem_fresher(world, pair):
    a, b = pair
    world.cut(a, b)
    world.pass_time(100)
    a.skew = -300
    a.tick()
    assert a.now() - a.state_of(b).heard_at == 100


def test_when_a_peer_was_heard_and_what_it_confirmed_survive_a_restart(world, pair):
    a, b = pair
    entry = a.send("hello")
    world.run()
    heard_at = world.now
    world.cut(a, b)
    world.pass_time(500)
    a.crash()
    assert (a.state_of(b).heard_at, a.progress(entry, b)) == (heard_at, "confirmed")
    sent = watch(world, a)
    world.visit(a, b)
    assert not parcels(sent)


def test_a_malformed_presence_costs_nothing_else(world, pair):
    a, b = pair
    focus(a, "new")
    a.send("hello")
    frames = world.intercept(a, b)
    (card,) = cards(frames, b)
    contents = opened(card, a, b)
    contents.note.presence = b"\xff"
    b.receive(a, carrying(sealer(a).seal(b.keys.public, header(card), contents), *parcels(frames)))
    assert (b.texts(), focus_of(b, a)) == (["hello"], "")


def test_a_presence_too_large_for_a_frame_loses_files_and_then_seats(world, pair, monkeypatch):
    a, b = pair
    with a.store.transaction():
        for n in range(20):
            a.agent.core.attendance.take(Session("", "/", project="work", seat=f"s{n}"))
        a.store.run("UPDATE seats SET files = ?", "x" * 300)
    member = a.view().members[b.device]
    for most, whole in (2_000, True), (300, False):
        monkeypatch.setattr(caps, "PRESENCE_BYTES", most)
        presence = a.agent.lanes.presence(member)
        seats = Presence.FromString(presence).seats
        assert len(presence) <= most and seats and (len(seats) == 21) == whole


def test_a_link_is_idle_only_once_all_has_moved_both_ways(world, pair):
    a, b = pair
    assert a.exchange.idle(b.device)
    entry = b.send("see this", to=a, file=bytes(range(256)) * 8192)
    a.send("hello")
    a.exchange.settle(b.device)
    for _ in range(50):
        if a.exchange.idle(b.device):
            break
        world.step()
    assert a.exchange.idle(b.device) and len(a.agent.file(entry)) == 2 << 20 and b.texts() == ["hello"]
    world.cut(a, b)
    assert not a.exchange.idle(b.device)


def test_only_receipts_marks_and_presence_may_linger(world, pair):
    a, b = pair
    calls = []
    b.agent.replication.close()
    Replication(
        b.agent.core.mailroom,
        b.agent.lanes,
        b.exchange,
        lambda: calls.append("now"),
        lambda: calls.append("soon"),
    )

    def lingers(sender, receiver):
        return [
            receiver.exchange.receive(sender.device, f, world.now) for f in world.intercept(sender, receiver)
        ]

    a.send("ready?", to=b, type="QUESTION")
    assert lingers(a, b) == [True]
    b.read()
    focus(b, "the parser")
    assert calls == ["soon"] * 3 and lingers(b, a) == [True]
    b.send("yes")
    assert calls[3:] == ["now"]
    world.run()
    a.exchange.settle(b.device)
    assert lingers(a, b) == lingers(b, a) == [False]
    world.wait(1)
    assert a.exchange.idle(b.device)
    a.send("see this", to=b, file=bytes(2 << 20))
    assert lingers(a, b) == lingers(b, a) == [False]


def test_what_a_node_carries_does_not_linger(world):
    a, b, c = world.add("a", "b", "c")
    world.link(a, c)
    world.link(b, c)
    world.run()
    a.send("private", room=None, to=b)
    assert [c.exchange.receive(a.device, frame, world.now) for frame in world.intercept(a, c)] == [False]


def test_a_relay_may_gather_receipts_and_marks_but_no_entry_and_no_receipt_for_a_large_frame(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(b, relay)
    world.run()

    def gathered(sender, recipient):
        frames = world.intercept(sender, relay)
        may_wait = [relay.exchange.receive(sender.device, frame, world.now) for frame in frames]
        recipient.receive(relay, *world.intercept(relay, recipient))
        return may_wait

    a.send("ready?", to=b, type="QUESTION")
    assert (gathered(a, b), gathered(b, a), gathered(a, b)) == ([False], [True], [True])
    a.send("see this", to=b, file=bytes(2 * limits.LINGER_BYTES))
    assert (gathered(a, b), gathered(b, a)) == ([False], [False])


def test_the_parcels_of_a_frame_share_a_commit_and_one_that_is_refused_holds_up_no_other(world, monkeypatch):
    a, b, c = world.add("a", "b", "c")
    relay = world.add("relay", role=Role.RELAY)
    for machine in a, b, c, a, b:
        world.visit(machine, relay)

    def both_write(text):
        for writer in a, b:
            writer.send(f"{text} from {writer}", to=c, room=None)
            world.visit(writer, relay)
        world.link(c, relay)
        frame = carrying(*parcels(world.intercept(relay, c)))
        c.commits_left = 10
        c.receive(relay, frame)
        return 10 - c.commits_left

    assert both_write("first") == 1 and sorted(c.texts()) == ["first from a", "first from b"]
    world.cut(c, relay)
    apply = c.agent.lanes.apply

    def refuse_a(peer, *rest):
        if peer.device == a.device:
            raise NotStored("no room")
        apply(peer, *rest)

    monkeypatch.setattr(c.agent.lanes, "apply", refuse_a)
    both_write("second")
    assert sorted(c.texts()) == ["first from a", "first from b", "second from b"]
    assert c.exchange._station.peers[a.device].refusals == {limits.MAIL: "no room"}
