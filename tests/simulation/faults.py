"""The steps of a history in which something goes wrong. Each says whether it happened."""

from tieline_proto.lanes_pb2 import Traffic
from tieline_relay.records import Role

ROLES = [Role.MEMBER] * 4 + [Role.ADMIN, Role.GUEST, Role.RELAY, Role.RELAY]
FAULTS = {
    "lose": 6,
    "duplicate": 3,
    "reorder": 5,
    "cut": 5,
    "crash": 1,
    "crash_midway": 2,
    "restore": 2,
    "wipe": 1,
    "fill_disk": 1,
    "skew": 1,
    "join": 1,
    "revoke": 0.4,
    "leave": 0.2,
    "clone": 0.3,
}


class Faults:
    """A part of `History`."""

    def lose(self):
        found = self._queue()
        return found and isinstance(found[2][0], Traffic) and found[2].popleft()

    def duplicate(self):
        if found := self._queue():
            found[2].append(self.chance.choice(found[2]))
        return found

    def reorder(self):
        """Holds a frame back, or lets one that was held follow whatever was sent since."""
        if self.late and self.chance.random() < 0.6:
            queue, frame = self.late.pop()
            queue.append(frame)
            return True
        if (found := self._queue()) and isinstance(found[2][0], Traffic):
            self.late.append((found[2], found[2].popleft()))
        return False

    def cut(self):
        if not self.world.wires:
            return False
        self.world.cut(*self.chance.choice(self.world.wires).ends)
        return True

    def crash(self):
        self._machine().crash()
        return True

    def crash_midway(self):
        """The power fails between two of the commits that a frame causes."""
        if found := self._queue():
            wire, machine, _ = found
            machine.commits_left = self.chance.randrange(3)
            self.world.deliver(wire, machine)
            machine.crash()
        return found

    def restore(self, state="lost"):
        if not self.backups:
            return False
        machine = self.chance.choice(list(self.backups))
        self.oracle.check_machine(machine)
        machine.restore(self.chance.choice(self.backups[machine]), state)
        self.oracle.restored.add(machine.device)
        return True

    def wipe(self):
        self._machine().wipe_spool()
        return True

    def fill_disk(self):
        full = [machine for machine in self.world.machines if machine.disk_full]
        machine = full[0] if full else self._machine()
        machine.disk_full = not full
        machine.tick()
        return machine.disk_full

    def skew(self):
        machine = self._machine()
        machine.skew = self.chance.choice([-86_400, -300, -1, 1, 300, 86_400])
        machine.tick()
        return True

    def join(self):
        if len(self.world.machines) >= 8:
            return False
        self._admit(self.chance.choice(ROLES), self.founder)
        return True

    def revoke(self):
        target = self._machine()
        if target.device == self.founder.device or not self.founder.view().current(target.device):
            return False
        self.world.revoke(self.founder, target)
        self.outgoing.add(target.device)
        return True

    def leave(self):
        machine = self._machine()
        if machine.device == self.founder.device or machine.device in self.outgoing:
            return False
        self.world.leave(machine)
        self.outgoing.add(machine.device)
        return True

    def clone(self):
        machine = self._node()
        if self.twins or len(self.world.machines) >= 8:
            return False
        self.twins.append(self.world.clone(machine))
        self.oracle.cloned.add(machine.device)
        return True
