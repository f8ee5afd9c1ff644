"""Leaving loses nothing unasked, and claims only what is known."""

import pytest

from tests.mesh.nodes import story, until
from tieline.errors import Conflict, Forbidden, Invalid


@story
async def test_the_only_admin_leaves_others_behind_only_with_force(nodes):
    a, b = await nodes.star("a", "b")
    with pytest.raises(Conflict, match=r"only admin.*--force"):
        await a.leave()
    await a.leave(force=True)
    assert (await b.peers())["a"].standing == "left"


@story
async def test_a_listening_machine_knows_that_its_leaving_was_heard(nodes):
    a = await nodes("a", listen=True)
    deputy = await nodes.invited(a, "deputy", role="admin")
    assert "could be told" not in " ".join((await a.leave()).notices)
    assert (await deputy.peers())["a"].standing == "left"


@story
async def test_a_copy_of_an_admin_that_has_left_admits_nobody(nodes):
    a, box = await nodes("a", listen=True), await nodes("box", listen=True)
    await a.adopt(await box.offer(), host="box")
    copy = await nodes.copy(a)
    await a.leave(force=True)
    await a.stop()
    await box.stop()
    await copy.start()
    newcomer = await nodes("newcomer")
    await newcomer.join(await copy.invite("newcomer", role="admin"))
    await box.start()
    box.send("later mail")
    await until(lambda: newcomer.mesh.me().standing == "revoked")
    assert not newcomer.holds("later mail")
    with pytest.raises((Forbidden, Invalid)):
        await newcomer.invite("friend")


@story
async def test_nothing_unsent_is_given_up_without_force_and_status_then_says_what_is_known(nodes):
    a, b, box = await nodes.star("a", "b", "box")
    await until(lambda: "app@b#agent" in box.seats())
    arrived = box.send("arrived", "app@b#agent", direct=True)
    await until(lambda: box.states(arrived) == ["delivered"])
    await b.stop()
    carried = box.send("carried", "app@b#agent", direct=True)
    await box.sync()
    a.spool.limit(a.hub.roster.mesh, a.spool.size(a.hub.roster.mesh))
    unsent = box.send("turned away", "app@b#agent", direct=True)
    with pytest.raises(Conflict, match="Entries for b are only on this machine"):
        await box.leave()

    await box.leave(force=True)
    await box.stop()
    await box.start()
    assert [box.states(sent) for sent in (arrived, carried, unsent)] == [
        ["delivered"],
        ["carried"],
        ["undeliverable"],
    ]
    await b.start()
    await b.sync()
    assert [entry.text for entry in b.read()] == ["arrived", "carried"]
