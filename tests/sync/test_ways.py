"""Which links a recipient's mail takes, what holds it up, and what a link asks for again."""

import hashlib
from types import SimpleNamespace

import pytest

from tests.simulation.machine import keys_of
from tieline_proto.lanes_pb2 import Card, Contents, Cursor, Envelope, Header, LaneRecord, Mark, Traffic
from tieline_relay.keys import labelled
from tieline_relay.records import Role
from tieline_relay.sync import hitches, limits, routes
from tieline_relay.sync.cursors import _thinned
from tieline_relay.sync.envelope import Sealer, read_header
from tieline_relay.sync.hitches import Hitch, Trouble
from tieline_relay.sync.link import LinkState, OpenFrame, Settling
from tieline_relay.sync.window import Window

PEER = SimpleNamespace(member=SimpleNamespace(device="b"), lanes=[LaneRecord(carried={"desk": 1})])


def view(**roles):
    members = {name: SimpleNamespace(role=role) for name, role in {"b": Role.MEMBER, **roles}.items()}
    return SimpleNamespace(current=members.get)


def test_two_carriers_are_chosen_relays_first_then_those_that_have_the_recipient_and_never_a_guest():
    roles = {"a_guest": Role.GUEST, "away": Role.MEMBER, "linked": Role.MEMBER, "relay": Role.RELAY}
    links = {name: LinkState(name, contacts={"b": name in ("a_guest", "linked")}) for name in roles}
    assert [link.peer for link in routes.choose("b", links, view(**roles))] == ["relay", "linked"]


def carrier(name, *, failed=False, flying=False, full=False):
    link = LinkState(name)
    flow = link.flows["b", limits.FILES]
    flow.failed, flow.full = failed, full
    if flying:
        flow.window.sent(1, 1, 0)
    return link


@pytest.mark.parametrize(
    ("state", "trouble"),
    [
        ({"failed": True, "flying": True}, Trouble.DISK),
        ({"failed": True}, None),
        ({"flying": True}, None),
        ({"full": True}, Trouble.QUOTA),
    ],
)
def test_a_carrier_is_blamed_only_for_mail_that_it_holds_up(state, trouble):
    assert hitches.at_carrier(carrier("relay", **state), ["b"]) == (trouble and Hitch("relay", trouble))


def test_one_carrier_that_works_is_enough():
    full = carrier("first", full=True)
    assert hitches.on_the_way(PEER, [full, carrier("second")]) is None
    assert hitches.on_the_way(PEER, [full, carrier("second", full=True)]) == Hitch("first", Trouble.QUOTA)


def test_a_member_that_does_not_link_is_blamed_only_if_it_has_carried_for_the_peer():
    members = view(box=Role.MEMBER, desk=Role.MEMBER)
    unlinkable = dict.fromkeys(("box", "desk"), Trouble.OLDER)
    assert hitches.at_the_door(PEER, unlinkable, members) == Hitch("desk", Trouble.OLDER)


@pytest.mark.parametrize("lack", ["unheld", "unread"])
def test_a_missing_card_is_asked_for_once(lack):
    link = LinkState("relay", **{lack: {"c", "b"}})
    for asked in Traffic(**{lack: ["b", "c"]}), Traffic():
        link.add_lacks(frame := OpenFrame())
        assert frame.traffic == asked and not frame.hurried


def test_a_link_that_nobody_waits_on_is_not_probed():
    Settling(wanted=False).close(frame := OpenFrame())
    assert frame.traffic == Traffic()


def test_a_window_grows_by_what_is_confirmed():
    window = Window((100, 1_000))
    window.sent(1, 30, 0)
    window.confirm(1, 0)
    assert window.size == 130


@pytest.mark.parametrize(
    ("positions", "dropped"),
    [
        (range(1, 17), None),
        (range(1, 18), 1),
        ([*range(10, 160, 10), 151, 152], 10),
        ([*(1_000 - 2**n for n in range(9, -1, -1)), *range(2_000, 2_007)], 998),
        ([*range(1_000, 15_000, 1_000), 15_000, 15_001, 15_002], 1_000),
    ],
)
def test_a_full_trail_loses_the_mark_that_leaves_the_smallest_gap_for_its_age(positions, dropped):
    kept = [mark.position for mark in _thinned([Mark(position=position) for position in positions])]
    assert kept == [position for position in positions if position != dropped]


def test_an_envelope_of_the_first_release_opens_even_with_a_full_trail():
    a, b = keys_of("a"), keys_of("b")
    context = labelled("envelope", "mesh", f"{a.device}\0{b.device}".encode())
    contents = Contents(note={"at": 5})
    cursors = [Cursor(trail=[{"position": n + 1} for n in range(limits.TRAIL_MARKS)]), Cursor(lane=1)]
    card = Card(version=1, cursors=cursors)
    header = Header(protocol=1, mesh="mesh", sender=a.device, recipient=b.device, card=card)
    sealed = b.public.seal(context, contents.SerializeToString())
    header.digest = hashlib.sha256(sealed).digest()
    signed = header.SerializeToString()
    envelope = Envelope(header=signed, signature=a.sign("envelope", "mesh", signed), sealed=sealed)
    assert Sealer(b, "mesh").open(a.public, read_header(envelope, "mesh"), envelope) == contents
