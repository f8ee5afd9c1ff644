"""What a device that is in the mesh can make another compute and hold."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest

from tests.mesh.test_links import in_world, linked
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay import limits, roster
from tieline_relay.errors import Unreachable
from tieline_relay.net import handshake
from tieline_relay.net.budget import WorkBudget
from tieline_relay.net.dial import Direct, dial
from tieline_relay.net.wire import TurnedAway
from tieline_relay.records import Role


@asynccontextmanager
async def proved(world, name, route):
    opening = handshake.hello(world.keys[name], world.roster, world.id("a"))
    async with dial([route], Frame(hello=opening), "challenge") as (wire, answer):
        signed = handshake.transcript(opening, answer.challenge.nonce)
        await wire.write(handshake.prove(world.keys[name], world.roster, handshake.DIALLER, signed))
        await wire.expect("proof")
        yield wire


def route_of(hub):
    listener = hub.view().members[hub.keys.device].listener
    return Direct(listener.addresses[0], listener.certificate)


async def host_and_guest(world):
    """A listener, and the guest's end of an open link with it."""
    world.admit("a", "guest", Role.GUEST)
    a = world.hub("a")
    wire = await world.stack.enter_async_context(proved(world, "guest", await world.listen(a)))
    await handshake.merge_rosters(wire, world.roster, world.roster.merge)
    await a.until(lambda: a.links)
    return a, wire


async def checks_until_it_ends(world, hub, wire, *frames):
    checked, verify = [], roster.verify
    world.patch.setattr(roster, "verify", lambda *arguments: checked.append(1) or verify(*arguments))
    with suppress(Unreachable):
        for frame in frames:
            await wire.write(frame)
    await hub.until(lambda: not hub.links)
    return len(checked)


@pytest.mark.parametrize(("count", "checks"), [(40_000, 0), (limits.MAX_NEW_RECORDS, 1)])
def test_a_frame_of_badly_signed_records_ends_the_link_by_the_first(tmp_path, count, checks):
    @in_world
    async def story(world):
        a, wire = await host_and_guest(world)
        mine = world.signer("guest").authority
        bodies = (Statement(version=1, authority=mine, listener={"version": n}) for n in range(count))
        forged = [Record(body=body.SerializeToString(), signature=bytes(64)) for body in bodies]
        assert await checks_until_it_ends(world, a, wire, Frame(records={"records": forged})) == checks

    story(tmp_path)


@in_world
async def test_a_sound_record_that_came_before_a_forged_one_still_counts(world):
    a, wire = await host_and_guest(world)
    sound = world.token("a", "new")
    forged = Record(body=world.token("a", "other").body, signature=bytes(64))
    await checks_until_it_ends(world, a, wire, Frame(records={"records": [sound, forged]}))
    assert sound in a._tables.records(world.mesh)


@in_world
async def test_a_roster_of_more_records_than_a_frame_may_bring_still_merges(world):
    world.patch.setattr(limits, "MAX_NEW_RECORDS", 2)
    world.admit("a", "b")
    a, b = world.hub("a"), world.hub("b")
    route = await world.listen(a)
    a.publish([world.token("a", f"early{n}") for n in range(5)])
    linking = asyncio.create_task(b.connect(world.id("a"), [route]))
    await linked(a, b)
    a.publish([world.token("a", f"late{n}") for n in range(5)])
    await b.until(lambda: b.roster.records.keys() == a.roster.records.keys())
    assert not linking.done()
    linking.cancel()


@pytest.mark.parametrize(
    "frames",
    [
        [Frame(traffic={"parcels": [{}] * 600})],
        [Frame(traffic={"holdings": [{}] * 600})],
        [Frame(piece={"data": bytes(limits.PIECE_BYTES)})] * 17,
        [Frame(piece={"data": b"\xff", "first": True, "last": True})],
    ],
    ids=["parcels", "holdings", "pieces with no end", "pieces of no frame"],
)
def test_a_frame_past_a_limit_ends_the_link(tmp_path, frames):
    @in_world
    async def story(world):
        assert await checks_until_it_ends(world, *await host_and_guest(world), *frames) == 0

    story(tmp_path)


@in_world
async def test_the_links_of_a_mesh_share_one_bound_on_unfinished_frames(world):
    world.patch.setattr(limits, "MAX_HELD_BYTES", 1500)
    a, wire = await host_and_guest(world)
    await wire.write(Frame(piece={"data": bytes(1000)}))
    while not (await wire.read()).taken:
        pass
    async with proved(world, "guest", route_of(a)) as second:
        await second.write(Frame(piece={"data": bytes(1000)}))
        with pytest.raises(Unreachable):
            while True:
                await second.read()
    assert a.links


@in_world
async def test_a_mesh_has_only_so_many_links_and_a_device_so_many_handshakes(world):
    world.patch.setattr(limits, "MAX_HANDSHAKES", 2)
    world.patch.setattr(limits, "MAX_LINKS", 3)
    for name in "bcd":
        world.admit("a", name)
    route = await world.listen(world.hub("a"))
    let_in = []
    async with AsyncExitStack() as waiting:
        for name in "bbbcd":
            with suppress(TurnedAway):
                await waiting.enter_async_context(proved(world, name, route))
                let_in.append(name)
    assert let_in == ["b", "b", "c"]


@in_world
async def test_a_device_that_is_over_its_budget_is_neither_read_nor_let_in_again_and_others_are(world):
    world.admit("a", "b")
    a, wire = await host_and_guest(world)
    world.patch.setattr(limits, "GUEST_SHARE", 1e-9)
    a.links[world.id("guest")].wire.budget.share = 1e-9
    for name in "read", "unread":
        await wire.write(Frame(records={"records": [world.token("a", name)]}))
    with pytest.raises(TurnedAway, match="turning connections away"):
        await world.stack.enter_async_context(proved(world, "guest", route_of(a)))
    b = world.hub("b")
    linking = asyncio.create_task(b.connect(world.id("a"), [route_of(a)]))
    await linked(a, b)
    assert world.id("unread") not in a.view().members
    linking.cancel()


def test_work_is_paid_off_at_its_share_and_counts_against_the_mesh_too():
    now = [0.0]
    mesh = WorkBudget(0.5, clock=lambda: now[0])
    busy, idle = (WorkBudget(0.25, mesh, lambda: now[0]) for _ in range(2))
    now[0] = 1000  # Rest earns nothing beyond the credit.
    with busy.working():
        now[0] += 20
    assert (busy.overdrawn, idle.overdrawn) == (60 - limits.WORK_CREDIT, 20 - limits.WORK_CREDIT)
    now[0] += 60
    assert busy.overdrawn == idle.overdrawn == 0
