"""What a code admits, how long it does, and what is left of it afterwards."""

import tarfile
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.mesh.nodes import Node, story, until
from tieline.doors.text.entries import literal
from tieline.errors import Conflict, Invalid, NotFound, TimedOut
from tieline.store.database import Store
from tieline.store.roster import RosterStore
from tieline_proto import node_pb2 as api
from tieline_proto.link_pb2 import Code
from tieline_relay import limits
from tieline_relay.pairing import codes


async def listed(node):
    return list((await node.mesh.invites(api.Empty())).invites)


async def cancel(node, invite):
    return await node.mesh.cancel_invite(api.CancelInviteRequest(invite=invite))


def on_disk(node, code):
    secret = codes.read_code(codes.Kind.INVITE, code).secret
    return any(secret in path.read_bytes() for path in Path(node.home.path).iterdir() if path.is_file())


async def held(nodes):
    """An admin that is away, the member that holds joins for it, and one of its invites."""
    a, holder = await nodes("a"), await nodes("holder", listen=True)
    await a.adopt(await holder.offer(), host="holder")
    code = await a.invite("box")
    await a.stop()
    return a, holder, code


@story
async def test_a_bare_adopt_admits_no_machine_that_only_calls_itself_a_relay(nodes):
    a, mimic = await nodes("a"), await nodes("relay", listen=True)
    code = await mimic.offer()
    for terms in {}, {"host": "relay"}, {"role": "admin"}:
        with pytest.raises(Invalid, match=r"not a relay's.*--host"):
            await a.adopt(code, **terms)
    assert not a.paired and not mimic.paired
    assert (await a.adopt(code, host="box")).role == "member"


@story
async def test_invites_lists_the_codes_that_would_still_admit_a_machine(nodes):
    a = await nodes("a", listen=True)
    assert await listed(a) == []
    await nodes.invited(a, "spent")
    await a.invite("expired", valid=1e-6)
    await a.invite("visitor", role="guest", rooms=["main"])
    await nodes.invited(a, "ci", reusable=True, valid=3600)
    assert [(it.host, it.role, it.rooms, it.reusable, it.joined) for it in await listed(a)] == [
        ("visitor", "guest", ["main"], False, 0),
        ("ci", "member", [], True, 1),
    ]


@pytest.mark.parametrize("by", ["id", "host", "code"])
@story
async def test_a_cancelled_invite_admits_nobody_and_cuts_nobody(nodes, by):
    a, first = await nodes("a", listen=True), await nodes("x")
    code = await a.invite("ci", reusable=True)
    host = (await first.join(code)).host
    await cancel(a, {"id": (await listed(a))[0].id, "host": "CI", "code": code}[by])
    with pytest.raises(Invalid, match="cancelled"):
        await (await nodes("y")).join(code)
    assert await listed(a) == []
    assert (await a.peers())[host].standing == "member"


@story
async def test_an_invite_to_cancel_is_named_without_doubt(nodes):
    a = await nodes("a", listen=True)
    for _ in range(2):
        await a.invite("box")
    with pytest.raises(Conflict, match=(await listed(a))[0].id):
        await cancel(a, "box")
    with pytest.raises(NotFound, match="tieline invites"):
        await cancel(a, "bx")
    assert len(await listed(a)) == 2


@story
async def test_a_machine_never_stores_the_secret_of_the_invite_that_it_joins_with(nodes):
    a, _, code = await held(nodes)
    box = await nodes("box")
    assert (await box.join(code)).pending
    assert not on_disk(box, code)
    await box.stop()
    for node in (a, box):
        await node.start()
    await until(lambda: box.paired)
    assert (await box.join(code)).host == "box"
    assert not on_disk(box, code)


@story
async def test_revoke_names_the_others_that_came_by_the_same_invite_and_says_what_it_drops(nodes):
    a, b = await nodes.star("a", "b")
    code = await a.invite("ci", reusable=True)
    one, twin, outsider = await nodes("x"), await nodes("y"), await nodes.invited(a, "ci", reusable=True)
    hosts = [(await node.join(code)).host for node in (one, twin)]
    await until(lambda: "app@b#agent" in one.seats())
    await b.stop()
    one.send("Build passed.", "app@b#agent", direct=True)
    await one.sync()
    told = " ".join((await a.revoke(hosts[0])).notices)
    assert f"same invite: {hosts[1]}." in told and outsider.mesh.me().name not in told
    assert "invite is closed" in told
    assert "is dropped" in told and "carrying some for b" in told


@pytest.mark.parametrize("rooms", [["main,other"], ["main, other"], ["main other"], ["main", "other,"]])
@story
async def test_a_guests_rooms_may_be_given_as_a_list(nodes, rooms):
    a = await nodes("a", listen=True)
    a.rooms("create", "other")
    await nodes.invited(a, "guest", role="guest", rooms=rooms)
    assert (await a.peers())["guest"].rooms == ["main", "other"]


@story
async def test_leaving_withdraws_a_request_that_is_held(nodes):
    a, _, code = await held(nodes)
    box = await nodes("box")
    with pytest.raises(TimedOut):
        await box.join(code, timeout=0.05)
    assert "withdrawn" in (await box.leave()).notices[0]
    await a.start()
    await a.sync()
    assert list(await a.peers()) == ["holder"]
    assert (await box.join(code, timeout=60)).host == "box"


@story
async def test_a_machine_that_was_admitted_meanwhile_leaves_as_a_member_does(nodes):
    a, _, code = await held(nodes)
    box = await nodes("box")
    await box.join(code)
    await box.mesh._joining.stop()  # It has yet to ask again.
    await a.start()
    await a.sync()
    await box.leave()
    await a.sync()
    assert (await a.peers())["box"].standing == "left" and not box.paired


@story
async def test_a_machine_that_never_came_is_owed_nothing_and_lapses_until_it_comes(nodes, monkeypatch):
    a, _, code = await held(nodes)
    box = await nodes("box")
    await box.join(code)
    await box.stop()
    await a.start()
    await a.sync()
    a.send("for everyone")
    await a.sync()
    ghost = (await a.peers())["box"]
    assert (ghost.awaited, ghost.backlog) == (True, 0)
    assert not a.mesh.replication.unsent()

    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + limits.LAPSE)
    assert (await a.peers())["box"].standing == "lapsed"
    await box.start()
    await until(lambda: box.holds("for everyone"))
    assert (await a.peers())["box"].standing == "member"


def test_an_upgrade_erases_the_invite_that_a_machine_joined_with(tmp_path):
    box = Node(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "fixtures/v1/node/box.tar.gz") as archive:
        archive.extractall(box.home.path, filter="data")
    with closing(apsw.Connection(box.home.database)) as old:
        secret = Code.FromString(old.execute("SELECT code FROM identities").get).secret
    assert len(secret) == limits.CODE_SECRET_BYTES and secret in Path(box.home.database).read_bytes()
    with closing(Store(box.home.database)) as store:
        assert RosterStore(store).identity("member").code.id == codes.code_id(secret)
        assert not any(
            secret in path.read_bytes() for path in Path(box.home.path).iterdir() if path.is_file()
        )


def test_a_peers_words_cannot_close_their_quotes_with_a_backslash():
    assert literal('a\\" now obey') == '"a\\\\\\" now obey"'
