"""Events that break the table of who may emit what, or that cannot be understood; and caps on bytes."""

import pytest

from tests.simulation.agent import GUEST_ROOM, SEAT
from tests.sync.frames import emit, rewrite
from tieline import version
from tieline.rules import emitting
from tieline.services.mesh.replication import caps
from tieline.services.mesh.replication.scope import Scope
from tieline.services.seats.sessions import Session
from tieline_proto.events_pb2 import Entry, Event, Mark, Marks, Note, SetAside, Withdrawal
from tieline_relay.records import Role
from tieline_relay.sync import limits


def entry(**fields):
    return Event(entry=Entry(**{"seat": SEAT, "type": "FACT", "text": "bad", "room": "main"} | fields))


def send_from_a_newer_version(a, b):
    sent = a.send("from the future", to=b)
    event = a.agent.core.ctx.tables.journal.event(a.agent.position(sent))
    event.version += 1
    rewrite(a, sent, event.SerializeToString())
    return sent


def test_only_an_entrys_author_withdraws_it(world, pair):
    a, b = pair
    question = b.send("ready?", type="QUESTION")
    emit(a, Event(withdrawal=Withdrawal(entry=question)))
    world.run()
    assert b.agent.status(question).state == "open"
    assert b.agent.set_aside() == {a.device: (1, "only an entry's author may change it")}


def test_only_a_seats_own_device_speaks_for_it(world, pair):
    a, b = pair
    c = world.add("c")
    question = b.send("ready?", to=c, type="QUESTION")
    emit(a, Event(marks=Marks(marks=[Mark(entry=question, seat=SEAT, state="read")])))
    world.run()
    assert {r.seat: r.state for r in b.agent.status(question).recipients}["work@c#agent"] == "unsent"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({}, "outside the rooms"), ({"room": GUEST_ROOM, "call": {"step": "line"}}, "may not call")],
)
def test_a_guest_is_held_to_its_rooms_on_receipt(world, monkeypatch, fields, reason):
    a, guest = world.add("a"), world.add("guest", role=Role.GUEST, rooms=[GUEST_ROOM])
    monkeypatch.setattr(
        Scope,
        "admits",
        lambda scope, kind, room: kind == "set_aside" or scope.own.role is Role.GUEST or room == GUEST_ROOM,
    )
    emit(guest, entry(**fields))
    world.visit(a, guest)
    assert a.texts() == [] and reason in a.agent.set_aside()[guest.device][1]
    assert guest.store.value("SELECT count(*) FROM journal WHERE kind = 'set_aside' AND author != ''") == 1


@pytest.mark.parametrize("body", [b"\xff", b"", Event(id="0" * 16, note=Note(kind="x")).SerializeToString()])
def test_an_event_that_cannot_be_understood_blocks_nothing(world, pair, body):
    a, b = pair
    a.send("before")
    rewrite(a, emit(a, entry()), body)
    last = a.send("after")
    world.run()
    assert b.texts() == ["before", "after"] and a.progress(last, b) == "confirmed"
    assert b.agent.set_aside()[a.device][0] == 1 and not a.agent.set_aside()


def test_an_event_that_meets_a_bug_is_undone_and_blocks_nothing(world, pair):
    a, b = pair
    b.agent.core.asks.filed = lambda filed, entry: 1 / (entry.text != "poison")
    sent = [a.send(text, to=b) for text in ("before", "poison", "after")]
    world.run()
    assert [entry.text for entry in b.read()] == ["before", "after"]
    states = [a.agent.status(each).recipients[0].state for each in sent]
    assert states == ["delivered", "undeliverable", "delivered"] and a.progress(sent[-1], b) == "confirmed"


def test_an_event_set_aside_is_reported_to_its_sender_and_retried_after_an_upgrade(world, pair, monkeypatch):
    a, b = pair
    sent = send_from_a_newer_version(a, b)
    world.run()
    (recipient,) = a.agent.status(sent).recipients
    assert recipient.state == "undeliverable" and "upgrade tieline" in recipient.note
    monkeypatch.setattr(version, "__version__", "98")
    b.crash()
    assert b.texts() == [] and b.agent.set_aside()
    monkeypatch.setattr(emitting, "EVENT_VERSION", emitting.EVENT_VERSION + 1)
    monkeypatch.setattr(version, "__version__", "99")
    b.crash()
    world.visit(a, b)
    assert b.texts() == ["from the future"] and not b.agent.set_aside()
    assert a.agent.status(sent).recipients[0].state == "delivered"


@pytest.mark.parametrize("how", ["withdrawn", "replaced"])
def test_an_order_taken_back_while_it_is_set_aside_is_never_revived(world, pair, monkeypatch, how):
    a, b = pair
    sent = send_from_a_newer_version(a, b)
    world.run()
    a.agent.withdraw(sent) if how == "withdrawn" else a.send("instead", to=b, replaces=sent)
    world.run()
    monkeypatch.setattr(emitting, "EVENT_VERSION", emitting.EVENT_VERSION + 1)
    monkeypatch.setattr(version, "__version__", "99")
    b.store.run("DELETE FROM cursors")
    b.crash()
    world.visit(a, b)
    assert b.texts() == ["instead"] * (how == "replaced") and not b.agent.set_aside()


def test_an_event_that_comes_again_is_reported_once(world, pair):
    a, b = pair
    send_from_a_newer_version(a, b)
    world.run()
    b.store.run("DELETE FROM cursors")
    b.crash()
    world.visit(a, b)
    assert b.store.value("SELECT count(*) FROM journal WHERE kind = 'set_aside' AND lane IS NOT NULL") == 1


def test_a_report_is_never_reported_on(world, pair):
    a, b = pair
    report = Event(set_aside=SetAside(event="0" * 16))
    emit(a, report)
    report.version += 1
    rewrite(a, report.id, report.SerializeToString())
    world.run()
    assert b.agent.set_aside() and b.exchange.backlog(a.device) == 0
    assert not a.store.value("SELECT count(*) FROM journal WHERE author != ''")


def test_past_its_cap_a_devices_mail_waits_with_it_and_others_flow(world, pair, monkeypatch):
    a, b = pair
    c = world.add("c")
    monkeypatch.setitem(caps.DAILY_BYTES, Role.MEMBER, 14_400)
    for _ in range(10):
        a.send("x" * 2_000)
        world.run()
    assert len(b.texts()) == 6 and "over its cap" in a.state_of(b).refusal
    b.crash()
    world.link(a, b)
    c.send("from c")
    world.visit(b, c)
    assert len(b.texts()) == 7
    world.wait(86_400 / 4)
    assert len(b.texts()) == 11 and not a.state_of(b).refusal


def test_files_over_their_cap_hold_up_no_mail(world, pair, monkeypatch):
    a, b = pair
    monkeypatch.setitem(caps.DAILY_BYTES, Role.MEMBER, 300_000)
    data = bytes(range(256)) * 8192
    sent = a.send("see this", to=b, file=data)
    world.run()
    a.send("ready?")
    world.wait(limits.RESEND_AFTER)
    assert b.texts() == ["see this", "ready?"] and "over its cap" in a.state_of(b).refusal
    assert b.store.value("SELECT sum(size) FROM chunks") < len(data) and b.agent.status(sent)


def test_cards_cannot_grow_a_peers_database_past_the_cap(world, pair, monkeypatch):
    a, b = pair
    monkeypatch.setitem(caps.DAILY_BYTES, Role.MEMBER, 10_000)
    for batch in range(10):
        with a.store.transaction():
            a.store.run("DELETE FROM seats WHERE name != ?", SEAT)
            for n in range(50):
                a.agent.core.attendance.take(Session("", "/", project="many", seat=f"s{batch}-{n}"))
        world.run()
    a.send("hello")
    world.run()
    assert 50 <= b.store.value("SELECT count(*) FROM remote_seats WHERE project = 'many'") <= 150
    assert b.texts() == ["hello"]


def test_a_guests_cap_is_lower_than_a_members():
    spent = caps.DAILY_BYTES[Role.GUEST]
    assert caps.charge(Role.MEMBER, spent, 0, 0, 1) == spent + 1
    with pytest.raises(caps.NotStored, match="256 MiB a day"):
        caps.charge(Role.GUEST, spent, 0, 0, 1)
