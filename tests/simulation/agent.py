"""A machine's node and its one seat, which sends and reads as a door would have it do."""

import asyncio
import atexit
import os
from contextlib import aclosing, contextmanager, suppress
from functools import cache
from tempfile import NamedTemporaryFile

from tieline.daemon import assembly
from tieline.errors import TielineError
from tieline.home import Home
from tieline.services.mesh.replication.lanes import Lanes
from tieline.services.mesh.replication.replica import Replication
from tieline.services.seats.sessions import Session
from tieline.services.upkeep.pruning import Pruning
from tieline.settings import Settings
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event

GUEST_ROOM = "lobby"
SEAT = "work#agent"
# One for each process, as making a loop costs more than most steps, and its threads do not survive a fork.
_loop = cache(lambda _pid: asyncio.Runner())
atexit.register(lambda: _loop(os.getpid()).close())
_NOWHERE = Home("/nonexistent")
SETTINGS = Settings(rooms=("main", GUEST_ROOM), send_budget=10**9, device_budget=10**9, loop_limit=0)


@contextmanager
def _file(request, data):
    if not data:
        yield
        return
    with NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        request.attach.append(file.name)
        yield


class Agent:
    def __init__(self, machine):
        self.store = machine.store
        self.core = assembly.core(machine.context(self.store))
        self.lanes = Lanes(self.core.mailroom, machine.device, lambda: machine.view().members[machine.device])

    def attach(self, exchange, wake):
        self.replication = Replication(self.core.mailroom, self.lanes, exchange, wake, wake)
        self.core.ctx.peers = self.replication.peers
        if self.seat is None:
            self.take_seat("work", "agent")

    def take_seat(self, project, name):
        with self.store.transaction():
            self.core.attendance.take(Session("", "/", project=project, seat=name))

    @property
    def seat(self):
        return self.core.seats.get(SEAT)

    def send(self, text, *, room="main", to=None, type="FACT", file=b"", **flags):
        """With `room=None` it is a direct entry. Gives None if the node refuses it."""
        request = api.SendRequest(text=text, type=type, room=room or "", direct=not room, **flags)
        try:
            with self.store.transaction(), _file(request, file):
                if to:
                    self.core.mailroom.cards.meet(to.device, SEAT)
                    request.to.append(f"work@{to.host}#agent")
                return self.core.sending.send(self.seat, request).id
        except TielineError:
            return None

    def read(self):
        try:
            with self.store.transaction():
                return self.core.inbox.read(self.seat, api.InboxRequest(limit=10**6)).entries
        except TielineError:
            return []

    def withdraw(self, entry, erase=False):
        with self.store.transaction():
            self.core.asks.withdraw(self.seat, self.core.parking.released(self.seat, entry), erase=erase)

    def prune(self, age, force=False):
        pruning = Pruning(_NOWHERE, self.core.ctx, self.core.journal, lambda: self.replication)
        return _loop(os.getpid()).run(pruning.prune(api.PruneRequest(older_than=age, force=force)))

    def status(self, entry):
        return self.core.status.of(self.seat, entry)

    def wakeup(self):
        """The ids of the entries for which the seat is woken now."""
        with self.store.transaction():
            wakeup = self.core.waking.claim(self.seat)
        return [entry.id for entry in wakeup.entries] if wakeup else []

    def hook(self, *, dies):
        """A waiting hook is offered a wake-up, and may die with it. Gives the ids that it handed over."""

        async def wait():
            async with aclosing(self.core.waking.offers(SEAT, timeout=1e-9)) as bells:
                async for bell in bells:
                    if dies:
                        break
                    bell.is_handed_over = True
                    handed.extend(filed.id for _, filed in bell.due)
                    break

        handed = []
        if self.core.ctx.tables.inbox.has_due(SEAT):
            with suppress(TielineError):
                _loop(os.getpid()).run(wait())
        return handed

    def want(self, entry):
        """What `save` does first, if part of a file is missing."""
        with suppress(TielineError), self.store.transaction():
            self.core.wants.ask(self.core.ctx.tables.entries.get(entry))

    def sweep(self):
        with suppress(TielineError), self.store.transaction():
            self.core.sweep()

    def parked(self):
        return {event.id for event in self.core.ctx.tables.parked.latest()}

    def state(self, entry):
        return self.core.ctx.tables.entries.get(entry).state

    def unread(self):
        return {letter.entry for letter in self.core.ctx.tables.inbox.unread(SEAT)}

    def entries(self, where="1"):
        """The text of every message here by its id, in order of arrival."""
        rows = self.store.rows(
            f"SELECT e.id, body FROM entries e JOIN journal USING (seq) WHERE e.kind = 'message' AND {where}"
            " ORDER BY seq"
        )
        return {name: Event.FromString(body).entry.text for name, body in rows}

    def texts(self):
        return list(self.entries("e.author != ''").values())

    def mail(self):
        """The ids of the entries that the seat's inbox has or had."""
        return self.unread() | set(self.store.column("SELECT entry FROM inbox WHERE seat = ?", SEAT))

    def file(self, entry):
        """As much of the entry's attachment as is here."""
        (file,) = self.core.entries.body(self.core.ctx.tables.entries.get(entry)).attachments
        found = (self.store.value("SELECT seq FROM chunks WHERE hash = ?", digest) for digest in file.chunks)
        return b"".join(self.core.ctx.tables.journal.event(seq).chunk.data for seq in found if seq)

    def position(self, entry):
        return self.core.ctx.tables.entries.get(entry).seq

    def set_aside(self):
        return self.replication.set_aside()
