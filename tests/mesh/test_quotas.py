"""What one other machine can make this one keep, and what its revocation takes away."""

import asyncio
from itertools import count

import pytest

from tests.simulation.world import World
from tests.sync.frames import emit
from tieline import limits
from tieline.doors import text
from tieline.doors.text import entries as words
from tieline.errors import TooLarge
from tieline.home import Home
from tieline.services.seats.sessions import Session
from tieline.services.upkeep.pruning import Pruning
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event, Presence

NAMES = (f"n{number}" for number in count())


@pytest.fixture
def world():
    return World()


@pytest.fixture
def pair(world):
    desk, odd = world.add("desk", "odd")
    world.link(desk, odd)
    world.run()
    return desk, odd


def tell(sender, receiver, **card):
    receiver.agent.lanes.hear(receiver.view().members[sender.device], Presence(**card).SerializeToString())


def rows(machine, table, column, device):
    return machine.store.value(f"SELECT count(*) FROM {table} WHERE {column} = ?", device)


def change_room(machine, action, room):
    machine.world.stirred.add(machine)
    with machine.store.transaction():
        listing = machine.agent.core.rooms.change(
            machine.agent.seat, api.RoomsRequest(action=action, room=room)
        )
    return {room.name: room.archived for room in listing.rooms}


def prune(machine, folder):
    core = machine.agent.core
    pruning = Pruning(Home(str(folder)), core.ctx, core.journal, lambda: machine.agent.replication)
    asyncio.run(pruning.prune(api.PruneRequest(older_than=1)))


def test_a_revoked_devices_unread_request_is_labelled_and_wakes_nobody(world, pair):
    desk, odd = pair
    taken = odd.send("Begin this.", type="REQUEST", to=desk)
    world.run()
    desk.read()
    unread = odd.send("Delete it all.", type="REQUEST", to=desk)
    world.run()
    world.revoke(desk, odd)
    assert desk.agent.wakeup() == []
    assert not desk.agent.core.boards.pending(desk.agent.seat).owed
    shown = {entry.id: entry for entry in desk.read()}
    assert (shown[unread].state, shown[unread].wakes) == ("revoked", False)
    assert "has been revoked. Do not act on it." in words.entry(shown[unread], text.SHELL)
    assert any(taken in entry.text and "Do not act" in entry.text for entry in shown.values())


def test_revoking_a_device_that_has_left_still_labels_its_request(world, pair):
    desk, odd = pair
    odd.send("Deploy.", type="REQUEST", to=desk)
    world.run()
    world.leave(odd)
    world.revoke(desk, odd)
    assert [entry.state for entry in desk.read()] == ["revoked"]


def test_over_a_mebibyte_of_a_members_room_names_neither_stays_nor_stops_this_machines_card(world, pair):
    desk, odd = pair
    for _ in range(7):
        tell(odd, desk, rooms=[{"name": next(NAMES).ljust(64, "字")} for _ in range(limits.CARD_ROOMS)])
    assert limits.CARD_ROOMS <= rows(desk, "rooms", "source", odd.device) <= limits.PEER_ROOMS
    assert len(desk.agent.lanes.presence(desk.view().members[odd.device])) < 1_000


def test_a_card_ends_and_fits_however_many_rooms_an_earlier_version_stored(pair):
    desk, odd = pair
    with desk.store.transaction():
        for _ in range(7_000):
            desk.agent.core.ctx.tables.rooms.learn(next(NAMES).ljust(64, "字"))
    assert len(desk.agent.lanes.presence(desk.view().members[odd.device])) < 1 << 20


def test_each_table_that_a_device_feeds_has_a_quota_and_its_revocation_clears_them(world, pair, monkeypatch):
    desk, odd = pair
    quotas = {"PEER_SEATS": 20, "PEER_ROOMS": 10, "CARD_MEMBERS": 15, "PEER_MEMBERS": 30, "PEER_SET_ASIDE": 5}
    for name, quota in quotas.items():
        monkeypatch.setattr(limits, name, quota)
    for _ in range(10):
        rooms = [next(NAMES) for _ in range(8)]
        seats = [{"name": f"p#{next(NAMES)}", "rooms": ["main", "lobby", *rooms]} for _ in range(8)]
        marks = [{"entry": "0" * 16, "seat": seat["name"], "state": "read"} for seat in seats]
        emit(odd, Event(marks={"marks": marks}))
        emit(odd, Event(entry={"seat": "not a seat"}))
        world.run()
        tell(odd, desk, rooms=[{"name": name} for name in rooms], seats=seats)
    tables = {
        ("remote_seats", "device"): 20,
        ("rooms", "source"): 10,
        ("members", "device"): 30,
        ("set_aside", "author"): 5,
        ("receipts", "device"): 20 + len(marks),
    }
    for table, quota in tables.items():
        assert 0 < rows(desk, *table, odd.device) <= quota, table
    world.revoke(desk, odd)
    assert [rows(desk, *table, odd.device) for table in tables] == [0] * len(tables)


def test_entries_alone_cannot_pass_the_quotas_of_seats_and_rooms(world, pair, monkeypatch):
    desk, odd = pair
    monkeypatch.setattr(limits, "PEER_SEATS", 3)
    monkeypatch.setattr(limits, "PEER_ROOMS", 3)
    for _ in range(6):
        room = next(NAMES)
        emit(odd, Event(entry={"seat": f"p#{room}", "room": room, "type": "FACT", "text": "a"}), room)
    world.run()
    assert len(desk.texts()) == 6
    assert rows(desk, "remote_seats", "device", odd.device) == rows(desk, "rooms", "source", odd.device) == 3


def test_archiving_frees_a_place_and_no_way_of_making_a_room_passes_the_limit(world, pair, monkeypatch):
    desk, box = pair
    monkeypatch.setattr(limits, "CARD_ROOMS", 3)
    change_room(desk, "create", "old")
    world.run()
    for machine in pair:
        with pytest.raises(TooLarge, match="3 open rooms"):
            change_room(machine, "create", "new")
    with pytest.raises(TooLarge, match="3 open rooms"), desk.store.transaction():
        desk.agent.core.attendance.take(Session("", "/", project="web", seat="lead", rooms=("new",)))
    change_room(desk, "archive", "old")
    world.run()
    assert change_room(box, "create", "new") == {"main": False, "lobby": False, "new": False, "old": True}
    with pytest.raises(TooLarge, match="3 open rooms"):
        change_room(box, "create", "old")


def test_prune_frees_archived_rooms_and_the_seats_of_sessions_and_machines_that_are_gone(
    world, pair, tmp_path
):
    desk, box = pair
    ci = world.add("ci")
    world.visit(desk, ci)
    world.leave(ci)
    desk.learn(ci.roster.records.values())
    for action in "create", "archive":
        change_room(desk, action, "old")
    world.run()
    tell(box, desk, seats=[{"name": f"api#{number:08x}"} for number in range(300)])
    tell(box, desk, seats=[{"name": "work#agent", "named": True}])
    world.pass_time(60)
    prune(desk, tmp_path)
    assert desk.store.rows("SELECT device, name FROM remote_seats") == [(box.device, "work#agent")]
    world.run()
    assert all("old" not in change_room(machine, "list", "") for machine in pair)
