"""Seeded histories in which a guest and a member misbehave among three honest machines.

python -m tests.simulation.mischief HISTORIES [FIRST_SEED]
"""

import logging
import random
import sys
from collections import Counter
from itertools import combinations

from tests.simulation import rights
from tests.simulation.agent import GUEST_ROOM
from tests.simulation.misdeeds import MISDEEDS, Rogue
from tests.simulation.rights import PRIVATE, Sent
from tests.simulation.world import World
from tieline_proto import node_pb2 as api
from tieline_relay.records import Role
from tieline_relay.sync import limits

WORK = {"send": 8, "misbehave": 16, "flow": 8, "link": 4, "cut": 3, "wait": 1}


class Mischief:
    def __init__(self, seed):
        self.chance, self.world = random.Random(seed), World()
        self.honest = self.world.add("desk", "box", "lab")
        self.guest = self.world.add("visitor", role=Role.GUEST, rooms=[GUEST_ROOM])
        self.sent, self.tally = {}, Counter()
        machines = self.guest, self.world.add("odd")
        self.rogues = [Rogue(machine, self.honest, self.sent, self.chance) for machine in machines]
        for machine in self.honest:
            core, seat = machine.agent.core, machine.agent.seat
            with machine.store.transaction():
                core.rooms.change(seat, api.RoomsRequest(action="create", room=PRIVATE.decode()))
                core.ctx.tables.seats._set(seat, focus=PRIVATE.decode())
        for _ in range(5):
            self.link()
        while not self.sent:
            self.send()

    def play(self):
        """Raises AssertionError if a rogue gains anything. Returns a count of the misdeeds."""
        for name in self.chance.choices(list(WORK), list(WORK.values()), k=self.chance.randint(30, 70)):
            getattr(self, name)()
        self._check_claims()
        # The rogues' events reach everybody, and then the honest are left to themselves.
        self._join(combinations(self.world.machines, 2))
        self._join(combinations(self.honest, 2))
        for machine in self.honest:
            rights.check_roster(machine)
            rights.check_mail(machine, self.rogues, self.sent)
            rights.check_guest(machine, self.guest)
            rights.check_doorbell(machine)
            self._check_delivery(machine)
        for rogue in self.rogues:
            rights.check_reading(rogue, self.sent)
        return self.tally

    def send(self):
        chance, author = self.chance, self.chance.choice(self.honest)
        room = chance.choice(["main", GUEST_ROOM, GUEST_ROOM, None, None])
        to = chance.choice([m for m in self.world.machines if m is not author])
        if room and chance.random() < 0.4:
            to = None
        text, file = f"secret {len(self.sent)}.", chance.randbytes(64) if chance.random() < 0.4 else b""
        if entry := author.send(text, room=room, to=to, type=chance.choice(["QUESTION", "FACT"]), file=file):
            self.sent[entry] = Sent(entry, text, author, room, to, file)

    def misbehave(self):
        rogue, name = self.chance.choice(self.rogues), self.chance.choice(MISDEEDS)
        getattr(rogue, name)()
        self.tally[f"{rogue.machine.role} {name}"] += 1

    def flow(self):
        self.world.step()

    def link(self):
        self.world.link(*self.chance.sample(self.world.machines, 2))

    def cut(self):
        if self.world.wires:
            self.world.cut(*self.chance.choice(self.world.wires).ends)

    def wait(self):
        self.world.pass_time(self.chance.choice([0.01, 20]))

    def _join(self, pairs):
        for wire in list(self.world.wires):
            self.world.cut(*wire.ends)
        for pair in pairs:
            self.world.link(*pair)
        self.world.wait(limits.RESEND_AFTER)

    def _check_claims(self):
        for entry in self.sent.values():
            for other in self.honest:
                if other is not entry.author and entry.may_read(other):
                    is_confirmed = entry.author.progress(entry.id, other) == "confirmed"
                    assert entry.id in other.agent.entries() or not is_confirmed, "a receipt is forged"

    def _check_delivery(self, machine):
        held = machine.agent.entries()
        for entry in self.sent.values():
            assert (entry.id in held) == entry.may_read(machine), f"{entry.text} is kept from {machine}"
            if entry.file and entry.addressee is machine:
                assert machine.agent.file(entry.id) == entry.file, f"a file is kept from {machine}"


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    histories, first = map(int, [*sys.argv[1:], 0][:2])
    failures = 0
    for seed in range(first, first + histories):
        try:
            Mischief(seed).play()
        except AssertionError as error:
            failures += 1
            print(f"seed {seed} fails: {error}", flush=True)
    print(f"{histories - failures} of {histories} histories pass")
    sys.exit(bool(failures))
