"""A member's traffic: envelopes that it has properly sealed and signed, with anything in them."""

from contextlib import contextmanager
from functools import partial

from tests.fuzz.choices import resolved
from tests.fuzz.watch import no_logged_fault
from tests.simulation.ciphers import stand_ins
from tests.simulation.machine import keys_of
from tests.simulation.world import EPOCH, World
from tests.sync.frames import sealer
from tieline.services.journal import entry_id
from tieline_proto.events_pb2 import Entry, Event, Presence
from tieline_proto.lanes_pb2 import Contents, Header, Traffic
from tieline_relay.records import Role
from tieline_relay.sync.envelope import Sealer

ROUND = 400
_EVENT = Event(
    version=1,
    id=entry_id(keys_of("odd").device, ""),
    at=EPOCH,
    entry=Entry(seat="a#b", type="FACT", text="a", room="main"),
)
_LIKELY = {
    **dict.fromkeys(("cards", "parcels", "records", "proof", "record_ids", "read_by"), (None,)),
    **dict.fromkeys(("device", "recipient"), ("$a", "$c", "$odd", "$relay")),
    **dict.fromkeys(("epoch", "version", "seen_version"), (1, 2**52, 2**53, 2**61, 2**62 - 1)),
    **dict.fromkeys(("tag", "boot", "seen_boot", "seen_presence", "presence_digest"), (b"", b"12345678")),
    **dict.fromkeys(("unheld", "unread"), (None, ["$a", "$c"], ["$odd", "$relay", ""])),
    "Beat.device": (*(bytes.fromhex(keys_of(host).device) for host in ("a", "c", "odd")), b""),
    "Beat.at": (int(EPOCH), 0, 2**64 - 1),
    "lane": (0, 0, 1),
    "position": (1, 2, 3, 9, 0, 2**61),
    "Parcel.after": ({},),
    "Card.cursors": (None,),
    "event": (_EVENT.SerializeToString(), b"\xff"),
    "at": (EPOCH, 0.0),
    "presence": (None, Presence(seats=[{"name": "a#b"}]).SerializeToString(), b"\xff"),
    "refusals": (None, {0: "\x1b[2J"}, {7: "no"}),
}


def draw(choices):
    def envelope():
        kinds = Header.DESCRIPTOR.fields_by_name
        if choices.one_in(2):
            header = {"parcel": choices.message(kinds["parcel"].message_type, _LIKELY)}
        else:
            header = {"card": choices.message(kinds["card"].message_type, _LIKELY)}
            cursor = kinds["card"].message_type.fields_by_name["cursors"].message_type
            header["card"].setdefault(
                "cursors", [choices.message(cursor, _LIKELY) | {"lane": n} for n in (0, 1)]
            )
        contents = choices.message(Contents.DESCRIPTOR, _LIKELY)
        misfiled = choices.one_in(8)
        field = "parcels" if ("parcel" in header) != misfiled else "cards"
        return field, choices.pick(("a",) * 9 + ("c",)), header, contents, choices.pick((0, 2**32 - 1))

    def frame():
        receiver = choices.pick(("a", "a", "a", "relay"))
        return (
            receiver,
            choices.message(Traffic.DESCRIPTOR, _LIKELY),
            [envelope(), *choices.some(envelope, 1)],
        )

    return [frame()]


@contextmanager
def stage():
    with no_logged_fault(), stand_ins():
        world = World()
        a, odd, c = world.add("a", "odd", "c")
        relay = world.add("relay", role=Role.RELAY)
        for pair in (a, odd), (a, relay), (c, relay), (odd, relay):
            world.link(*pair)
        first = a.send("before")
        world.run()
        yield partial(_play, world, odd)
        world.step()
        a.agent.status(first)
        a.state_of(odd)
        a.exchange.backlog(odd.device)
        for machine in a, relay:
            world.cut(machine, odd)
        # Nothing that one member says may keep two others apart.
        a.send("there")
        c.send("back")
        world.wait(1)
        assert "there" in c.texts() and "back" in a.texts()


def _play(world, odd, frames):
    """Says whether a recipient opened one of the envelopes."""
    machines = {machine.host: machine for machine in world.machines}
    known = {f"${host}": machine.device for host, machine in machines.items()}
    made, opened, real_open = set(), set(), Sealer.open

    def spy(self, sender, header, envelope):
        contents = real_open(self, sender, header, envelope)
        opened.add(envelope.header)
        return contents

    Sealer.open = spy
    try:
        for receiver, fields, envelopes in resolved(frames, known):
            traffic = Traffic(**fields)
            for field, recipient, header, contents, held in envelopes:
                sealed = sealer(odd).seal(
                    machines[recipient].keys.public, Header(**header), Contents(**contents)
                )
                sealed.held = held
                getattr(traffic, field).append(sealed)
                made.add(sealed.header)
            machines[receiver].receive(odd, traffic)
            # The node that `odd` runs takes no part, so the others' answers to it are dropped.
            world.emit(machines[receiver])
            for wire in world.wires:
                for end, queue in wire.queues.items():
                    while queue and end is not odd:
                        world.deliver(wire, end)
                    queue.clear()
    finally:
        Sealer.open = real_open
    return bool(made & opened)
