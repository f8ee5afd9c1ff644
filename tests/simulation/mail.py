"""The steps of a history that take entries through their life, and machines through their upkeep."""

from tests.simulation.agent import GUEST_ROOM
from tieline.errors import Unavailable
from tieline_relay.records import Role
from tieline_relay.sync import limits

MAIL = {
    "order": 10,
    "share_file": 3,
    "answer": 3,
    "withdraw": 4,
    "save": 3,
    "hook": 3,
    "hook_dies": 2,
    "status": 3,
    "prune": 4,
    "prune_by_force": 0.7,
    "restore_over_sound": 1.5,
    "restore_over_damaged": 1.5,
    "leave_when_sent": 0.4,
}
_ROUNDS = 8


class Mail:
    """A part of `History`. Each step says whether it happened."""

    def order(self):
        """An ask draws on the budget, and so may be parked."""
        author, addressee = self._node(), self._node()
        room = (
            GUEST_ROOM if Role.GUEST in (author.role, addressee.role) else self.chance.choice(["main", None])
        )
        file = self.chance.randbytes(1_000) if self.chance.random() < 0.3 else b""
        if addressee.device == author.device:
            addressee, room = None, room or "main"
        return self._write(author, room, addressee, file, type="REQUEST", queue_if_limited=True)

    def share_file(self):
        """With whoever reads the room, now or later."""
        return self._write(
            self._node(), self.chance.choice(["main", GUEST_ROOM]), None, self.chance.randbytes(1_000)
        )

    def answer(self):
        self.oracle.read(machine := self._node())
        asks = [
            self.oracle.accepted[name]
            for name in machine.agent.entries("e.state = 'open' AND e.author != ''")
        ]
        if not (asks := [ask for ask in asks if ask.id in machine.deeds.shown]):
            return False
        ask = self.chance.choice(asks)
        if entry := self._write(machine, ask.room, ask.author, b"", type="ANSWER", re=ask.id):
            ask.answered.add(machine.device)
        return entry

    def withdraw(self):
        machine = self._node()
        own = [*machine.agent.entries("e.author = '' AND e.state = 'open'"), *sorted(machine.agent.parked())]
        if not own or machine.disk_full:
            return False
        parked = machine.agent.parked()
        machine.withdraw(entry := self.chance.choice(own), erase=self.chance.random() < 0.25)
        self.oracle.accepted[entry].withdrawn = True
        self._note_released(machine, parked)
        return True

    def save(self):
        machine = self._node()
        held = (self.oracle.accepted[name] for name in machine.agent.entries("e.author != ''"))
        if lacking := [entry for entry in held if not self.oracle.has_file(machine, entry)]:
            machine.agent.want(self.chance.choice(lacking).id)
        return bool(lacking)

    def hook(self, dies=False):
        machine = self._node()
        self.world.stirred.add(machine)
        for name in machine.agent.hook(dies=dies):
            if name in self.oracle.accepted:
                self.oracle.accepted[name].woken.add(machine.device)
        return True

    def hook_dies(self):
        return self.hook(dies=True)

    def status(self):
        self.claims.check(self._node())
        return True

    def prune(self, force=False):
        """Half the time a backup follows, as people do it."""
        machine = self._node()
        self.world.pass_time(0.01)
        with self.claims.pruning(machine, force=force):
            try:
                machine.agent.prune(self.chance.choice([0, 0, 10]), force)
            except Unavailable:
                return False
        self.world.stirred.add(machine)
        if self.chance.random() < 0.5:
            self.backups.setdefault(machine, []).append(machine.backup())
        return True

    def prune_by_force(self):
        return self.prune(force=True)

    def restore_over_sound(self):
        return self.restore("sound")

    def restore_over_damaged(self):
        return self.restore("damaged")

    def leave_when_sent(self):
        """As plain `tieline leave`, which is refused while anything is unsent."""
        machine = self._node()
        if machine.device == self.founder.device or machine.device in self.outgoing:
            return False
        self.world.run()
        if machine.agent.parked() or machine.agent.replication.unsent():
            return False
        self.claims.check_all_is_out(machine)
        self.world.leave(machine)
        self.outgoing.add(machine.device)
        return True

    def sweep(self):
        for machine in self.world.machines:
            if machine.agent and (parked := machine.agent.parked()):
                machine.agent.sweep()
                self._note_released(machine, parked)

    def release_all_parked(self, present):
        """Whatever the clocks did, each minute refills a budget."""
        nodes = [machine for machine in present if machine.agent]
        for _ in range(2 + sum(len(machine.agent.parked()) for machine in nodes)):
            if not any(machine.agent.parked() for machine in nodes):
                return
            self.world.wait(60)
            self.sweep()
            self.world.run()
        raise AssertionError("a parked entry never goes out")

    def save_all_files(self, present):
        """Whoever can read an entry gets its file, at the latest when it tries to save it."""
        nodes = [machine for machine in present if machine.agent]
        held = {machine: machine.agent.entries() for machine in nodes}
        readers = [
            (reader, entry)
            for author in nodes
            for reader in nodes
            for entry in self.oracle.owed(author, reader, held[author])
            if entry.id in held[reader] and entry.id not in reader.deeds.pruned
        ]
        for attempt in range(_ROUNDS):
            if not (readers := [pair for pair in readers if not self.oracle.has_file(*pair)]):
                return
            self.tally["late_reader"] += not attempt
            for reader, entry in readers:
                reader.agent.want(entry.id)
            self.world.wait(limits.MAX_RESEND_AFTER if attempt else 0)
        reader, entry = readers[0]
        raise AssertionError(f"the file of {entry.text[:20]} never reaches the late reader {reader}")

    def _write(self, author, room, addressee, file, **fields):
        text = f"entry {len(self.oracle.accepted)} for you"
        if entry := author.send(text, room=room, to=addressee, file=file, **fields):
            self.oracle.accept(entry, text, author, room, addressee, file)
            self.tally["parked"] += entry in author.agent.parked()
            if self.chance.random() < 0.5:
                self.world.emit(author)
        return entry

    def _note_released(self, machine, parked):
        """A parked entry counts as written when it goes out."""
        self.world.stirred.add(machine)
        for name in parked - machine.agent.parked():
            entry = self.oracle.accepted[name]
            entry.at, entry.known = machine.now(), entry.known | set(machine.view().members)
