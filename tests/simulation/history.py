"""One seeded history: a spell of work and faults, then calm, in which everything must arrive."""

import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

from tests.simulation.agent import GUEST_ROOM, SETTINGS
from tests.simulation.ciphers import stand_ins
from tests.simulation.claims import Claims
from tests.simulation.faults import FAULTS, ROLES, Faults
from tests.simulation.mail import MAIL, Mail
from tests.simulation.oracle import Oracle
from tests.simulation.world import World
from tieline import limits as node_limits
from tieline_relay.records import Role
from tieline_relay.sync import limits, outbound

REAL_CIPHERS_EVERY = 20
CALM_ROUNDS = 8
WORK = {"send": 20, "read": 3, "emit": 5, "deliver": 25, "flow": 6, "link": 9, "wait": 4, "back_up": 3}


def simulate(seed, *, lanes_only=False):
    """Raises AssertionError if a promise is broken. Returns a count of what happened.

    With `lanes_only`, seats only send facts and read them, and nothing is pruned.
    """
    chance = random.Random(seed)
    with (
        stand_ins() if seed % REAL_CIPHERS_EVERY else nullcontext(),
        patch.object(outbound, "PARCEL_BYTES", chance.choice([1, 400, limits.PARCEL_BYTES])),
        patch.object(node_limits, "CHUNK", 600),
        patch.object(limits, "MIN_WINDOW", chance.choice([1, 2_000, limits.MIN_WINDOW])),
    ):
        if lanes_only:
            return History(chance).play()
        settings = replace(
            SETTINGS, send_budget=chance.choice([1, 1, 3, SETTINGS.send_budget]), send_refill=2
        )
        return History(chance, settings).play(MAIL)


class History(Mail, Faults):
    def __init__(self, chance, settings=SETTINGS):
        self.chance = chance
        self.world = World(settings)
        self.oracle = Oracle(self.world)
        self.outgoing = set()  # devices that are revoked, have left, or whose tokens run out
        self.claims = Claims(self.oracle, self.outgoing)
        self.backups = {}
        self.twins = []
        self.late = []
        self.tally = Counter()
        self.founder = self.world.add("m0", quota=self._quota())
        self._admit(Role.MEMBER, None)
        for _ in range(chance.choice([0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 6])):
            self._admit(chance.choice(ROLES), None)
        for _ in self.world.machines:
            self.link()

    def play(self, more=None):
        """Each history has only some kinds of fault, so that rare mixes come up often."""
        optional = FAULTS | (more or {})
        weights = WORK | {name: weight for name, weight in optional.items() if self.chance.random() < 0.7}
        for name in self.chance.choices(
            list(weights), list(weights.values()), k=self.chance.randint(30, 120)
        ):
            if getattr(self, name)():
                self.tally[name] += 1
        self.oracle.check_claims()
        self.claims.check_all()
        self.calm()
        self.oracle.check_rosters(self.chance)
        return self.tally + Counter(frames=self.world.frames)

    def calm(self):
        """Faults stop. One machine may stay away, and the rest link directly or only through a hub."""
        world, chance = self.world, self.chance
        records = [record for machine in world.machines for record in machine.roster.records.values()]
        present = [m for m in world.machines if m not in self.twins and m.device not in self.outgoing]
        if len(present) > 2 and chance.random() < 0.5:
            present.remove(chance.choice(present))
        hubs = [machine for machine in present if machine.role is not Role.GUEST]
        pairs = list(combinations(present, 2))
        if hubs and chance.random() < 0.7:
            hub = chance.choice(hubs)
            pairs = [(hub, machine) for machine in present if machine is not hub]
        for wire in list(world.wires):
            if wire.ends not in pairs and wire.ends[::-1] not in pairs:
                world.cut(*wire.ends)
        for machine in world.machines:
            machine.disk_full = False
            machine.learn(records if machine in present else [])
        present = [machine for machine in present if machine.view().current(machine.device)]
        for a, b in pairs:
            if b.device not in a.wires and a in present and b in present:
                assert world.link(a, b)
        world.wait(0)
        self.release_all_parked(present)
        for _ in range(CALM_ROUNDS):
            if not (fault := self.oracle.undelivered(present) or self.oracle.unsettled()):
                break
            self.tally["slow"] += 1
            world.wait(limits.MAX_RESEND_AFTER)
        assert not fault, fault
        self.save_all_files(present)
        self.claims.check_all()
        self.claims.check_settled(present)
        for machine in filter(lambda machine: machine.agent, present):
            self.oracle.read(machine)
            self.oracle.check_machine(machine)
        if len(present) < len(world.machines):
            world.pass_time(limits.IN_CONTACT)
            self.oracle.check_reasons(present)

    # Work

    def send(self):
        author = self._node()
        room = self.chance.choice(["main", "main", GUEST_ROOM, None])
        addressee = None if room else self._node()
        if addressee and (addressee.device == author.device or Role.GUEST in (addressee.role, author.role)):
            return False
        text = f"entry {len(self.oracle.accepted)} " + "x" * self.chance.choice([1, 1, 900])
        file = self.chance.randbytes(1_000) if addressee and self.chance.random() < 0.4 else b""
        if entry := author.send(text, room=room, to=addressee, file=file):
            self.oracle.accept(entry, text, author, room, addressee, file)
            self.tally["attach"] += bool(file)
            if self.chance.random() < 0.7:
                self.world.emit(author)
        return entry

    def read(self):
        return self.oracle.read(self._node())

    def emit(self):
        self.world.emit(self._machine())

    def deliver(self):
        if found := self._queue():
            self.world.deliver(*found[:2])

    def flow(self):
        self.world.step()
        self.world.step()

    def link(self):
        a, b = self.chance.sample(self.world.machines, 2)
        return a.device != b.device and self.world.link(a, b)

    def wait(self):
        self.world.pass_time(self.chance.choice([0.01, 0.01, 5, 5, 20, 130]))
        self.sweep()

    def back_up(self):
        machine = self._node()
        self.backups.setdefault(machine, []).append(machine.backup())

    def _admit(self, role, by):
        rooms = [GUEST_ROOM] if role is Role.GUEST else []
        lasts = 150 if by and role is not Role.ADMIN and self.chance.random() < 0.3 else None
        host = f"m{len(self.world.machines)}"
        machine = self.world.add(host, role=role, by=by, rooms=rooms, lasts=lasts, quota=self._quota())
        if lasts:
            self.outgoing.add(machine.device)

    def _quota(self):
        return self.chance.choice([limits.PAIR_QUOTA, 4_000, 0])

    def _machine(self):
        return self.chance.choice(self.world.machines)

    def _node(self):
        return self.chance.choice([machine for machine in self.world.machines if machine.agent])

    def _queue(self):
        for machine in self.world.machines:
            if machine in self.world.stirred and self.chance.random() < 0.5:
                self.world.emit(machine)
        waiting = [(w, end, queue) for w in self.world.wires for end, queue in w.queues.items() if queue]
        return self.chance.choice(waiting) if waiting else None
