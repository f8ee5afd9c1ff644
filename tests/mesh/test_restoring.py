"""What a mesh has decided holds through a restore."""

import shutil

import pytest

from tests.mesh.nodes import story, until
from tieline.errors import Conflict, Invalid
from tieline.services.mesh.restoring import carry_over
from tieline.store.database import Store
from tieline_proto import node_pb2 as api


async def restore(node, backup, *, state_kept=True):
    """Puts the state of a stopped copy in place of the node's, and returns what is said of that."""
    await node.stop()
    restored, before = Store(backup.home.database), Store(node.home.database)
    told = carry_over(restored, before if state_kept else None)
    for store in (restored, before):
        store.close()
    shutil.copyfile(backup.home.database, node.home.database)
    await node.start()
    return " ".join(told)


@story
async def test_a_revocation_holds_through_a_restore_with_nobody_else_online(nodes):
    a, box = await nodes.star("a", "box")
    backup = await nodes.copy(a)
    await box.stop()
    await a.revoke("box")
    assert "box" in await restore(a, backup)
    a.send("new mail")
    await box.start()
    await until(lambda: box.mesh.me().standing == "revoked")
    assert not box.holds("new mail")


@story
async def test_a_backups_invites_are_void(nodes):
    a, box = await nodes("a", listen=True), await nodes("box")
    code = await a.invite("box")
    backup = await nodes.copy(a)
    await box.join(code)
    assert "invites" in await restore(a, backup)
    with pytest.raises(Invalid, match="cancelled"):
        await (await nodes("thief")).join(code)
    a.send("still paired")
    await until(lambda: box.holds("still paired"))


@story
async def test_a_backups_offer_is_void(nodes):
    box = await nodes("box", listen=True)
    code = await box.offer()
    await restore(box, await nodes.copy(box))
    with pytest.raises(Invalid, match="does not know it"):
        await (await nodes("thief")).adopt(code, host="box")


@story
async def test_a_machine_that_left_stays_out_when_it_is_restored(nodes):
    _, box = await nodes.star("a", "box")
    backup = await nodes.copy(box)
    await box.leave()
    assert "left" in await restore(box, backup)
    assert not box.paired


@story
async def test_a_backup_can_be_restored_where_a_clone_has_left(nodes):
    a, box = await nodes.star("a", "box")
    backup = await nodes.copy(box)
    await box.leave(clone=True)
    await restore(box, backup)
    await until(lambda: box.linked(a))


@story
async def test_an_admin_restored_from_nothing_sends_nothing_new_until_its_members_are_confirmed(nodes):
    a, box, stolen = await nodes.star("a", "box", "stolen")
    backup = await nodes.copy(a)
    await box.stop()
    await stolen.stop()
    await a.revoke("stolen")
    assert "tieline peers --confirm" in await restore(a, backup, state_kept=False)
    await stolen.start()
    a.seat("secret-project")
    sent = a.send("new mail", "app@box#agent")
    assert "peers --confirm" in " ".join(sent.notices)
    await a.sync()
    assert a.linked(stolen) and not stolen.holds("new mail") and not stolen.holds("secret-project")
    assert "peers --confirm" in " ".join((await a.listing()).notices)
    assert "peers --confirm" in a.core.status.of(a.seat(), sent.id).recipients[0].explanation
    with pytest.raises(Conflict, match="peers --confirm"):
        await a.invite("other")

    await a.revoke("stolen")
    await a.mesh.confirm_peers(api.Empty())
    await box.start()
    assert [entry.text for entry in await until(box.read)] == ["new mail"]
    assert not stolen.holds("new mail")
