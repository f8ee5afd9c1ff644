"""Relay processes on one database, with each light device held to one of them."""

import json

import pytest

from tests.relay.meshes_contract import MeshesContract, met
from tests.support.light import link, until, with_crowd
from tests.support.postgres import PASSWORD, sql
from tests.support.relays import Relay
from tieline_proto.link_pb2 import Frame, JoinAnswer, JoinRequest
from tieline_relay.limits import LINK_VERSION
from tieline_relay.net.dial import Direct, dial


@pytest.fixture
def relay(lab, url):
    return Relay(lab, database=url)


@pytest.fixture
def sibling(lab, url, relay):
    return Relay(lab, "--address", relay.listen, database=url)


class TestPostgres(MeshesContract):
    @pytest.fixture(autouse=True)
    def _server(self, server):
        self.server = server

    def files(self, relay):
        assert [path.name for path in relay.machine.root.rglob("*") if path.is_file()] == ["relay.log"]
        return (self.server.folder / "data/pg_wal").iterdir()


async def apart(crowd, code, sibling, size=2):
    """The admin is linked to the first process, and the others to its sibling."""
    admin, *others = await crowd.mesh(code, size)
    for other in others:
        other.pin(sibling.listen)
    await link(admin, *others)
    return admin, *others


def problem(device):
    return next(iter(device.dialler.lines.values())).problem


@with_crowd
async def test_a_parcel_left_at_one_is_pushed_to_a_device_on_the_other(relay, sibling, crowd):
    here, there = await apart(crowd, sibling.code, sibling)
    assert [[line["device"] for line in each.events("link_up")] for each in (relay, sibling)] == [
        [here.id],
        [there.id],
    ]
    # With no push each would wait two minutes, for the next inventory.
    for number in range(1, 21):
        here.send(b"%d" % number)
        await until(lambda number=number: here.progress(there, number) == "confirmed")
    assert there.got == [b"%d" % number for number in range(1, 21)]
    assert relay.manage("--meshes")["meshes"][0]["spool_bytes"] == 0
    assert not sibling.events("address_changed")


@with_crowd
async def test_a_newcomer_at_one_reaches_its_inviter_at_the_other(relay, sibling, crowd):
    (admin,) = await crowd.mesh(relay.code, 1)
    admin.hub.desk.redeem = lambda request, now: b"welcome"
    await link(admin)
    ((_, line),) = admin.dialler.lines.items()
    route = Direct(sibling.listen, line.routes[0].certificate)
    request = Frame(join=JoinRequest(version=LINK_VERSION, mesh=admin.mesh, inviter=admin.id, code=b"code"))
    answer = JoinAnswer(held=True)
    while answer.held:
        async with dial([route], request, "answer") as (_, frame):
            answer = frame.answer
    assert answer.welcome == b"welcome"


@with_crowd
async def test_a_revocation_at_one_ends_a_link_at_the_other(relay, sibling, crowd):
    admin, stolen = await apart(crowd, relay.code, sibling)
    admin.revoke(stolen)
    await until(lambda: not stolen.hub.links)
    assert "no longer in the mesh" in sibling.events("link_down")[0]["reason"]


@with_crowd
async def test_a_process_that_was_cut_off_catches_up_before_it_takes_a_link(lab, url, relay, crowd):
    sql(url, f"CREATE USER flaky SUPERUSER PASSWORD '{PASSWORD}'")
    sibling = Relay(lab, "--address", relay.listen, database=url.replace("relay:", "flaky:"))
    admin, member, stolen = await apart(crowd, relay.code, sibling, 3)
    sql(url, "ALTER USER flaky NOLOGIN")
    sql(url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'flaky'")
    await until(lambda: "turning connections away" in problem(stolen) and not member.hub.links)
    assert (relay.ready(), sibling.ready()) == (True, False)

    admin.revoke(stolen)
    admin.send(b"while you were out")
    await until(lambda: admin.progress(member, 1) == "carried")
    await admin.hang_up()
    sql(url, "ALTER USER flaky LOGIN")
    await until(lambda: member.got and not stolen.hub.view().current(stolen.id))
    assert (member.got, stolen.got) == ([b"while you were out"], [])
    assert [line["device"] for line in sibling.events("link_up")].count(stolen.id) == 1


@with_crowd
async def test_a_mesh_whose_roster_cannot_be_read_is_told_to_wait_not_that_it_is_unknown(url, relay, crowd):
    here, _ = await met(crowd, relay.code)
    sql(url, "ALTER TABLE tieline.records RENAME TO mislaid")
    sql(url, "SELECT pg_notify('tieline', %s)", json.dumps(["mesh", here.mesh]))
    await until(lambda: "turning connections away" in problem(here))
    sql(url, "ALTER TABLE tieline.mislaid RENAME TO records")
    await link(here)
    assert relay.events("roster_not_read") and not relay.events("database_lost")


@with_crowd
async def test_an_outage_confirms_nothing_loses_nothing_and_kills_nobody(server, relay, crowd):
    here, away = await met(crowd, relay.code)
    here.send(b"before")
    await until(lambda: here.progress(away, 1) == "carried")
    server.crash()
    try:
        here.send(b"during")
        await until(lambda: "turning connections away" in problem(here) and relay.events("database_away"))
        assert (here.progress(away, 2), relay.ready()) == ("unsent", False)
    finally:
        server.start()
    await until(lambda: here.progress(away, 2) == "carried")
    await here.hang_up()
    await link(away)
    assert away.got == [b"before", b"during"]

    server.crash()
    try:
        assert relay.stop() == 0
    finally:
        server.start()
    assert PASSWORD not in relay.log() and "Traceback" not in relay.log()


@with_crowd
async def test_a_database_that_comes_back_behind_is_given_the_revocation_again(server, url, relay, crowd):
    admin, stolen = await met(crowd, relay.code)
    sql(url, "CREATE TABLE tieline.backup AS TABLE tieline.records")
    revocations = "SELECT id FROM tieline.records EXCEPT SELECT id FROM tieline.backup"
    admin.revoke(stolen)
    await until(lambda: sql(url, revocations))
    await admin.hang_up()
    sql(url, f"DELETE FROM tieline.records WHERE id IN ({revocations})")
    server.crash()
    server.start()
    await until(lambda: sql(url, revocations))


def test_a_process_ends_rather_than_serve_from_another_relays_database(server, url, relay):
    sql(url, "DELETE FROM tieline.identity")
    server.crash()
    server.start()
    assert relay.process.wait(60) == 1
    assert "no longer holds this relay's identity" in relay.log().splitlines()[-1]
