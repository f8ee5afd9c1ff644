"""Holds what a node says and deletes against what really happened."""

from contextlib import contextmanager


class Claims:
    def __init__(self, oracle, outgoing):
        self.oracle, self.world, self.outgoing = oracle, oracle.world, outgoing
        self.unreported = set()  # (device, entry) that was read there before a `prune --force`

    def check_all(self):
        self._look_around()
        for machine in self._nodes():
            self._check_status(machine)

    def check(self, author):
        self._look_around()
        self._check_status(author)

    def check_settled(self, present):
        """Once everything has arrived, `status` knows it. A restore may have lost a mark on its way."""
        nodes = {machine.device: machine for machine in present if machine.agent}
        unsure = self.oracle.cloned | self.oracle.restored
        for author in nodes.values():
            for entry, other, state in self._said(author):
                if other.device not in nodes or {author.device, other.device} & unsure:
                    continue
                if entry.id in author.deeds.given_up or not self.oracle.may_see(other, entry):
                    continue
                is_told = other.device in entry.read and (other.device, entry.id) not in self.unreported
                stale = ["parked", "unsent", "carried"] + ["delivered", "woken"] * is_told
                assert state not in stale, (
                    f"{author} still claims that {entry.text[:20]} is {state} for {other}"
                )

    def check_all_is_out(self, author):
        """The node says that nothing is unsent."""
        held = self._look_around()[author]
        for entry, other in self._owed_to_members(author, held):
            out = other.device in entry.reached | entry.carried_to
            assert out, f"{author} claims to have sent {entry.text[:20]} to {other}"

    @contextmanager
    def pruning(self, machine, *, force):
        """A prune takes no open ask, no unread mail and, unless forced, nothing that a member still lacks."""
        agent, before = machine.agent, self._look_around()[machine]
        needed = agent.unread() | agent.entries("e.state = 'open'").keys()
        owed = self._owed_to_members(machine, before)
        yield
        gone = before.keys() - agent.entries().keys()
        assert not gone & needed, f"{machine} prunes {sorted(gone & needed)}, which is open or unread"
        for entry, other in owed:
            lacking = entry.id in gone and other.device not in entry.reached
            assert force or not lacking, f"{machine} prunes {entry.text[:20]}, which never reaches {other}"
        machine.deeds.pruned |= gone
        if force:
            machine.deeds.given_up |= machine.deeds.sent & before.keys()
            self.unreported |= {(machine.device, name) for name in machine.deeds.shown}

    def _check_status(self, author):
        for entry, other, state in self._said(author):
            device = other.device
            true = {
                "parked": entry.id in author.agent.parked(),
                "unsent": True,  # It says that no more is known.
                "carried": device in entry.carried_to | entry.reached,
                "delivered": device in entry.reached,
                "woken": device in entry.woken,
                "read": device in entry.read,
                "answered": device in entry.answered,
                "withdrawn": entry.withdrawn,
                "undeliverable": device in self.outgoing or entry.id in author.deeds.given_up,
            }
            assert true[state], f"{author} claims that {entry.text[:20]} is {state} for {other}"

    def _said(self, author):
        """Each recipient's state, for each entry of this machine's."""
        hosts = {machine.host: machine for machine in self.world.machines}
        for name in [*author.agent.entries("e.author = ''"), *sorted(author.agent.parked())]:
            for recipient in author.agent.status(name).recipients:
                if other := hosts.get(recipient.seat.partition("@")[2].partition("#")[0]):
                    assert recipient.explanation, f"{author} claims {recipient} with no reason"
                    yield self.oracle.accepted[name], other, recipient.state

    def _owed_to_members(self, author, held):
        view = author.view()
        members = [
            other for other in self._nodes() if view.current(other.device) and view.current(author.device)
        ]
        return [(entry, other) for other in members for entry in self.oracle.owed(author, other, held)]

    def _look_around(self):
        """Notes what has reached each machine by now."""
        return {machine: self.oracle.check_machine(machine) for machine in self._nodes()}

    def _nodes(self):
        return [machine for machine in self.world.machines if machine.agent]
