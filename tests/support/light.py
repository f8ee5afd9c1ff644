"""Light devices: the real links, roster, sealing and lanes, with a journal in memory and no seats."""

import asyncio
import inspect
import time
from contextlib import ExitStack, asynccontextmanager, nullcontext

import uvloop

from tieline_relay import clockwork, limits
from tieline_relay.keys import DeviceKeys, RootKey
from tieline_relay.net.dialler import Dialler
from tieline_relay.net.hub import Hub
from tieline_relay.pairing import codes, offers
from tieline_relay.pairing.welcome import seal_welcome
from tieline_relay.records import Role
from tieline_relay.revoking import plan_revocation
from tieline_relay.roster import Roster
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync.journal import Batch, Outgoing
from tieline_relay.sync.limits import MAIL

# One loop for the whole process, as gRPC goes on calling a loop after its last channel has closed.
run_async = asyncio.Runner(loop_factory=uvloop.new_event_loop).run


class Memory:
    """A journal whose events each name their recipients, and tables that keep a roster."""

    def __init__(self, records):
        self.written = []
        self.got = []
        self._records = records

    def head(self, lane):
        return len(self.written) if lane == MAIL else 0

    def read(self, peer, lane, after, size):
        events = []
        for position, (body, to) in enumerate(self.written[after : self.head(lane)], after + 1):
            if to is None or peer.device == to:
                if size <= 0:
                    return Batch(events, more=True)
                events.append(Outgoing(position, str(position), body, history=False))
                size -= len(body)
        return Batch(events, more=False)

    def count(self, peer, lane, after):
        return len(self.read(peer, lane, after, float("inf")).events)

    def event_id(self, position):
        return str(position) if 0 < position <= len(self.written) else None

    def apply(self, peer, items, cursor, behind):
        self.got += [item.event for item in items]

    def together(self):
        return nullcontext()

    def meet(self, peer):
        return b"member"

    def presence(self, peer):
        return bytes(300)  # about three seats

    def load(self):
        return {}

    def records(self, mesh):
        return self._records

    def _nothing(self, *_):
        return ()

    save = part = hear = cursors = read_by = save_records = unanswered = _nothing


class Device:
    def __init__(self, keys, roster):
        self.id, self.mesh = keys.device, roster.mesh
        self._memory = Memory(list(roster.records.values()))
        self.got = self._memory.got
        self.hub = Hub(keys, roster.mesh, self._memory, SqliteSpool(":memory:"), self._memory)
        self.dialler = Dialler(self.hub)

    def send(self, body, to=None):
        """To one device, or to all. Returns its position in the lane."""
        self._memory.written.append((body, to and to.id))
        self.hub.wake()
        return len(self._memory.written)

    @property
    def settled(self):
        return any(map(self.hub.exchange.idle, self.hub.links))

    def pin(self, address):
        """Dials only this one of the relay's processes, in place of a load balancer."""
        (relay,) = [member for member in self.hub.view().members.values() if member.role is Role.RELAY]
        relay.listener.addresses[:] = [address]

    async def hang_up(self):
        await self.dialler.stop()
        self.dialler = Dialler(self.hub)

    def revoke(self, other):
        self.hub.publish([plan_revocation(self.hub.roster, self.hub.keys, other.id, [], time.time()).record])

    def progress(self, to, position):
        return self.hub.exchange.progress(to.id, MAIL, position)


class Crowd:
    """Any number of light devices on one event loop."""

    def __init__(self, tick):
        self.devices = []
        self._ticking = ExitStack()
        self._ticking.enter_context(clockwork.every({self._tick: tick}))

    async def mesh(self, offer, size, ca_file=""):
        """A new mesh that has adopted the relay which made the offer. Its admin is first. None dials yet."""
        keys, now = [DeviceKeys.generate() for _ in range(size)], time.time()
        roster = Roster.found(RootKey.generate(), keys[0], "d0", now)
        admin = roster.signer(keys[0], now)
        roster.merge(admin.token(k.public, f"d{n}", Role.MEMBER, now) for n, k in enumerate(keys[1:], 1))

        def grant(relay, newcomer):
            token = admin.token(relay, newcomer.host, Role.RELAY, now)
            roster.merge([token])
            return roster.mesh, seal_welcome(roster, token, relay, [], now)

        code = codes.read_code(codes.Kind.OFFER, offer)
        roster.merge(await offers.adopt(code, codes.routes(code.contacts[0], ca_file), grant))
        return [self.device(each, roster) for each in keys]

    def device(self, keys, roster):
        self.devices.append(Device(keys, roster))
        return self.devices[-1]

    async def close(self):
        for device in self.devices:
            device.hub.close()
        await asyncio.gather(*(device.dialler.stop() for device in self.devices))
        self._ticking.close()

    async def _tick(self):
        for device in self.devices:
            device.hub.tick()


@asynccontextmanager
async def crowd(tick=limits.TICK):
    made = Crowd(tick)
    try:
        yield made
    finally:
        await made.close()


def with_crowd(test):
    """Runs an async test, and gives it `crowd` beside its fixtures."""

    async def story(*arguments, **fixtures):
        async with crowd() as made:
            await test(*arguments, crowd=made, **fixtures)

    def run(*arguments, **fixtures):
        run_async(story(*arguments, **fixtures))

    wanted = [each for each in inspect.signature(test).parameters.values() if each.name != "crowd"]
    run.__signature__ = inspect.Signature(wanted)
    return run


async def link(*devices):
    """Dials, and waits until each has a link with nothing left to move."""
    for device in devices:
        device.dialler.review()
        device.dialler.restart()
    await until(lambda: all(device.settled for device in devices))


async def until(condition, seconds=90):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
