"""Hubs in one process, on real sockets and TLS."""

import asyncio
import ssl
import time
from contextlib import AsyncExitStack, suppress

import pytest

from tests.mesh.people import People
from tieline_proto.link_pb2 import Frame
from tieline_relay import limits
from tieline_relay.errors import Unreachable
from tieline_relay.net import handshake
from tieline_relay.net.addresses import Address
from tieline_relay.net.dial import Direct, dial
from tieline_relay.net.dialler import Dialler
from tieline_relay.net.hub import Hub
from tieline_relay.net.listener import Listener, Reception
from tieline_relay.net.tls import Certificate
from tieline_relay.net.wire import TurnedAway, Wire
from tieline_relay.records import Role
from tieline_relay.service.sqlite import SqliteRelayStore
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync.hitches import Trouble


class World(People):
    def __init__(self, folder, stack):
        super().__init__()
        self.folder, self.stack = folder, stack
        self.skew = 0
        self._diallers = {}

    def hub(self, name):
        """A device that knows the roster as it stands now."""
        store = SqliteRelayStore(self.folder / name)
        store.save_records(self.mesh, self.copy(), [])
        hub = Hub(
            *(self.keys[name], self.mesh, store, SqliteSpool(":memory:")),
            now=lambda: time.time() + self.skew,
            on_membership=lambda view: hub in self._diallers and self._diallers[hub].review(),
        )
        return hub

    async def listen(self, hub, **options):
        certificate = Certificate.generate()
        listener = Listener(Reception({self.mesh: hub}.get, None, **options))
        address = str(await listener.bind(Address("127.0.0.1", 0), certificate))
        self.stack.push_async_callback(listener.stop)
        self.stack.callback(hub.close)
        hub.announce([address], certificate.published)
        self.roster.merge(hub.roster.records.values())
        return Direct(address, certificate.published)

    def dial_all(self, hub):
        dialler = self._diallers[hub] = Dialler(hub)
        dialler.review()
        self.stack.push_async_callback(dialler.stop)
        return dialler


def in_world(test):
    def run(tmp_path):
        async def main():
            async with AsyncExitStack() as stack, asyncio.timeout(60):
                with pytest.MonkeyPatch.context() as patch:
                    world = World(tmp_path, stack)
                    world.patch = patch
                    await test(world)

        asyncio.run(main())

    return run


async def linked(one, other):
    await one.until(lambda: other.keys.device in one.links)
    await other.until(lambda: one.keys.device in other.links)


@in_world
async def test_a_link_merges_rosters_and_then_passes_on_each_new_record(world):
    a = world.hub("a")
    await world.listen(a)
    world.admit("a", "b")
    b = world.hub("b")
    a.publish([world.token("a", "c")])
    world.dial_all(b)
    await linked(a, b)
    assert a.roster.records.keys() == b.roster.records.keys()
    a.publish([world.token("a", "d")])
    await b.until(lambda: b.view().current(world.id("d")))


@in_world
async def test_two_listeners_that_dial_each_other_at_once_keep_one_link(world):
    world.admit("a", "b")
    a, b = world.hub("a"), world.hub("b")
    await world.listen(a)
    await world.listen(b)
    for hub in (a, b):
        hub.learn(world.copy())
        world.dial_all(hub)
    await asyncio.sleep(0.7)
    await linked(a, b)
    links = a.links[world.id("b")], b.links[world.id("a")]
    await asyncio.sleep(0.7)
    assert (a.links[world.id("b")], b.links[world.id("a")]) == links
    assert links[0].dialler == links[1].dialler


@pytest.mark.parametrize("sleeper", ["dialler", "listener"])
def test_a_sleeper_whose_token_was_reissued_gets_in(tmp_path, sleeper):
    @in_world
    async def story(world):
        world.admit("a", "b")
        world.admit("a", "c")
        awake, asleep = world.hub("b"), world.hub("c")
        listener, dialler = (asleep, awake) if sleeper == "listener" else (awake, asleep)
        await world.listen(listener)
        dialler.learn(world.copy())
        awake.publish([world.plan("b", "a", keep=["c"], root=world.root).record])
        world.dial_all(dialler)
        await linked(awake, asleep)
        assert not asleep.view().current(world.id("a"))

    story(tmp_path)


@in_world
async def test_a_revoked_device_is_told_so_and_can_add_nothing_to_the_roster(world):
    world.admit("a", "b", Role.ADMIN)
    a, b = world.hub("a"), world.hub("b")
    route = await world.listen(a)
    a.publish([world.plan("a", "b").record, world.token("a", "later")])
    b.publish([world.token("b", "friend"), world.token("b", "b", Role.ADMIN)])
    before = set(a.roster.records)
    with pytest.raises(TurnedAway, match="no longer in the mesh"):
        await b.connect(world.id("a"), [route])
    assert set(a.roster.records) == before
    assert not b.view().current(world.id("b"))
    assert world.id("later") not in b.view().members


@in_world
async def test_a_live_link_ends_when_the_token_expires(world):
    a = world.hub("a")
    await world.listen(a)
    world.admit("a", "b", expires_at=time.time() + 3600)
    b = world.hub("b")
    world.dial_all(b)
    await linked(a, b)
    world.skew = 3601
    a.tick()
    assert not a.links


@in_world
async def test_a_listener_with_another_certificate_is_not_spoken_to(world):
    world.admit("a", "b")
    route = await world.listen(world.hub("a"))
    for wrong in (
        Direct(route.address, Certificate.generate().published),
        Direct(route.address, pin=bytes(16)),
    ):
        with pytest.raises(Unreachable, match="certificate"):
            await world.hub("b").connect(world.id("a"), [wrong])


@in_world
async def test_a_dead_address_does_not_hide_a_live_one(world):
    world.admit("a", "b")
    a, b = world.hub("a"), world.hub("b")
    route = await world.listen(a)
    async with await asyncio.start_server(lambda reader, writer: kept.append(writer), "127.0.0.1", 0) as mute:
        kept = []
        dead = Direct(f"127.0.0.1:{mute.sockets[0].getsockname()[1]}", route.certificate)
        attempt = asyncio.create_task(b.connect(world.id("a"), [dead, route]))
        await linked(a, b)
        assert kept
        a.close()
        await attempt


@in_world
async def test_a_peer_that_stops_reading_holds_up_nobody(world):
    for name in ("stuck", "b"):
        world.admit("a", name)
    a = world.hub("a")
    route = await world.listen(a)
    b = world.hub("b")
    world.dial_all(b)
    keys = world.keys["stuck"]
    opening = handshake.hello(keys, world.roster, world.id("a"))
    async with dial([route], Frame(hello=opening), "challenge") as (wire, answer):
        signed = handshake.transcript(opening, answer.challenge.nonce)
        await wire.write(handshake.prove(keys, world.roster, handshake.DIALLER, signed))
        await wire.expect("proof")
        await handshake.merge_rosters(wire, world.roster, world.roster.merge)
        await a.until(lambda: len(a.links) == 2)
        for _ in range(40):
            a.links[keys.device].send(Frame(answer={"welcome": bytes(1 << 20)}))
        a.publish([world.token("a", "last")])
        await b.until(lambda: b.view().current(world.id("last")))
        assert a.links[keys.device].known != set(a.roster.records)


@in_world
async def test_a_silent_stranger_is_dropped_and_few_are_let_in_at_once(world):
    world.patch.setattr(limits, "MAX_STRANGERS_OF_SOURCE", 2)
    world.patch.setattr(limits, "STRANGER_TIME", 2)
    world.admit("a", "b")
    route = await world.listen(world.hub("a"))
    opening = Frame(hello=handshake.hello(world.keys["b"], world.roster, world.id("a")))
    async with dial([route], opening, "challenge") as (wire, _), dial([route], opening, "challenge"):
        with pytest.raises(TurnedAway, match="turning connections away"):
            await world.hub("b").connect(world.id("a"), [route])
        with pytest.raises(Unreachable, match="hung up"):
            await wire.read()
        async with dial([route], opening, "challenge"):
            pass


@in_world
async def test_behind_a_proxy_only_the_total_of_strangers_is_limited(world):
    world.patch.setattr(limits, "MAX_STRANGERS_OF_SOURCE", 1)
    world.patch.setattr(limits, "MAX_STRANGERS", 2)
    world.admit("a", "b")
    route = await world.listen(world.hub("a"), by_source=False)
    opening = Frame(hello=handshake.hello(world.keys["b"], world.roster, world.id("a")))
    async with dial([route], opening, "challenge"), dial([route], opening, "challenge"):
        with pytest.raises(TurnedAway, match="turning connections away"):
            await world.hub("b").connect(world.id("a"), [route])


@in_world
async def test_a_connection_that_never_starts_tls_or_never_ends_its_request_is_closed(world):
    address = Address.parse((await world.listen(world.hub("a"))).address)
    reader, writer = await asyncio.open_connection(address.host, address.port)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    tls.set_alpn_protocols(["h2"])
    answers, request = await asyncio.open_connection(address.host, address.port, ssl=tls)
    # The preface, empty settings and their acknowledgement, and one byte of 100 bytes of headers.
    frames = "000000040000000000", "000000040100000000", "000064010400000001", "83"
    request.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("".join(frames)))
    assert await reader.read() == b""
    with suppress(ConnectionError):
        await answers.read()
    writer.close()
    request.close()


@in_world
async def test_a_source_that_keeps_failing_is_turned_away_unread(world):
    world.patch.setattr(limits, "FAILURE_BURST", 2.5)
    world.patch.setattr(limits, "FAILURES_PER_SECOND", 0.01)
    route = await world.listen(world.hub("a"))
    said = []
    for _ in range(4):
        with pytest.raises(TurnedAway) as refusal:
            async with dial([route], Frame(hello={"version": 99}), "challenge"):
                pass
        said.append(str(refusal.value))
    assert all("different versions" in words for words in said[:3])
    assert "turning connections away" in said[3]


@in_world
async def test_a_listener_notes_which_members_are_behind_or_ahead_until_they_link(world):
    world.admit("a", "b")
    world.admit("a", "c")
    a = world.hub("a")
    route = await world.listen(a)
    for dialler, version in ((world.id("b"), 1), (world.id("c"), 99), ("0" * 32, 1)):
        hello = {"version": version, "mesh": world.roster.mesh, "dialler": dialler}
        with pytest.raises(TurnedAway):
            async with dial([route], Frame(hello=hello), "challenge"):
                pass
    assert a.exchange.unlinkable == {world.id("b"): Trouble.OLDER, world.id("c"): Trouble.NEWER}
    linking = asyncio.create_task(world.hub("b").connect(world.id("a"), [route]))
    await a.until(lambda: a.links)
    assert list(a.exchange.unlinkable) == [world.id("c")]
    linking.cancel()


@pytest.mark.parametrize(("version", "words"), [(0, "an older"), (99, "a newer")])
def test_a_refusal_tells_the_dialler_which_end_is_behind(version, words):
    class Stream:
        async def read(self):
            return Frame(refusal={"reason": "REASON_VERSION", "version": version})

    with pytest.raises(TurnedAway, match=f"other machine runs {words} tieline"):
        asyncio.run(Wire(Stream(), "there").read())


@in_world
async def test_a_listener_that_keeps_moving_is_dialled_once_at_a_time(world):
    world.admit("a", "b")
    a, b = world.hub("a"), world.hub("b")
    route = await world.listen(b)
    dialler = world.dial_all(a)
    for version in range(20):
        a.learn([world.signer("b").listener(version, [route.address] * (1 + version % 2), route.certificate)])
    assert len(dialler._attempts) == 1
