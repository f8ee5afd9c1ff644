"""Looking into frames, and making those that a correct node never would."""

from tieline.services.journal import Audience
from tieline_proto.events_pb2 import Event
from tieline_proto.lanes_pb2 import Header, Traffic
from tieline_relay.sync.envelope import Sealer


def header(envelope):
    return Header.FromString(envelope.header)


def parcels(frames, to=None):
    return [e for frame in frames for e in frame.parcels if not to or header(e).recipient == to.device]


def cards(frames, to=None):
    return [e for frame in frames for e in frame.cards if not to or header(e).recipient == to.device]


def outdate_cards(machine):
    for peer in machine.exchange._station.peers.values():
        peer.card = None


def carrying(*envelopes):
    return Traffic(
        cards=[envelope for envelope in envelopes if header(envelope).HasField("card")],
        parcels=[envelope for envelope in envelopes if header(envelope).HasField("parcel")],
    )


def sealer(machine):
    return Sealer(machine.keys, machine.roster.mesh)


def opened(envelope, sender, recipient):
    return sealer(recipient).open(sender.keys.public, header(envelope), envelope)


def watch(world, sender, receiver=None):
    """A list that gathers the frames that the machine sends from now on."""
    frames = []
    world.watchers.append(lambda a, b, frame: a is sender and receiver in (None, b) and frames.append(frame))
    return frames


def events(frames, sender, recipient):
    own = (parcel for parcel in parcels(frames, recipient) if header(parcel).sender == sender.device)
    contents = (opened(parcel, sender, recipient) for parcel in own)
    return [Event.FromString(item.event) for each in contents for item in each.items]


def emit(machine, event, room="main"):
    """Puts an event into the machine's lanes without any of its own checks."""
    with machine.store.transaction():
        machine.agent.core.journal.append(event, Audience(room))
    return event.id


def rewrite(machine, event_id, body):
    machine.store.run("UPDATE journal SET body = ? WHERE id = ?", body, event_id)
