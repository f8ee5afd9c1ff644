"""A machine's name and role change, and it is not paired again."""

import pytest

from tests.mesh.people import NOW, People
from tests.support.machines import until
from tests.support.relays import Relay
from tieline import version
from tieline_relay.amending import plan_naming, plan_role
from tieline_relay.errors import Refused
from tieline_relay.membership import Standing
from tieline_relay.records import Role
from tieline_relay.roster import Roster


@pytest.fixture
def people():
    """a admitted the admins b and x, and b admitted c."""
    made = People()
    for issuer, name, role in [("a", "b", Role.ADMIN), ("a", "x", Role.ADMIN), ("b", "c", Role.MEMBER)]:
        made.admit(issuer, name, role)
    return made


def rename(people, by, target, host):
    people.roster.merge([plan_naming(people.roster, people.keys[by], people.id(target), host, NOW)])


def give(people, by, target, role, *rooms):
    people.roster.merge([plan_role(people.roster, people.keys[by], people.id(target), role, rooms, NOW)])


def facts(roster):
    return {(it.host, it.role.value) for it in roster.view(NOW).members.values() if it.standing == "member"}


def test_names_and_roles_go_there_and_back_and_every_order_of_records_agrees(people):
    rename(people, "a", "a", "desk")
    rename(people, "a", "b", "first")
    rename(people, "b", "b", "second")
    rename(people, "b", "c", "box")
    for role, *rooms in [(Role.MEMBER,), (Role.GUEST, "main"), (Role.MEMBER,), (Role.ADMIN,), (Role.MEMBER,)]:
        give(people, "a", "b", role, *rooms)
        assert people.member("b").role is role and ("main" in people.member("b").rooms) == bool(rooms)
    expected = {("desk", "admin"), ("x", "admin"), ("second", "member"), ("box", "member")}
    assert facts(people.roster) == facts(Roster(people.mesh, people.copy()[::-1])) == expected
    assert people.admit("b", "d") == []


def test_only_an_admin_above_a_machine_changes_it(people):
    before = facts(people.roster)
    for by, target in [("x", "c"), ("b", "a"), ("c", "c"), ("c", "b")]:
        with pytest.raises(Refused):
            rename(people, by, target, "taken")
        with pytest.raises(Refused):
            give(people, by, target, Role.GUEST, "main")
        people.roster.merge([people.signer(by).naming(people.member(target).token.id, "taken", 9)])
    people.roster.merge([people.signer("a").naming(people.member("c").token.id, "c\x1b[2J", 9)])
    with pytest.raises(Refused, match="Run this on a"):
        give(people, "b", "b", Role.MEMBER)
    assert facts(people.roster) == before


def test_a_name_outlasts_the_admin_that_gave_it_and_a_copy_of_its_keys_gives_no_more(people):
    rename(people, "b", "c", "box")
    late = people.signer("b").naming(people.member("c").token.id, "late", 9)
    people.roster.merge([people.roster.retirement(people.keys["b"], NOW), late])
    assert people.member("c").host == "box"
    people.revoke("a", "b", keep=["c"])
    assert (people.member("c").host, people.member("c").standing) == ("box", Standing.MEMBER)


def test_a_change_of_role_brings_back_nobody_who_was_revoked(people):
    people.revoke("b", "c")
    give(people, "a", "b", Role.MEMBER)
    assert people.present() == {"a", "b", "x"}


def test_real_machines_change_names_and_roles_with_mail_under_way(lab):
    desk, box = lab.machine("desk"), lab.machine("box")
    assert "is called desk" in desk.run("adopt", Relay(lab).code).stdout
    invite = desk.call("Invite", host="box")
    assert "will be called box" in invite["notices"][0]
    box.call("Join", code=invite["code"], timeout=60)
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")

    def peer(machine, host):
        return next((it for it in machine.call("Peers")["peers"] if it["host"] == host), {})

    until(lambda: "api@box#dev" in lead.seats() and peer(desk, "box")["version"], "the box")
    until(lambda: (peer(desk, "box")["carriers"], peer(desk, "relay")["transport"]) == (["relay"], "tls"))
    assert {it["version"] for it in desk.call("Peers")["peers"]} == {version.__version__}
    assert "via relay" in desk.run("peers").stdout

    asked = lead.send("QUESTION", "Which port?", to=["api@box#dev"])["id"]
    until(dev.inbox, "the question")
    assert "Another machine" in desk.fails("rename", "box", "Relay") and "on desk" in box.fails(
        "rename", "mine"
    )
    desk.run("rename", "box", "Build Box")
    desk.call("Rename", name="laptop")
    until(lambda: dev.call("Whoami")["address"] == "api@build-box#dev", "the box to hear")
    dev.reply(asked, "8080")
    assert [(it["from"], it["text"]) for it in until(lead.inbox)] == [("api@build-box#dev", "8080")]

    desk.run("role", "build-box", "admin")
    until(lambda: box.call("Peers")["this_machine"]["role"] == "admin", "the promotion")
    assert box.call("Invite", host="third") and box.call("Invites")["invites"]

    # What a guest may not read does not go, and its writer is told.
    lead.call("Rooms", action="create", room="release")
    desk.call("Trust", host="build-box", allow=["approve"])
    box.down()
    private = lead.send("QUESTION", "Only for a member", to=["api@build-box#dev"], direct=True)["id"]
    desk.run("role", "build-box", "guest", "--room", "release")
    assert set(lead.states(private).values()) == {"undeliverable"}
    assert not desk.call("Trust")["machines"][0]["approve"]
    box.up()
    until(lambda: box.call("Peers")["this_machine"]["rooms"] == ["release"], "the demotion")
    assert not box.call("Invites")["invites"]
    dev.call("Rooms", action="join", room="release")
    lead.send("FACT", "Not for guests", room="main")
    lead.send("FACT", "Shipped", room="release")

    def heard():
        return [entry["text"] for entry in box.operator().call("History")["entries"]]

    until(lambda: "Shipped" in heard(), "the shared room's entry")
    assert "Not for guests" not in heard()
    desk.call("SetRole", host="build-box", role="member")
    until(lambda: "Not for guests" in heard(), "the history")
    assert heard().count("Which port?") == heard().count("Shipped") == 1
