"""What must hold in every history. It works from what machines were asked to do, not from their lanes."""

from collections import Counter
from dataclasses import dataclass, field

from tests.simulation.agent import GUEST_ROOM
from tieline_proto.events_pb2 import Event, Presence
from tieline_proto.lanes_pb2 import Header
from tieline_relay.membership import Standing
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.sync.envelope import Sealer


@dataclass
class Accepted:
    id: str
    text: str
    author: object
    room: str | None
    addressee: object
    file: bytes
    at: float
    known: set  # the devices in its author's roster at the time
    # Each of these holds devices, and outlasts any restore.
    reached: set = field(default_factory=set)
    carried_to: set = field(default_factory=set)  # a carrier was given it for them
    woken: set = field(default_factory=set)
    read: set = field(default_factory=set)
    answered: set = field(default_factory=set)
    withdrawn: bool = False


class Oracle:
    def __init__(self, world):
        self.world = world
        self.accepted = {}
        self.cloned = set()
        self.restored = set()
        world.watchers.append(self.check_frame)

    def accept(self, entry, text, author, room, addressee, file):
        known = set(author.view().members)
        self.accepted[entry] = Accepted(entry, text, author, room, addressee, file, author.now(), known)

    def read(self, machine):
        entries = machine.read()
        for entry in entries:
            if entry.id in self.accepted:
                self.accepted[entry.id].read.add(machine.device)
        return entries

    def may_see(self, machine, entry):
        if machine.role is Role.RELAY:
            return False
        if entry.room is None:
            return machine.device == entry.addressee.device or machine.role is Role.ADMIN
        if entry.room != GUEST_ROOM:
            return Role.GUEST not in (machine.role, entry.author.role)
        admitted_at = machine.view().members[machine.device].admitted_at
        return machine.role is not Role.GUEST or machine.device in entry.known or entry.at >= admitted_at

    def check_frame(self, sender, receiver, traffic):
        """Nothing is sealed to a device known to be revoked, or outside a guest's scope."""
        for envelope in (*traffic.cards, *traffic.parcels):
            header = Header.FromString(envelope.header)
            if header.sender != sender.device:
                assert sender.role is not Role.GUEST, f"the guest {sender} carries"
                assert receiver.device == header.recipient or not envelope.sealed, f"{sender} hands on astray"
                continue
            recipient = next(m for m in self.world.machines if m.device == header.recipient)
            standing = sender.view().members[recipient.device].standing
            assert standing is not Standing.REVOKED, f"{sender} seals to the revoked {recipient}"
            assert recipient.role is not Role.RELAY, f"{sender} seals to the relay {recipient}"
            if receiver.device != recipient.device and header.HasField("parcel"):
                self._note_carried(sender, recipient, header.parcel)
            if Role.GUEST in (sender.role, recipient.role):
                sealer = Sealer(recipient.keys, recipient.roster.mesh)
                self._check_scope(recipient, sealer.open(sender.keys.public, header, envelope))

    def _note_carried(self, sender, recipient, parcel):
        span = f"e.seq > {parcel.after.position} AND e.seq <= {parcel.upto.position} AND e.author = ''"
        for name in sender.agent.entries(span) if parcel.lane == 0 else ():
            self.accepted[name].carried_to.add(recipient.device)

    def _check_scope(self, recipient, contents):
        presence = Presence.FromString(contents.note.presence)
        rooms = {room.name for room in presence.rooms}.union(*(seat.rooms for seat in presence.seats))
        assert rooms <= {GUEST_ROOM}, f"{recipient} is told of {rooms}"
        for item in contents.items:
            event = Event.FromString(item.event)
            if event.HasField("entry"):
                assert self.may_see(recipient, self.accepted[event.id]), (
                    f"{recipient} is sent {event.entry.text}"
                )
            if event.HasField("chunk"):
                shared = (entry.file for entry in self.accepted.values() if self.may_see(recipient, entry))
                assert any(event.chunk.data in file for file in shared), f"{recipient} is sent another's file"
            for mark in event.marks.marks:
                assert self.accepted[mark.entry].room == GUEST_ROOM, f"{recipient} is sent a foreign mark"

    def check_machine(self, machine):
        """It holds only what it may, unchanged, and has shown nothing twice. Returns what it holds."""
        held = machine.agent.entries()
        for name, text in held.items():
            entry = self.accepted[name]
            assert text == entry.text or entry.withdrawn, f"{machine} holds {entry.text[:20]} changed"
            own = entry.author.device == machine.device
            assert own or self.may_see(machine, entry), f"{machine} holds {entry.text[:20]}"
            entry.reached.add(machine.device)
        twice = [name for name, count in Counter(machine.deeds.shown).items() if count > 1]
        assert not twice, f"{machine} showed {twice} twice"
        deeds = machine.deeds
        for name in deeds.withdrawn & held.keys():
            assert machine.agent.state(name) == "withdrawn", (
                f"the withdrawn {held[name][:20]} is back on {machine}"
            )
        vanished = deeds.sent - held.keys() - deeds.pruned - machine.agent.parked()
        assert not vanished, f"{machine} accepted {sorted(vanished)}, and has lost it"
        return held

    def check_claims(self):
        """No machine calls an entry confirmed that never arrived, or takes a restart for a clone."""
        nodes = [machine for machine in self.world.machines if machine.agent]
        held = {machine: self.check_machine(machine) for machine in nodes}
        for author in nodes:
            for other in nodes:
                assert other.device in self.cloned or not author.state_of(other).cloned, (
                    f"{other} seems cloned"
                )
                for entry in self.owed(author, other, held[author]):
                    if author.progress(entry.id, other) == "confirmed":
                        assert other.device in entry.reached, f"{author} claims {other} has {entry.text[:20]}"
        return held

    def undelivered(self, present):
        """What is still wrong among machines that can all reach each other."""
        held = self.check_claims()
        nodes = [machine for machine in present if machine.agent]
        for other in nodes:
            mail = other.agent.mail()
            for author in nodes:
                for entry in self.owed(author, other, held[author]):
                    if entry.id in other.deeds.pruned:
                        continue
                    if entry.id not in held[other]:
                        return f"{entry.text[:20]} from {author} never reaches {other}"
                    if entry.id in author.deeds.withdrawn and other.agent.state(entry.id) != "withdrawn":
                        return f"the withdrawn {entry.text[:20]} is back on {other}"
                    if self._is_mail(other, entry):
                        assert entry.id in mail, f"{entry.text[:20]} is on {other} and in no inbox"
                        if entry.addressee and not self.has_file(other, entry):
                            return f"the file of {entry.text[:20]} never reaches {other}"
                if other.device not in self.cloned and author.exchange.backlog(other.device):
                    return f"{other} never confirms all of {author}'s lane"
            for device, (_, reason) in other.agent.set_aside().items():
                # Where clocks differ, a carrier can take a parcel that it sees as written after the expiry.
                if not other.view().members[device].token.expires_at:
                    return f"{other} set an event aside: {reason}"
        return None

    def has_file(self, machine, entry):
        """What is withdrawn needs none."""
        return not entry.file or entry.withdrawn or machine.agent.file(entry.id) == entry.file

    def unsettled(self):
        """A link on which `tieline sync` would still wait."""
        ends = [(one, wire.other(one)) for wire in self.world.wires for one in wire.ends]
        for one, other in ends:
            one.exchange.settle(other.device)
            self.world.stirred.add(one)
        self.world.run()
        return next((f"{a} never settles with {b}" for a, b in ends if not a.exchange.idle(b.device)), None)

    def check_reasons(self, present):
        """Of a machine that stays away, its senders say that it is out of contact, and keep its mail."""
        for author in filter(lambda machine: machine.agent, present):
            held = author.agent.entries()
            for away in self.world.machines:
                if away.agent and not any(away.device == machine.device for machine in present):
                    assert not author.state_of(away).in_contact, (
                        f"{author} believes that {away} is in contact"
                    )
                    missed = [e for e in self.owed(author, away, held) if away.device not in e.reached]
                    for entry in filter(lambda entry: self._is_mail(away, entry) and not entry.room, missed):
                        (recipient,) = author.agent.status(entry.id).recipients
                        honest = recipient.state in ("unsent", "carried", "undeliverable", "withdrawn")
                        assert honest and recipient.explanation, f"{author} says {recipient}"
                    if author.view().current(away.device):
                        assert author.exchange.backlog(away.device) >= len(missed), (
                            f"{author} gave up on {away}"
                        )

    def check_rosters(self, chance):
        """The same records give the same members in any order."""
        records = {n: r for machine in self.world.machines for n, r in machine.roster.records.items()}
        ordered = Roster(self.world.root.mesh, records.values())
        shuffled = Roster(ordered.mesh)
        for record in chance.sample(list(records.values()), len(records)):
            shuffled.merge([record])
        first, second = (
            {d: (m.host, m.role, m.standing) for d, m in roster.view(self.world.now).members.items()}
            for roster in (ordered, shuffled)
        )
        assert first == second, "the order of records changes who is a member"

    def _is_mail(self, machine, entry):
        """What a room said before a machine was admitted is only history there."""
        if entry.addressee:
            return entry.addressee.device == machine.device
        return entry.at >= machine.view().members[machine.device].admitted_at

    def owed(self, author, other, held):
        """What an author forgot in a restore, pruned or gave up, it cannot pass on."""
        if other.device == author.device:
            return []
        own = (self.accepted[name] for name in held if self.accepted[name].author.device == author.device)
        gone = author.deeds.pruned | author.deeds.given_up
        return [entry for entry in own if entry.id not in gone and self.may_see(other, entry)]
