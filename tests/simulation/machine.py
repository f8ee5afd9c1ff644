"""One simulated machine: the real store, services, roster, spool and protocol, with no socket or clock."""

import copy
import hashlib
import math
from dataclasses import dataclass, field
from functools import cache
from unittest.mock import patch

import apsw

from tests.simulation.agent import Agent
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.services.upkeep import restoring
from tieline.store.database import MEMORY, Store
from tieline_relay.keys import DeviceKeys
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync.exchange import Exchange
from tieline_relay.sync.limits import PAIR_QUOTA


@cache
def keys_of(host):
    return DeviceKeys(hashlib.shake_256(host.encode()).digest(DeviceKeys.SECRET_BYTES))


@cache
def _empty_database():
    return Store(MEMORY).connection.serialize("main")


def _store_of(database):
    """Migrating each store anew would take a fifth of a history's time."""
    with patch(
        "tieline.store.database.migrate", lambda connection, _: connection.deserialize("main", database)
    ):
        return Store(MEMORY)


@dataclass
class Deeds:
    """The entries that the node must answer for. Only the loss of its state excuses it."""

    shown: list = field(default_factory=list)  # its seat's inbox has returned them
    sent: set = field(default_factory=set)
    withdrawn: set = field(default_factory=set)
    pruned: set = field(default_factory=set)
    given_up: set = field(default_factory=set)  # by `prune --force`


@dataclass(frozen=True)
class Backup:
    database: bytes
    records: tuple
    deeds: Deeds


class Machine:
    def __init__(self, world, host, role, records, quota=PAIR_QUOTA):
        self.world, self.host, self.role, self.quota = world, host, role, quota
        self.keys = keys_of(host)
        self.device = self.keys.device
        self.skew = 0.0
        self.disk_full = False
        self.commits_left = math.inf  # before the power fails
        self.hides_records = False
        self.roster = Roster(world.root.mesh, records)
        self.deeds = Deeds()
        self.wires = {}
        self.store = self.agent = None
        if role is not Role.RELAY:
            self._use(_store_of(_empty_database()))
        self._new_spool()
        self._boot()

    def __repr__(self):
        return self.host

    def now(self):
        return self.world.now + self.skew

    def context(self, store):
        return Context(store, self.world.settings, now=self.now, new_id=self.world.new_id)

    def view(self):
        return self.roster.view(self.now())

    def learn(self, records):
        """Does what the layer of links does: merges, cuts whoever is out, and tells linked peers."""
        if not self.roster.merge(records):
            return
        self.world.stirred.add(self)
        for wire in list(self.wires.values()):
            other = wire.other(self)
            if not (self.view().current(other.device) and self.view().current(self.device)):
                self.world.cut(self, other)
            elif not self.hides_records:
                wire.queues[other].append(list(self.roster.records.values()))

    def tick(self):
        self.exchange.tick(self.now())
        self.world.stirred.add(self)

    def receive(self, sender, *frames):
        self.world.stirred.add(self)
        for frame in frames:
            self.exchange.receive(sender.device, frame, self.now())

    def crash(self):
        """Loses its memory and its links, and starts again from its disk."""
        for wire in list(self.wires.values()):
            self.world.cut(self, wire.other(self))
        self.disk_full, self.commits_left = False, math.inf
        self._boot()

    def wipe_spool(self):
        self._new_spool()
        self.crash()

    def backup(self):
        database = self.store.connection.serialize("main")
        return Backup(database, tuple(self.roster.records.values()), copy.deepcopy(self.deeds))

    def restore(self, backup, state="lost"):
        """`state` is what `tieline restore` finds on the machine: one that is lost, damaged or sound."""
        self.disk_full = False
        restored, present = _store_of(backup.database), None if state == "lost" else self.store
        kept, _ = restoring.combine(restored, present, self._offline, is_sound=state == "sound")
        self._use(kept)
        if state == "lost":
            self.roster = Roster(self.roster.mesh, backup.records)
            self.deeds = copy.deepcopy(backup.deeds)
        elif kept is restored:
            self.deeds = self._carried_over(backup.deeds)
        self.crash()

    def _carried_over(self, then):
        """Peers send again what the backup lacks, and it may be shown again. Its own acts all hold."""
        now, held = self.deeds, set(self.store.column("SELECT id FROM entries"))
        # What it wrote and pruned since the backup is nowhere any more, and it did not want it.
        sent = then.sent | now.sent - now.pruned
        shown = dict.fromkeys([*then.shown, *(entry for entry in now.shown if entry in held)])
        return Deeds(
            [*shown], sent, then.withdrawn | now.withdrawn, then.pruned, then.given_up | now.given_up
        )

    def send(self, text, **options):
        """The entry's id, or None if the node refused it."""
        self.world.stirred.add(self)
        if entry := self.agent.send(text, **options):
            self.deeds.sent.add(entry)
        return entry

    def withdraw(self, entry, erase=False):
        self.world.stirred.add(self)
        self.agent.withdraw(entry, erase)
        self.deeds.withdrawn.add(entry)

    def read(self):
        self.world.stirred.add(self)
        entries = self.agent.read()
        self.deeds.shown += [entry.id for entry in entries]
        return entries

    def texts(self):
        """Every remote entry's text, in order of arrival."""
        return self.agent.texts()

    def progress(self, entry, other):
        return self.exchange.progress(other.device, 0, self.agent.position(entry))

    def state_of(self, other):
        return self.exchange.peer(other.device, self.now())

    def spooled(self):
        return self.spool.size(self.roster.mesh)

    def _use(self, store):
        self.store = store
        store.connection.set_commit_hook(self._before_commit)

    def _offline(self, store):
        return assembly.offline(self.context(store))

    def _new_spool(self):
        self.spool = SqliteSpool(MEMORY, self.quota)
        self.spool.file.connection.set_commit_hook(self._before_commit)

    def _boot(self):
        lanes = None
        if self.store:
            self.agent = Agent(self)
            lanes = self.agent.lanes
        self.exchange = Exchange(self.keys, self.roster, self.spool, lanes, learn=self.learn)
        if self.agent:
            self.agent.attach(self.exchange, lambda: self.world.stirred.add(self))
        self.tick()

    def _before_commit(self):
        self.commits_left -= 1
        if self.disk_full or self.commits_left < 0:
            raise apsw.FullError("database or disk is full")
        return False
