"""Nodes without their doors, several to a process, on real disks, sockets and TLS.

They cost a hundredth of what a process does, so each rule of pairing and trust can have a story of its own.
"""

import asyncio
import functools
import inspect
import time
from dataclasses import replace

from tieline.daemon import assembly
from tieline.home import Home
from tieline.services.context import Context
from tieline.services.mesh.mesh import Mesh
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store import file
from tieline.store.database import Store
from tieline_proto import node_pb2 as api

ANY_PORT = "127.0.0.1:0"
PATIENCE = 60


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


class Node:
    def __init__(self, folder, **settings):
        self.home = Home(str(folder))
        self.settings = Settings(**settings)
        self.running = False

    async def start(self):
        self.home.make()
        self.store = Store(self.home.database)
        # The clock is looked up each time, so that a test can move it.
        self.core = assembly.core(Context(self.store, self.settings, now=lambda: time.time()))
        self.core.ctx.peers = self.mesh = Mesh(self.home, self.core.mailroom)
        await self.mesh.start()
        self._ticker = asyncio.create_task(self._tick())
        self.running = True
        return self

    async def stop(self):
        if self.running:
            self.running = False
            self._ticker.cancel()
            await self.mesh.close()
            self.store.close()

    async def up(self, **changes):
        await self.mesh.configure(replace(self.settings, **changes))
        self.core.ctx.settings = self.settings = replace(self.settings, **changes)

    @property
    def hub(self):
        return self.mesh._device.enrolment.hub

    @property
    def spool(self):
        return self.mesh._device.enrolment.spool

    @property
    def paired(self):
        return self.mesh.replication is not None

    async def invite(self, host, **terms):
        return (await self.mesh.invite(api.InviteRequest(host=host, **terms))).code

    async def join(self, code, **options):
        return await self.mesh.join(api.JoinRequest(code=code, **options))

    async def offer(self, **options):
        return (await self.mesh.offer(api.OfferRequest(**options))).code

    async def adopt(self, code, **terms):
        return await self.mesh.adopt(api.AdoptRequest(code=code, **terms))

    async def sync(self, timeout=PATIENCE):
        return await self.mesh.sync(api.SyncRequest(timeout=timeout))

    async def revoke(self, host, **options):
        return await self.mesh.revoke(api.RevokeRequest(host=host, **options))

    async def leave(self, **options):
        return await self.mesh.leave(api.LeaveRequest(**options))

    async def recovery_key(self, remove=True):
        return (await self.mesh.recovery_key(api.RecoveryKeyRequest(remove=remove))).key

    async def listing(self):
        return await self.mesh.peers(api.Empty())

    async def peers(self):
        return {peer.host: peer for peer in (await self.listing()).peers}

    async def fingerprint(self):
        return (await self.listing()).this_machine.fingerprint

    def linked(self, other):
        return other.hub.keys.device in self.hub.links

    def seat(self, name="agent"):
        with self.store.transaction():
            return self.core.attendance.take(Session("", "/", project="app", seat=name))

    def rooms(self, action, room, seat="agent"):
        with self.store.transaction():
            return self.core.rooms.change(self.seat(seat), api.RoomsRequest(action=action, room=room))

    def send(self, text, *to, seat="agent", type="FACT", **flags):
        with self.store.transaction():
            return self.core.sending.send(
                self.seat(seat), api.SendRequest(type=type, text=text, to=to, **flags)
            )

    def read(self, seat="agent"):
        with self.store.transaction():
            return self.core.inbox.read(self.seat(seat), api.InboxRequest(limit=1000)).entries

    def states(self, sent, seat="agent"):
        return [to.state for to in self.core.status.of(self.seat(seat), sent.id).recipients]

    def seats(self):
        return {
            seat.seat for seat in self.core.presence.agents(self.seat(), api.AgentsRequest(all=True)).seats
        }

    def holds(self, words):
        """Whether the words are anywhere in its database."""
        tables = self.store.column("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return any(words in repr(self.store.rows(f"SELECT * FROM '{table}'")) for table in tables)

    def notes(self):
        found = self.store.column("SELECT seq FROM journal WHERE kind = 'pairing'")
        return [self.core.ctx.tables.journal.event(seq).note.text for seq in found]

    async def _tick(self):
        while True:
            await asyncio.sleep(0.1)
            self.mesh.tick()


class Nodes:
    def __init__(self, folder):
        self.folder = folder
        self.made = []

    async def __call__(self, host, *, listen=False, **settings):
        address = ANY_PORT if listen is True else listen or ""
        node = Node(self.folder / str(len(self.made)), host=host, listen=address, **settings)
        self.made.append(node)
        (await node.start()).seat()
        return node

    async def invited(self, admin, host, *, listen=False, **terms):
        node = await self(host, listen=listen)
        await node.join(await admin.invite(host, **terms), timeout=PATIENCE)
        return node

    async def copy(self, node):
        """A machine that is not running, with a backup of the node's database as it is now."""
        twin = Node(self.folder / str(len(self.made)), host=node.settings.host, listen=node.settings.listen)
        self.made.append(twin)
        twin.home.make()
        await file.copy(node.store, twin.home.database)
        return twin

    async def star(self, *hosts):
        """The first listens and invites the others."""
        admin = await self(hosts[0], listen=True)
        return [admin, *[await self.invited(admin, host) for host in hosts[1:]]]


def story(test):
    """Runs an async test whose first argument makes nodes. Its other arguments are pytest's."""

    @functools.wraps(test)
    def run(tmp_path, **arguments):
        async def main():
            nodes = Nodes(tmp_path)
            try:
                await test(nodes, **arguments)
            finally:
                for node in reversed(nodes.made):
                    await node.stop()

        asyncio.run(main())

    first, *others = inspect.signature(test).parameters.values()
    run.__signature__ = inspect.Signature([first.replace(name="tmp_path"), *others])
    return run
