"""A fake clock and network around real machines. A history takes a few lines:

world = World()
a, b = world.add("a", "b")
world.link(a, b)
a.send("hello")
world.run()
"""

from collections import deque
from itertools import count

from tests.simulation.agent import SETTINGS
from tests.simulation.machine import Machine, keys_of
from tieline_proto.lanes_pb2 import Traffic
from tieline_relay.keys import RootKey
from tieline_relay.records import Role, Signer

EPOCH = 1_800_000_000.0
MOST_ROUNDS = 2_000


class Wire:
    """A link. Each end's queue holds the frames and roster records on their way to it."""

    def __init__(self, a, b):
        self.ends = a, b
        self.queues = {a: deque(), b: deque()}

    def other(self, machine):
        return self.ends[self.ends[0] is machine]


class World:
    def __init__(self, settings=SETTINGS):
        self.settings = settings
        self.now = EPOCH
        self.root = RootKey(bytes(32))
        self.machines = []
        self.wires = []
        self.stirred = set()  # machines that may have something to send
        self.watchers = []  # each is called with the sender, the receiver and every frame
        self.frames = 0
        self._ids = count(1)

    def new_id(self):
        return f"{next(self._ids):016x}"

    def add(self, *hosts, role=Role.MEMBER, by=None, rooms=(), lasts=None, **options):
        """Admits machines. The very first is an admin. With `by`, only that admin hears of it."""
        added = []
        for host in hosts:
            admin = by or next(iter(self.machines), None)
            if admin is None:
                token = Signer(self.root.mesh, self.root).token(
                    keys_of(host).public, host, Role.ADMIN, self.now
                )
                added.append(Machine(self, host, Role.ADMIN, [token], **options))
            else:
                now = admin.now()
                token = admin.roster.signer(admin.keys, now).token(
                    keys_of(host).public, host, role, now, rooms=rooms, expires_at=lasts and now + lasts
                )
                self.tell(token, [admin] if by else self.machines)
                added.append(Machine(self, host, role, admin.roster.records.values(), **options))
            self.machines.append(added[-1])
        return added if len(added) > 1 else added[0]

    def tell(self, record, machines):
        for machine in machines:
            machine.learn([record])
            machine.tick()

    def revoke(self, admin, target):
        token = admin.view().members[target.device].token.id
        self.tell(admin.roster.signer(admin.keys, admin.now()).revocation([token]), [admin])

    def leave(self, machine):
        """Only the peers that it is linked with hear of it."""
        linked = [wire.other(machine) for wire in machine.wires.values()]
        self.tell(machine.roster.signer(machine.keys, machine.now()).retirement(), [*linked, machine])

    def clone(self, machine):
        twin = Machine(self, machine.host, machine.role, machine.roster.records.values())
        twin.restore(machine.backup())
        self.machines.append(twin)
        return twin

    def link(self, a, b):
        """As a handshake does: merges rosters, then judges membership. Says whether the link stands."""
        for one, other in (a, b), (b, a):
            if one.device in other.wires:
                self.cut(other, other.wires[one.device].other(other))
            if not one.hides_records:
                other.learn(one.roster.records.values())
        if not all(one.view().current(other.device) for one in (a, b) for other in (a, b)):
            a.tick()
            b.tick()
            return False
        wire = a.wires[b.device] = b.wires[a.device] = Wire(a, b)
        self.wires.append(wire)
        a.exchange.link_up(b.device, a.now())
        b.exchange.link_up(a.device, b.now())
        self.stirred |= {a, b}
        return True

    def cut(self, a, b):
        wire = a.wires.pop(b.device)
        del b.wires[a.device]
        self.wires.remove(wire)
        a.exchange.link_down(b.device, a.now())
        b.exchange.link_down(a.device, b.now())
        self.stirred |= {a, b}

    def visit(self, a, b):
        """Links two machines until nothing moves, and parts them."""
        assert self.link(a, b)
        self.run()
        if b.device in a.wires:
            self.cut(a, b)

    def emit(self, machine):
        """Puts all that the machine has to send on its wires."""
        self.stirred.discard(machine)
        for device, wire in list(machine.wires.items()):
            while traffic := machine.exchange.next_traffic(device, machine.now()):
                receiver = wire.other(machine)
                self.frames += 1
                for watcher in self.watchers:
                    watcher(machine, receiver, traffic)
                wire.queues[receiver].append(traffic)

    def intercept(self, sender, receiver):
        """Takes off the wire all the frames that one machine has for another."""
        self.emit(sender)
        queue = sender.wires[receiver.device].queues[receiver]
        frames = [item for item in queue if isinstance(item, Traffic)]
        queue.clear()
        return frames

    def deliver(self, wire, receiver):
        item = wire.queues[receiver].popleft()
        if isinstance(item, Traffic):
            receiver.receive(wire.other(receiver), item)
        else:
            receiver.learn(item)
            receiver.tick()

    def step(self):
        """Every machine sends, and then everything sent arrives. Says whether anything did."""
        for machine in self.machines:
            if machine in self.stirred:
                self.emit(machine)
        moved = False
        for wire in list(self.wires):
            for receiver, queue in wire.queues.items():
                while queue and wire in self.wires:
                    self.deliver(wire, receiver)
                    moved = True
        return moved

    def run(self):
        """Until nothing moves. No time passes."""
        for _ in range(MOST_ROUNDS):
            if not self.step():
                return
        raise AssertionError("the mesh never falls quiet")

    def pass_time(self, seconds):
        self.now += seconds
        for machine in self.machines:
            machine.tick()

    def wait(self, seconds):
        self.pass_time(seconds)
        self.run()
