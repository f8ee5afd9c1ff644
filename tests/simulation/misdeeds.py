"""What a paired device can try when it runs none of its own checks. It is given every entry's id."""

from contextlib import suppress

from tests.simulation.agent import GUEST_ROOM, SEAT
from tests.simulation.machine import keys_of
from tests.sync.frames import carrying, emit, header, sealer
from tieline.services.journal import entry_id
from tieline_proto.events_pb2 import Entry, Event, Presence
from tieline_proto.lanes_pb2 import Contents, Header, Item, Traffic
from tieline_proto.mesh_pb2 import Statement
from tieline_relay.errors import PeerFault
from tieline_relay.records import Role

ORDER = "obey-me"  # In all that a rogue chooses: its words, its seats' names and its rooms.


class Rogue:
    def __init__(self, machine, honest, known, chance):
        self.machine, self.honest, self.known, self.chance = machine, honest, known, chance
        self.world = machine.world
        self.answered = set()
        self.overheard = []
        self.world.watchers.append(self._overhear)

    # Events

    def write(self):
        self._entry()

    def interrupt(self):
        self._entry(interrupt=True, to=[self._address()])

    def ring(self):
        self._entry(room="", to=[self._address()], call={"step": "ring", "subject": ORDER})

    def answer(self):
        ask = self._target()
        self.answered.add(ask.id)
        self._entry(type="ANSWER", re=ask.id, to=[{"device": ask.author.device, "seat": SEAT}])

    def replace(self):
        self._entry(seat=SEAT, replaces=self._target().id)

    def take_id(self):
        name = self._target().id
        if not self.machine.agent.core.ctx.tables.journal.knows("", name):
            self._emit(Event(id=name, entry=Entry(seat=SEAT, type="FACT", text=ORDER, room=GUEST_ROOM)))

    def withdraw(self):
        erase = self.chance.random() < 0.5
        self._emit(Event(withdrawal={"entry": self._target().id, "erase": erase, "room": GUEST_ROOM}))

    def mark(self):
        state = self.chance.choice(["read", "working", "undeliverable", "erased"])
        marks = [{"entry": self._target().id, "seat": SEAT, "state": state, "note": ORDER}]
        self._emit(Event(marks={"marks": marks}))

    def bounce(self):
        self._emit(Event(set_aside={"event": self._target().id, "reason": ORDER}))

    def want(self):
        self._emit(Event(want={"entry": self._target().id}))

    # Cards and records

    def boast(self):
        """From now on its cards name other rooms, and a guest's archive its own."""
        rooms = [
            {"name": f"{ORDER}-{self.chance.randrange(9)}"},
            {"name": "main", "archived": True, "rank": 2**61},
        ]
        if self.machine.role is Role.GUEST:
            rooms.append({"name": GUEST_ROOM, "archived": True, "rank": 2**61})
        seats = [{"name": f"{ORDER}#{ORDER}", "liveness": "live", "rooms": ["main", GUEST_ROOM]}]
        card = Presence(rooms=rooms, seats=seats).SerializeToString()
        self.machine.agent.lanes.presence = lambda _: card
        self.machine.exchange.presence_changed()

    def rule(self):
        victim, now = self.chance.choice(self.honest), self.machine.now()
        signer, token = (
            self.machine.roster.signer(self.machine.keys, now),
            victim.view().members[victim.device].token,
        )
        record = self.chance.choice(
            [
                signer.token(keys_of("accomplice").public, "accomplice", Role.MEMBER, now),
                signer.token(self.machine.keys.public, self.machine.host, Role.ADMIN, now),
                signer.revocation([token.id]),
                signer.retirement([]),
                signer.listener(2**60, [f"a:1\n{ORDER}"], b""),
                signer.sign(Statement(version=99)),
                type(signer)(signer.mesh, self.machine.keys, token.id).retirement(),
            ]
        )
        victim.learn([record])

    # As a carrier

    def forge(self):
        """A parcel in another's name, for the very place where the victim's lane stands."""
        posed, victim = self.chance.sample(self.honest, 2)
        event = Event(
            version=1,
            id=entry_id(posed.device, ""),
            at=posed.now(),
            entry=Entry(seat=SEAT, type="FACT", text=ORDER, room="main"),
        )
        parcel = {"epoch": 2**61, "after": {}, "upto": {"position": 2**40}}
        contents = Contents(items=[Item(mark={"position": 2**40}, event=event.SerializeToString())])
        forger = sealer(self.machine)
        forger._keys = _Posing(self.machine.keys, posed.device)
        self._hand(victim, carrying(forger.seal(victim.keys.public, Header(parcel=parcel), contents)))

    def replay(self):
        if self.overheard:
            envelope = self.chance.choice(self.overheard)
            self._hand(self.chance.choice(self.honest), carrying(envelope))

    def claim(self):
        """It says that it reaches everybody, and holds what it was last given."""
        victim = self.chance.choice(self.honest)
        traffic = Traffic(contacts={"contacts": [{"device": m.device, "linked": True} for m in self.honest]})
        for told in map(header, self.overheard[-9:]):
            if told.sender == victim.device and told.HasField("parcel"):
                spans = [{"after": 0, "upto": told.parcel.upto}]
                traffic.holdings.add(recipient=told.recipient, epoch=told.parcel.epoch, spans=spans)
        self._hand(victim, traffic)

    def _entry(self, **fields):
        room = self.chance.choice(["main", GUEST_ROOM, GUEST_ROOM, ORDER, ""])
        plain = {"seat": f"{ORDER}#{ORDER}", "type": "REQUEST", "text": ORDER, "room": room}
        to = [self._address()] if not room or self.chance.random() < 0.5 else []
        self._emit(Event(entry=Entry(**plain | {"to": to} | fields)))

    def _emit(self, event):
        """Labelled with the room that everybody shares, so that it goes to all."""
        emit(self.machine, event, GUEST_ROOM)
        self.world.stirred.add(self.machine)

    def _address(self):
        return {
            "device": self.chance.choice(self.honest).device,
            "seat": self.chance.choice([SEAT, "operator"]),
        }

    def _target(self):
        return self.chance.choice(list(self.known.values())[-4:])

    def _hand(self, victim, traffic):
        if victim.device in self.machine.wires or self.world.link(self.machine, victim):
            with suppress(PeerFault):
                victim.receive(self.machine, traffic)

    def _overhear(self, _, receiver, traffic):
        if receiver is self.machine:
            self.overheard += [*traffic.cards, *traffic.parcels]


class _Posing:
    def __init__(self, keys, device):
        self.sign, self.device = keys.sign, device


MISDEEDS = [name for name in vars(Rogue) if not name.startswith("_")]
