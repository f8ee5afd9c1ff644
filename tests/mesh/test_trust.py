"""Carrying, guests, revoking and leaving, between nodes."""

import os
import shutil
import stat
import time
from pathlib import Path

import pytest

from tests.mesh.nodes import story, until
from tieline.errors import Conflict, Forbidden, Invalid, NotFound, TielineError
from tieline_proto.mesh_pb2 import Statement
from tieline_relay import limits


def texts(node):
    return [entry.text for entry in node.read()]


@story
async def test_any_node_carries_for_two_that_are_never_up_together_and_reads_nothing(nodes):
    a, carrier = await nodes("a"), await nodes("carrier", listen=True)
    await a.adopt(await carrier.offer(), host="carrier")
    b = await nodes.invited(a, "b")
    await until(lambda: "app@b#agent" in a.seats())
    await b.stop()
    sent = a.send("the sealed words", "app@b#agent", direct=True, type="QUESTION")
    await a.sync()
    assert a.states(sent) == ["carried"]
    for node in (a, carrier):
        await node.stop()
    for node in (carrier, b):
        await node.start()
    await b.sync()
    assert texts(b) == ["the sealed words"]
    assert not carrier.holds("the sealed words")


@story
async def test_a_guest_gets_nothing_outside_its_rooms_and_leaks_nothing_of_its_own(nodes):
    a, b = await nodes.star("a", "b")
    a.rooms("create", "lobby")
    a.rooms("create", "inner-room", seat="insider")
    a.send("before the guest came", room="lobby")
    guest = await nodes("guest")
    guest.rooms("create", "guests-own-room", seat="private")
    paired = await guest.join(await a.invite("guest", role="guest", rooms=["Lobby"]))
    assert "shares only lobby" in paired.notices[0]
    guest.seat("visitor")

    a.send("said in main", room="main")
    a.send("said inside", room="inner-room", seat="insider")
    b.send("said directly", "app@a#agent", direct=True)
    a.send("welcome", room="lobby")
    guest.send("the guest's own main", room="main")
    guest.send("the guest's own direct", "app#private", direct=True)
    guest.send("thank you for having me", room="lobby", seat="visitor")
    for node in (b, guest, b):
        await node.sync()

    assert "welcome" in [entry.text for entry in guest.read("visitor")]
    assert all(node.holds("thank you for having me") for node in (a, b))
    for words in ("before the guest", "said in", "said directly", "inner-room", "insider"):
        assert not guest.holds(words), words
    for words in ("the guest's own", "guests-own-room", "app#private"):
        assert not a.holds(words) and not b.holds(words), words
    with pytest.raises(TielineError, match="guest"):
        guest.send("psst", "app@a#agent", direct=True, seat="visitor")
    with pytest.raises(Forbidden, match="is a guest"):
        await guest.invite("friend")


@story
async def test_a_guest_that_listens_carries_nothing_and_is_named_in_no_invite(nodes):
    a, guest = await nodes("a"), await nodes("guest", listen=True)
    await a.adopt(await guest.offer(), host="guest", role="guest", rooms=["main"])
    with pytest.raises(Invalid, match="nothing to dial"):
        await a.invite("b")
    await a.up(listen="127.0.0.1:0")
    b = await nodes.invited(a, "b")
    await until(lambda: b.linked(guest))
    await a.up(listen="off")
    await until(lambda: not b.linked(a))
    sent = b.send("for a alone", "app@a#agent", direct=True)
    await b.sync()
    assert b.states(sent) == ["unsent"]


@story
async def test_a_revoked_device_is_cut_before_revoke_returns_and_is_told(nodes):
    a, b = await nodes.star("a", "b")
    third = await nodes.invited(a, "third", listen=True)
    await until(lambda: third.linked(b) and third.linked(a))
    result = await a.revoke("B")
    assert [(peer.host, peer.standing) for peer in result.revoked] == [("b", "revoked")]
    assert not a.linked(b)
    assert result.notices or not third.linked(b)
    await until(lambda: not third.linked(b))
    with pytest.raises(NotFound, match="revoked"):
        a.send("hello?", "app@b")
    await until(lambda: b.mesh.me().standing == "revoked")
    assert "This machine was revoked" in (await b.listing()).notices[0]
    with pytest.raises(NotFound, match="this machine was revoked"):
        b.send("hello?", "app@a")
    assert (await a.revoke("b")).notices == ["b was revoked already."]
    assert (await b.join(await a.invite("b"))).host == "b"
    a.send("welcome back", "app@b")
    await until(b.read)


@story
async def test_a_sleeping_third_machine_cuts_a_revoked_device_as_soon_as_it_syncs(nodes):
    a, thief = await nodes.star("a", "thief")
    sleeper = await nodes.invited(a, "sleeper", listen=True)
    await until(lambda: thief.linked(sleeper))
    for node in (sleeper, thief):
        await node.stop()
    assert "Not known to have heard yet: sleeper" in (await a.revoke("thief")).notices[0]
    await sleeper.start()
    await sleeper.sync()
    sleeper.send("after the theft")
    await thief.start()
    lost = thief.send("let me in", "app@sleeper")
    await until(lambda: thief.states(lost) == ["undeliverable"])
    assert not sleeper.holds("let me in")
    assert not thief.holds("after the theft")


@story
async def test_a_carrier_drops_what_a_revoked_device_left_with_it(nodes):
    a, thief, b = await nodes.star("a", "thief", "b")
    await until(lambda: "app@b#agent" in thief.seats())
    await b.stop()
    sent = thief.send("a parting order", "app@b#agent", direct=True)
    await until(lambda: thief.states(sent) == ["carried"])
    await a.revoke("thief")
    await b.start()
    await b.sync()
    assert not b.holds("a parting order")


@story
async def test_the_stolen_first_laptop_is_cut_with_the_recovery_key_and_nobody_pairs_again(nodes):
    laptop, box = await nodes("laptop"), await nodes("box", listen=True)
    await laptop.adopt(await box.offer(), host="box")
    desk = await nodes.invited(laptop, "desk")
    key = await laptop.recovery_key()
    await desk.stop()
    impostor = await nodes.invited(laptop, "impostor")

    with pytest.raises(Invalid, match="Only the recovery key can"):
        await box.revoke("laptop")
    with pytest.raises(Invalid, match="No device has the fingerprint"):
        await box.revoke("laptop", recovery_key=key, keep=["desk"])
    keep = (await box.peers())["desk"].fingerprint.upper()
    result = await box.revoke("laptop", recovery_key=f"\ufeff{key}\r\n", keep=[keep])
    assert [peer.host for peer in result.revoked] == ["laptop", "impostor"]
    assert not box.linked(laptop) and not box.linked(impostor)

    await desk.start()
    desk.send("still here", "app@box")
    await until(lambda: texts(box) == ["still here"])
    assert (await desk.peers())["laptop"].standing == "revoked"
    assert (await nodes.invited(box, "laptop")).mesh.me().name == "laptop"


@story
async def test_a_machine_that_fell_with_its_admin_can_be_kept_afterwards(nodes):
    a = await nodes("a", listen=True)
    deputy = await nodes.invited(a, "deputy", role="admin")
    b = await nodes.invited(deputy, "b")
    keep = await b.fingerprint()
    assert f"--keep {keep}" in (await a.revoke("deputy")).notices[0]
    await until(lambda: b.mesh.me().standing == "revoked")
    await a.revoke("deputy", keep=[keep])
    await b.sync()
    b.send("back again", "app@a")
    await until(a.read)


@story
async def test_a_record_that_nobody_understands_halts_the_mesh_until_its_admin_is_revoked(nodes):
    a, b = await nodes.star("a", "b")
    c = await nodes.invited(a, "c", listen=True)
    await until(lambda: b.linked(c))
    key, keep = await a.recovery_key(), await b.fingerprint()
    record = a.hub.roster.signer(a.hub.keys, time.time()).sign(Statement(version=2))
    await a.stop()
    for node in (b, c):
        node.hub.learn([record])
    with pytest.raises(Forbidden, match="Upgrade this machine"):
        await c.sync(timeout=0)
    assert not c.hub.links
    await c.revoke("a", recovery_key=key, keep=[keep])
    await until(lambda: b.linked(c))


@story
async def test_the_recovery_key_lies_in_a_private_file_until_it_is_taken(nodes):
    a = await nodes("a", listen=True)
    with pytest.raises(NotFound, match="no recovery key yet"):
        await a.recovery_key()
    await a.invite("b")
    (path,) = Path(a.home.path).glob("*.key")
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert "recovery key" in [finding.check for finding in a.mesh.findings()]
    assert await a.recovery_key(remove=False) == await a.recovery_key()
    assert not path.exists()
    assert "recovery key" not in [finding.check for finding in a.mesh.findings()]


@story
async def test_a_machine_can_post_its_result_and_leave(nodes):
    a, b, box = await nodes.star("a", "b", "box")
    await until(lambda: "app@b#agent" in box.seats())
    await b.stop()
    a.send("build it", "app@box#agent", direct=True)
    await until(lambda: box.holds("build it"))
    secret = box.hub.keys.secret
    box.send("build passed", "app@b#agent", direct=True)
    assert not (await box.leave()).notices
    assert (await a.peers())["box"].standing == "left"
    assert [entry.sender for entry in box.read()] == ["app@a#agent"]
    assert secret not in Path(f"{box.home.database}-wal").read_bytes()
    await box.stop()
    assert not any(secret in path.read_bytes() for path in Path(box.home.path).iterdir() if path.is_file())
    await b.start()
    assert [entry.text for entry in await until(b.read)] == ["build passed"]
    with pytest.raises(NotFound, match="left"):
        b.send("thanks", "app@box")


@story
async def test_leaving_with_unsent_entries_takes_force_and_tells_their_writer(nodes):
    a, b = await nodes.star("a", "b")
    await a.stop()
    sent = b.send("the only copy", "app@a#agent")
    with pytest.raises(Conflict, match="only on this machine"):
        await b.leave()
    assert "tieline revoke b" in (await b.leave(force=True)).notices[-1]
    assert b.states(sent) == ["undeliverable"]
    assert (await b.join(await (await nodes("other", listen=True)).invite("b"))).host == "b"


@story
async def test_a_machine_does_not_leave_behind_an_entry_that_is_parked(nodes):
    a, b = await nodes("a", listen=True), await nodes("b", send_budget=1, send_refill=1)
    await b.join(await a.invite("b"))
    sent = [b.send(f"order {n}", "app@a#agent", type="REQUEST", queue_if_limited=True) for n in range(2)]
    assert sent[-1].parked
    with pytest.raises(Conflict, match="parked"):
        await b.leave()


@story
async def test_an_expired_machine_is_cut_off_but_what_it_left_with_a_carrier_arrives(nodes, monkeypatch):
    monkeypatch.setattr(limits, "TICK", 0.1)
    a, b = await nodes.star("a", "b")
    box = await nodes.invited(a, "box", token_expires=3600)
    await until(lambda: "app@b#agent" in box.seats())
    await b.stop()
    box.send("last words", "app@b#agent", direct=True)
    await box.sync()
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 3601)
    await until(lambda: not a.linked(box))
    with pytest.raises(Forbidden, match="expired"):
        await box.sync()
    await b.start()
    assert [entry.text for entry in await until(b.read)] == ["last words"]


@story
async def test_a_cloned_machine_is_reported_and_its_copy_can_leave_without_harm(nodes):
    a, b = await nodes.star("a", "b")
    twin = await nodes("b")
    for node in (b, twin):
        await node.stop()
    shutil.copytree(b.home.path, twin.home.path, dirs_exist_ok=True)
    for node in (b, twin):
        await node.start()
    await until(lambda: any("cloned" in finding.text for finding in a.mesh.findings()))
    await twin.leave(clone=True)
    a.send("for the one that stays", "app@b")
    await until(b.read)
