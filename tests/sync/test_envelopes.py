"""A parcel or card counts only as its sender made it, for its recipient, in its mesh."""

import hashlib
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulation.world import World
from tests.sync.frames import cards, carrying, header, opened, outdate_cards, parcels, sealer
from tieline_proto.lanes_pb2 import Contents, Cursor, Envelope, Mark, SealedContents, Traffic
from tieline_relay.errors import PeerFault
from tieline_relay.keys import labelled
from tieline_relay.sync import limits
from tieline_relay.sync.envelope import read_header


@pytest.fixture
def parcel(world, pair):
    a, b = pair
    a.send("a secret", to=b)
    return parcels(world.intercept(a, b))[0]


@pytest.fixture
def card(world, pair):
    outdate_cards(pair[0])
    return cards(world.intercept(*pair), pair[1])[0]


def test_only_the_recipient_can_open_a_parcel(world, pair, parcel):
    a, b = pair
    assert b"a secret" in opened(parcel, a, b).items[0].event
    assert not any(word in parcel.SerializeToString() for word in (b"a secret", b"main", b"work#"))
    with pytest.raises(PeerFault):
        opened(parcel, a, world.admin)


@pytest.mark.parametrize("part", ["header", "signature", "sealed"])
def test_a_changed_parcel_is_dropped_and_stops_nothing(pair, parcel, part):
    a, b = pair
    changed = Envelope.FromString(parcel.SerializeToString())
    data = getattr(parcel, part)
    setattr(changed, part, data[:-1] + bytes([data[-1] ^ 1]))
    b.receive(a, Traffic(parcels=[changed]))
    assert b.texts() == []
    b.receive(a, Traffic(parcels=[changed, parcel]))
    assert b.texts() == ["a secret"]


def test_other_sealed_bytes_under_a_signed_header_are_dropped(pair, parcel):
    a, b = pair
    contents = opened(parcel, a, b)
    contents.items[0].event = contents.items[0].event.replace(b"secret", b"tercse")
    parcel.sealed = sealer(a).seal(b.keys.public, header(parcel), contents).sealed
    b.receive(a, carrying(parcel))
    assert b.texts() == []


def test_no_device_can_sign_anothers_sealed_bytes_as_its_own(world, pair, parcel):
    _, b = pair
    c = world.add("c")
    world.link(b, c)
    claimed = header(parcel)
    claimed.sender = c.device
    parcel.header = claimed.SerializeToString()
    parcel.signature = c.keys.sign("envelope", c.roster.mesh, parcel.header)
    b.receive(c, carrying(parcel))
    assert b.texts() == []


def resealed(parcel, sender, sealed, protocol=2):
    """With other sealed bytes, properly signed."""
    told = header(parcel)
    told.protocol, told.digest = protocol, hashlib.sha256(sealed).digest()
    signed = told.SerializeToString()
    return Envelope(header=signed, signature=sender.keys.sign("envelope", told.mesh, signed), sealed=sealed)


def test_envelopes_share_a_key_until_their_sender_restarts_and_never_a_nonce(world, pair, parcel):
    a, b = pair
    a.send("another", to=b)
    (second,) = parcels(world.intercept(a, b))
    a.crash()
    world.link(a, b)
    third = parcels(world.intercept(a, b))[0]
    parts = [SealedContents.FromString(each.sealed) for each in (parcel, second, third)]
    assert parts[0].key == parts[1].key != parts[2].key and len({each.nonce for each in parts}) == 3
    b.receive(a, carrying(third, parcel, second))
    assert b.texts() == ["a secret", "another"]


@pytest.mark.parametrize("part", ["key", "nonce", "encrypted"])
@pytest.mark.parametrize("value", [b"", bytes(12)])
def test_contents_that_do_not_fit_their_key_are_dropped_and_stop_nothing(pair, parcel, part, value):
    a, b = pair
    parts = SealedContents.FromString(parcel.sealed)
    setattr(parts, part, value)
    b.receive(a, carrying(resealed(parcel, a, parts.SerializeToString())))
    assert b.texts() == []
    b.receive(a, carrying(parcel))
    assert b.texts() == ["a secret"]


def test_a_parcel_that_an_earlier_release_left_at_a_carrier_still_opens(pair, parcel):
    a, b = pair
    context = labelled("envelope", a.roster.mesh, f"{a.device}\0{b.device}".encode())
    sealed = b.keys.public.seal(context, opened(parcel, a, b).SerializeToString())
    b.receive(a, carrying(resealed(parcel, a, sealed, protocol=1)))
    assert b.texts() == ["a secret"]


@pytest.mark.parametrize("items", [0, 1])
def test_a_parcel_that_does_not_end_where_it_says_is_dropped(pair, parcel, items):
    a, b = pair
    longer = header(parcel)
    longer.parcel.upto.position += 1
    b.receive(
        a, carrying(sealer(a).seal(b.keys.public, longer, Contents(items=opened(parcel, a, b).items[:items])))
    )
    assert b.texts() == []
    b.receive(a, carrying(parcel))
    assert b.texts() == ["a secret"]


def test_contents_that_cannot_be_read_are_dropped(pair, parcel):
    a, b = pair
    garbage = SimpleNamespace(SerializeToString=lambda: b"\xff")
    b.receive(a, carrying(sealer(a).seal(b.keys.public, header(parcel), garbage), parcel))
    assert b.texts() == ["a secret"]


def refuses(envelope, change):
    changed = header(envelope)
    mesh = changed.mesh
    assert read_header(envelope, mesh) == changed
    change(changed)
    with pytest.raises(PeerFault):
        read_header(Envelope(header=changed.SerializeToString()), mesh)


@pytest.mark.parametrize(
    "change",
    [
        lambda h: setattr(h, "protocol", h.protocol + 1),
        lambda h: setattr(h, "mesh", "another"),
        lambda h: h.ClearField("parcel"),
        lambda h: setattr(h.parcel, "lane", 2),
        lambda h: setattr(h.parcel, "epoch", 0),
        lambda h: setattr(h.parcel, "epoch", limits.MAX_NUMBER),
        lambda h: h.parcel.after.CopyFrom(h.parcel.upto),
        lambda h: setattr(h.parcel.upto, "position", limits.MAX_NUMBER),
        lambda h: setattr(h.parcel.after, "tag", bytes(limits.TAG_BYTES + 1)),
    ],
)
def test_a_parcel_out_of_bounds_is_refused(parcel, change):
    refuses(parcel, change)


@pytest.mark.parametrize(
    "change",
    [
        lambda h: setattr(h.card, "version", 0),
        lambda h: setattr(h.card, "version", limits.MAX_NUMBER),
        lambda h: setattr(h.card, "boot", bytes(limits.TAG_BYTES + 1)),
        lambda h: h.card.cursors.pop(),
        lambda h: h.card.cursors.reverse(),
        lambda h: setattr(h.card.cursors[1], "lane", 2),
        lambda h: h.card.cursors.extend(Cursor(lane=n) for n in range(2, limits.MAX_CURSORS + 1)),
        lambda h: setattr(h.card.cursors[1], "epoch", limits.MAX_NUMBER),
        lambda h: h.card.cursors[1].trail.extend([Mark()] * (limits.TRAIL_MARKS + 1)),
        lambda h: h.card.cursors[1].trail.add(position=limits.MAX_NUMBER),
    ],
)
def test_a_card_out_of_bounds_is_refused(card, change):
    refuses(card, change)


def test_a_header_at_its_bounds_is_read(parcel, card):
    first, widest = header(parcel), header(card)
    first.parcel.epoch = widest.card.version = 1
    widest.card.cursors.extend(Cursor(lane=n) for n in range(2, limits.MAX_CURSORS))
    for each in first, widest:
        assert read_header(Envelope(header=each.SerializeToString()), each.mesh) == each


@pytest.mark.parametrize(
    ("part", "size"), [("sealed", limits.ENVELOPE_BYTES), ("signature", 1), ("header", 4_096)]
)
def test_an_envelope_that_could_overfill_a_carriers_frame_is_refused(parcel, part, size):
    mesh = header(parcel).mesh
    setattr(parcel, part, getattr(parcel, part) + (b"\x08\x01" * size)[:size])
    with pytest.raises(PeerFault, match="too large"):
        read_header(parcel, mesh)


def test_a_card_with_a_lane_of_a_later_version_is_still_a_receipt(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    world.visit(a, relay)
    world.link(b, relay)
    b.receive(relay, *world.intercept(relay, b))
    card = cards(world.intercept(b, relay), a)[-1]
    later = header(card)
    later.card.cursors.add(lane=2, epoch=1)
    relay.receive(b, carrying(sealer(b).seal(a.keys.public, later, opened(card, b, a))))
    world.cut(b, relay)
    world.visit(a, relay)
    assert a.progress(entry, b) == "confirmed"


def test_a_carrier_keeps_only_a_small_card_for_a_machine_that_is_gone(world, apart):
    a, b, relay = apart
    world.pass_time(1)
    world.link(a, relay)
    world.link(b, relay)
    world.run()
    outdate_cards(a)
    card = cards(world.intercept(a, relay), b)[-1]
    world.leave(b)
    card.sealed += bytes(limits.RECEIPT_BYTES)
    relay.receive(a, carrying(card))
    assert relay.spool.cards_for(a.roster.mesh, b.device) == {}


def numbers_of(message):
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE and not field.message_type.GetOptions().map_entry:
            for part in value if field.is_repeated else [value]:
                yield from numbers_of(part)
        elif field.type == field.TYPE_UINT64:
            yield message, field.name


@settings(max_examples=40)
@given(st.integers(0, 99), st.sampled_from([0, 1, 2**62 - 1, 2**62, 2**63, 2**64 - 1]), st.booleans())
def test_no_number_in_a_signed_envelope_disturbs_mail_from_others(which, number, is_card):
    world = World()
    a, b, c = world.add("a", "b", "c")
    for machine in a, b:
        machine.send("first")
    world.link(a, b)
    world.step()
    a.send("second")
    envelope = (cards if is_card else parcels)(world.intercept(a, b), b)[0]
    changed, contents = header(envelope), opened(envelope, a, b)
    places = [*numbers_of(changed), *numbers_of(contents)]
    setattr(*places[which % len(places)], number)
    b.receive(a, carrying(sealer(a).seal(b.keys.public, changed, contents)))
    world.link(b, c)
    c.send("third")
    b.send("fourth")
    world.wait(limits.HEARTBEAT)
    assert "third" in b.texts() and "fourth" in c.texts()
