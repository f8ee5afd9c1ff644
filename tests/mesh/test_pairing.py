"""Invites, offers and listening, between nodes."""

import asyncio
import select
import socket
import time

import pytest

from tests.mesh.nodes import story, until
from tieline.errors import Conflict, Forbidden, Invalid, NotFound, TimedOut, Unavailable
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.pairing import codes


@story
async def test_after_a_join_each_side_knows_the_others_seats_and_mail_flows(nodes):
    a, b = await nodes.star("a", "b")
    assert "app@b#agent" in a.seats()
    assert "app@a#agent" in b.seats()
    sent = a.send("Which port?", "app@b", type="QUESTION")
    (entry,) = await until(b.read)
    assert (entry.text, entry.sender, entry.evidence) == ("Which port?", "app@a#agent", "remote")
    await until(lambda: a.states(sent) == ["read"])
    assert any(note.startswith("b (member, ") for note in a.notes())


@story
async def test_what_a_node_wrote_before_it_was_paired_stays_on_it(nodes):
    a, b = await nodes("a", listen=True), await nodes("b")
    a.send("a's own past")
    b.send("b's own past")
    await b.join(await a.invite("b"))
    a.send("for both")
    await b.sync()
    assert [entry.text for entry in b.read()] == ["for both"]
    assert not b.holds("a's own past")
    assert not a.holds("b's own past")


@story
async def test_a_node_listens_only_when_told_to(nodes):
    a = await nodes("a")
    for pairing in (a.invite("b"), a.offer()):
        with pytest.raises(Invalid, match="tieline up --listen"):
            await pairing
    assert a.mesh.listening is None
    assert not a.paired


@story
async def test_a_code_is_good_once_and_again_only_for_the_machine_that_used_it(nodes):
    a, b, c = await nodes("a", listen=True), await nodes("b"), await nodes("c")
    code = await a.invite("b")
    first = await b.join(code)
    assert (await b.join(code)).fingerprint == first.fingerprint
    with pytest.raises(Invalid, match="used already"):
        await c.join(code)
    assert not c.paired
    assert list(await a.peers()) == ["b"]


@story
async def test_of_several_machines_that_race_for_a_code_one_gets_in(nodes):
    a = await nodes("a", listen=True)
    code = await a.invite("b")
    racers = [await nodes(f"racer{n}") for n in range(4)]
    await asyncio.gather(*(racer.join(code) for racer in racers), return_exceptions=True)
    assert sum(racer.paired for racer in racers) == len(await a.peers()) == 1


@story
async def test_a_newcomer_that_missed_its_answer_gets_in_with_the_same_code(nodes, monkeypatch):
    a, b = await nodes("a", listen=True), await nodes("b")
    code = await a.invite("b")
    with monkeypatch.context() as patch, pytest.raises(ConnectionResetError):
        patch.setattr("tieline_relay.pairing.invites.open_welcome", _reset)
        await b.join(code)
    await b.stop()
    await b.start()
    await b.join(code)
    assert list(await a.peers()) == ["b"]


def _reset(*_):
    raise ConnectionResetError


@story
async def test_an_expired_or_altered_code_admits_nobody(nodes):
    a, b = await nodes("a", listen=True), await nodes("b")
    brief = await a.invite("b", valid=0.01)
    await asyncio.sleep(0.02)
    with pytest.raises(Invalid, match="has expired"):
        await b.join(brief)
    code = codes.read_code(codes.Kind.INVITE, await a.invite("b"))
    device, mesh = code.device.hex(), code.mesh.hex()
    wrong = codes.write_code(codes.Kind.INVITE, bytes(16), device, code.expires, code.contacts, mesh)
    with pytest.raises(Invalid, match="does not know it"):
        await b.join(wrong)
    assert not b.paired
    assert not await a.peers()


@story
async def test_a_code_given_to_the_machine_that_made_it_is_named(nodes):
    a = await nodes("a", listen=True)
    with pytest.raises(Invalid, match="made that offer"):
        await a.adopt(await a.offer())
    with pytest.raises(Invalid, match="made that invite"):
        await a.join(await a.invite("b"))


@story
async def test_a_join_that_cannot_reach_the_inviter_says_where_and_can_be_run_again(nodes):
    a, b = await nodes("a", listen=True), await nodes("b")
    code, address = await a.invite("b"), a.mesh.listening
    await a.stop()
    with pytest.raises(Unavailable, match=f"Cannot reach {address} .connection refused"):
        await b.join(code)
    assert not b.paired
    assert not (await b.listing()).notices
    with pytest.raises(TimedOut, match="Cannot reach"):
        await b.join(code, timeout=0.2)
    patient = asyncio.create_task(b.join(code, timeout=60))
    await asyncio.sleep(0.2)
    await a.start()
    assert (await patient).host == "b"


@story
async def test_more_machines_than_a_listener_lets_in_at_once_all_join(nodes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STRANGERS_OF_SOURCE", 1)
    a, holder = await nodes("a"), await nodes("holder", listen=True)
    await a.adopt(await holder.offer(), host="holder")
    code = await a.invite("ci", reusable=True)
    boxes = [await nodes("x") for _ in range(4)]
    await asyncio.gather(*(box.join(code, timeout=60) for box in boxes))
    assert len(await a.peers()) == 5


@story
async def test_a_node_must_leave_a_mesh_with_others_but_not_one_of_its_own(nodes):
    a, b = await nodes.star("a", "b")
    c = await nodes("c", listen=True)
    code = await c.invite("b")
    with pytest.raises(Conflict, match=r"in a mesh with a\. Run `tieline leave`"):
        await b.join(code)
    await c.join(await a.invite("c"))
    assert set(await a.peers()) == {"b", "c"}
    with pytest.raises(NotFound):
        await c.recovery_key()


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"role": "guest"}, "Add --room"),
        ({"rooms": ["main"]}, "Add --guest"),
        ({"role": "guest", "rooms": ["mian"]}, "Did you mean main"),
        ({"role": "admin", "token_expires": 60}, "never expires"),
        ({"role": "relay"}, "not a role"),
        ({"valid": -1}, "duration"),
        ({"host": "#@!"}, "cannot name a host"),
        ({"host": "x" * 49}, "48 characters"),
    ],
)
@story
async def test_an_invite_that_makes_no_sense_is_refused_and_starts_no_mesh(nodes, terms, cause):
    a = await nodes("a", listen=True)
    with pytest.raises((Invalid, NotFound), match=cause):
        await a.invite(**{"host": "b"} | terms)
    assert not a.paired


@story
async def test_only_an_admin_invites_or_adopts(nodes):
    _, b = await nodes.star("a", "b")
    c = await nodes("c", listen=True)
    for pairing in (b.invite("c"), b.adopt(await c.offer())):
        with pytest.raises(Forbidden, match=r"Run this on a\."):
            await pairing


@story
async def test_an_admin_that_cannot_be_dialled_adopts_a_newcomer_that_can(nodes):
    a, b, rival = await nodes("a"), await nodes("b", listen=True), await nodes("rival")
    code = await b.offer()
    assert (await a.adopt(code, host="Café Box")).host == b.mesh.me().name == "cafe-box"
    a.send("hello", "app@cafe-box")
    await until(b.read)
    await a.adopt(code)
    assert list(await a.peers()) == ["cafe-box"]
    with pytest.raises(Invalid, match="used already"):
        await rival.adopt(code)
    assert not rival.paired
    with pytest.raises(NotFound):
        await rival.recovery_key()


@story
async def test_an_adoption_that_fails_starts_no_mesh(nodes):
    a, b = await nodes("a"), await nodes("b", listen=True)
    brief = await b.offer(valid=0.01)
    await asyncio.sleep(0.6)
    with pytest.raises(Invalid, match="has expired"):
        await a.adopt(brief)
    code = await b.offer()
    await b.stop()
    with pytest.raises(Unavailable, match="Cannot reach"):
        await a.adopt(code)
    assert not a.paired


@story
async def test_a_member_holds_a_join_for_a_sleeping_admin_and_never_sees_the_secret(nodes):
    a, holder, c = await nodes("a"), await nodes("holder", listen=True), await nodes("c")
    await a.adopt(await holder.offer(), host="holder")
    code = await a.invite("c")
    await a.stop()
    assert (await c.join(code)).pending
    with pytest.raises(TimedOut, match="did not answer"):
        await c.join(code, timeout=0.05)
    assert not holder.holds(repr(codes.read_code(codes.Kind.INVITE, code).secret)[2:-1])
    for node in (c, holder):
        await node.stop()
        await node.start()
    await a.start()
    await until(lambda: c.paired and c.linked(holder))
    assert not (await c.listing()).notices


@story
async def test_a_join_through_a_carrier_returns_knowing_the_inviters_seats(nodes):
    a, carrier = await nodes("a"), await nodes("carrier", listen=True)
    await a.adopt(await carrier.offer(), host="carrier")
    assert "app@a#agent" in (await nodes.invited(a, "b")).seats()


@story
async def test_a_held_join_that_is_refused_later_says_so(nodes):
    a, holder = await nodes("a"), await nodes("holder", listen=True)
    await a.adopt(await holder.offer(), host="holder")
    code = await a.invite("c")
    await a.stop()
    first, second = await nodes("first"), await nodes("second")
    for node in (first, second):
        assert (await node.join(code)).pending
    await a.start()
    await until(lambda: first.paired and second.notes())
    assert "used already" in (await second.listing()).notices[0]


@story
async def test_a_reusable_invite_names_each_machine_apart_until_one_is_revoked(nodes):
    a = await nodes("a", listen=True)
    code = await a.invite("ci", reusable=True, token_expires=3600)
    hosts = [(await (await nodes("x")).join(code)).host for _ in range(2)]
    assert hosts[0] != hosts[1]
    assert all(host.startswith("ci-") and len(host) == 9 for host in hosts)
    assert all(peer.expires_at for peer in (await a.peers()).values())
    await a.revoke(hosts[0])
    with pytest.raises(Invalid, match="closed by a revocation"):
        await (await nodes("x")).join(code)


@story
async def test_two_machines_of_one_name_show_with_suffixes_and_the_bare_name_is_refused(nodes):
    a, one, other = await nodes.star("a", "box", "box")
    names = sorted(await a.peers())
    assert names == sorted(node.mesh.me().name for node in (one, other))
    for refused in (lambda: a.send("which?", "app@box"), lambda: a.revoke("box")):
        with pytest.raises(Conflict, match=f"{names[0]}.*{names[1]}"):
            await refused()
    a.send("you", f"app@{other.mesh.me().name}", direct=True)
    await until(other.read)
    await a.revoke(one.mesh.me().name)
    assert other.mesh.me().name == "box"


@story
async def test_a_paired_machine_keeps_its_name(nodes):
    _, b = await nodes.star("a", "b")
    with pytest.raises(Conflict, match="knows this machine as b"):
        await b.up(host="other")


@story
async def test_a_busy_port_changes_nothing_and_is_taken_at_start_once_it_is_free(nodes, monkeypatch):
    monkeypatch.setattr(limits, "TICK", 0.1)
    a, b = await nodes.star("a", "b")
    before = a.mesh.listening
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(Unavailable, match=f"Cannot listen on {busy}: address already in use"):
            await a.up(listen=busy)
        assert (a.mesh.listening, b.linked(a)) == (before, True)
        late = await nodes("late", listen=busy)
        assert "already in use" in late.mesh.listen_fault
        assert [finding.level for finding in late.mesh.findings() if finding.check == "listener"] == ["fault"]
    await until(lambda: late.mesh.listening == busy and not late.mesh.listen_fault)


@story
async def test_a_listener_that_moves_is_found_through_the_roster(nodes):
    a = await nodes("a", listen=True)
    b = await nodes.invited(a, "b", listen=True)
    c = await nodes.invited(a, "c")
    await until(lambda: c.linked(b))
    await c.stop()
    await b.up(listen="127.0.0.2:0")
    await b.sync()
    await c.start()
    await until(lambda: c.linked(b))
    assert (await c.peers())["b"].addresses == [b.mesh.listening]
    await b.up(listen="off")
    await until(lambda: not c.hub.view().members[b.hub.keys.device].listener.addresses)


@story
async def test_when_the_only_listener_moves_a_new_invite_shows_a_member_the_way(nodes):
    a, b = await nodes.star("a", "b")
    await b.stop()
    await a.up(listen="127.0.0.2:0")
    await b.start()
    b.send("written while lost")
    before, code = await b.fingerprint(), await a.invite("b")
    assert (await b.join(code)).fingerprint == before
    assert [entry.text for entry in await until(a.read)] == ["written while lost"]
    with pytest.raises(Conflict, match="in a mesh with a"):
        await b.join(code)


@story
async def test_nodes_link_again_by_themselves_after_either_restarts(nodes):
    a, b = await nodes.star("a", "b")
    for sleeper, awake in ((a, b), (b, a)):
        await sleeper.stop()
        sent = awake.send("while you were away")
        assert awake.states(sent) == ["unsent"]
        await sleeper.start()
        assert [entry.id for entry in await until(sleeper.read)] == [sent.id]


@story
async def test_sync_returns_when_all_has_moved_and_fails_when_nobody_can_be_reached(nodes):
    a, b = await nodes.star("a", "b")
    await a.stop()
    for n in range(300):
        b.send(f"{n} " + "x" * 1400)
    with pytest.raises(Unavailable, match=r"No machine could be reached: a: .*connection refused"):
        await b.sync(timeout=0)
    with pytest.raises(TimedOut):
        await b.sync(timeout=0.1)
    await a.start()
    assert [(peer.linked, peer.backlog) for peer in (await b.sync()).peers] == [(True, 0)]
    assert len(a.read()) == 300


@story
async def test_a_machine_that_wakes_from_sleep_does_not_trust_its_old_links(nodes, monkeypatch):
    monkeypatch.setattr(limits, "TICK", 0.1)
    a, b = await nodes.star("a", "b")
    (old,) = b.hub.links.values()
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 3600)
    await until(lambda: b.linked(a) and old not in b.hub.links.values())


@story
async def test_a_sleeper_finds_a_listener_that_was_paired_anew_at_the_same_address(nodes):
    a, old = await nodes("a"), await nodes("hub", listen=True)
    await a.adopt(await old.offer(), host="hub")
    sleeper = await nodes.invited(a, "sleeper")
    await sleeper.stop()
    await old.leave()
    await a.adopt(await old.offer(), host="hub")
    await sleeper.start()
    assert [(peer.host, peer.linked) for peer in (await sleeper.sync()).peers][:2] == [
        ("a", False),
        ("hub", True),
    ]


@story
async def test_a_proxy_is_not_asked_for_loopback(nodes, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        a, b = await nodes.star("a", "b")
        await until(lambda: b.linked(a))
        assert not select.select([proxy], [], [], 0)[0]


@story
async def test_an_adoption_that_breaks_off_leaves_a_token_that_can_be_revoked(nodes, monkeypatch):
    a, b = await nodes("a"), await nodes("b", listen=True)
    code = await b.offer()

    def hang_up(*_):
        raise PeerFault("it hangs up with the welcome in hand")

    with (
        monkeypatch.context() as patch,
        pytest.raises(Unavailable, match=r"may hold a token.*tieline revoke b"),
    ):
        patch.setattr("tieline_relay.pairing.offers.open_welcome", hang_up)
        await a.adopt(code, host="b", role="admin")
    assert (await a.peers())["b"].role == "admin"
    with pytest.raises(Conflict, match="other terms"):
        await a.adopt(code)
    await a.adopt(code, host="b", role="admin")
    assert len(a.hub.roster.facts.tokens) == 2


@story
async def test_a_listener_keeps_only_so_many_answered_joins(nodes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_JOINS", 2)
    a, holder = await nodes("a"), await nodes("holder", listen=True)
    await a.adopt(await holder.offer(), host="holder")
    for n in range(4):
        await nodes.invited(a, f"box{n}")
    assert holder.store.value("SELECT count(*) FROM joins") == 2
