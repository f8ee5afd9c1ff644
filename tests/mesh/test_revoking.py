import pytest

from tests.mesh.people import NOW, People
from tieline_relay.errors import Refused
from tieline_relay.keys import RootKey
from tieline_relay.membership import Standing
from tieline_relay.records import Role


@pytest.fixture
def people():
    """a admitted the admin b and the member m. b admitted x and y."""
    people = People()
    people.admit("a", "b", Role.ADMIN)
    for issuer, name in (("a", "m"), ("b", "x"), ("b", "y")):
        people.admit(issuer, name)
    return people


def test_a_revocation_cuts_everything_below_but_what_is_kept(people):
    before = people.member("x")
    plan = people.revoke("a", "b", keep=["x"])
    assert people.present() == {"a", "m", "x"}
    assert [member.host for member in plan.cut] == ["y"]
    after = people.member("x")
    assert (after.role, after.host, after.admitted_at) == (before.role, before.host, before.admitted_at)


@pytest.mark.parametrize(("by", "target"), [("b", "a"), ("b", "m"), ("m", "x"), ("x", "b")])
def test_a_revocation_from_a_key_that_is_not_above_has_no_effect(people, by, target):
    people.roster.merge([people.signer(by).revocation([people.member(target).token.id])])
    assert people.present() == set("abmxy")


def test_a_revoke_that_would_fail_names_who_can_do_it(people):
    with pytest.raises(Refused, match="Run this on a,"):
        people.plan("b", "m")
    with pytest.raises(Refused, match="Only the recovery key"):
        people.plan("b", "a")


def test_a_device_with_a_second_token_is_not_reported_revoked(people):
    people.admit("a", "x")
    with pytest.raises(Refused, match="would stay a member"):
        people.plan("b", "x")
    people.revoke("a", "x")
    assert "x" not in people.present()


def test_a_revoked_admin_can_backdate_nothing(people):
    thief = people.signer("b")
    old_token = people.member("x").token.id
    people.revoke("a", "b", keep=["x"])
    people.admit("b", "friend", Role.ADMIN)
    people.roster.merge(
        [
            thief.token(people.keys["b"].public, "b", Role.ADMIN, 0),
            thief.revocation(
                [old_token, people.member("x").token.id], [thief.reissue(people.member("y").token)]
            ),
        ]
    )
    assert people.present() == {"a", "m", "x"}


def test_a_device_revoked_before_cannot_be_kept(people):
    people.revoke("b", "x")
    with pytest.raises(Refused, match="revoked before"):
        people.plan("a", "b", keep=["x"])


def test_a_device_that_fell_with_its_admin_can_be_kept_by_revoking_that_admin_again(people):
    people.revoke("a", "b")
    people.revoke("a", "b", keep=["y"])
    assert people.present() == {"a", "m", "y"}


def test_only_devices_below_the_target_can_be_kept(people):
    for name in ("m", "b"):
        with pytest.raises(Refused, match="not below"):
            people.plan("a", "b", keep=[name])


def test_the_recovery_key_cuts_the_first_machine_and_leaves_an_admin_who_can_revoke_the_rest(people):
    people.revoke("m", "a", keep=["b", "x"], root=people.root)
    assert people.present() == {"m", "b", "x"}
    assert people.member("m").role is Role.ADMIN
    people.revoke("m", "b")
    assert people.present() == {"m", "x"}


def test_the_recovery_key_does_not_bring_back_a_revoked_machine(people):
    people.revoke("a", "m")
    with pytest.raises(Refused, match="This machine was revoked"):
        people.plan("m", "a", root=people.root)


def test_another_meshs_recovery_key_is_refused(people):
    with pytest.raises(Refused, match="another mesh"):
        people.plan("m", "a", root=RootKey.generate())


def test_a_device_that_left_can_still_be_revoked(people):
    people.roster.merge([people.signer("m").retirement()])
    people.revoke("a", "m")
    assert people.member("m", NOW).standing is Standing.REVOKED


def test_a_kept_device_loses_the_promotion_that_a_thief_gave_it():
    people = People()
    people.admit("a", "b")
    people.admit("a", "visitor", Role.GUEST, rooms=["lobby"])
    people.admit("a", "visitor", Role.ADMIN)
    people.revoke("b", "a", keep=["visitor"], root=people.root)
    assert people.member("visitor").role is Role.GUEST


def test_nothing_that_a_cut_token_signed_is_worth_checking_as_evidence():
    people = People()
    people.admit("a", "thief", Role.ADMIN)
    junk, sound = people.signer("thief").revocation([bytes(16)]), people.token("a", "b")
    people.revoke("a", "thief")
    assert people.roster.sift([junk, sound]) == [sound]


def test_a_roster_that_is_full_of_bytes_takes_only_a_revocation_that_cuts(monkeypatch):
    people = People()
    people.admit("a", "b")
    monkeypatch.setattr("tieline_relay.limits.MAX_ROSTER_BYTES", 2000)
    assert not people.admit("a", "c")
    assert not people.roster.merge([people.signer("a").revocation([bytes(16)])])
    assert people.roster.merge([people.signer("a").revocation([people.member("b").token.id])])
