"""The roster's rules at their edges, one at a time."""

from dataclasses import replace

import pytest

from tests.mesh.people import NOW, People
from tests.simulation.machine import keys_of
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay import limits
from tieline_relay.errors import Refused
from tieline_relay.keys import RootKey
from tieline_relay.membership import Standing
from tieline_relay.records import Role, Signer, is_host, record_id
from tieline_relay.roster import Roster


@pytest.fixture
def people():
    """a admitted the admin b, and b the member x."""
    people = People()
    people.admit("a", "b", Role.ADMIN)
    people.admit("b", "x")
    return people


def root(people):
    return Signer(people.mesh, people.root)


def token_id(people, name):
    return people.member(name).token.id


def test_a_root_key_that_is_not_the_meshs_signs_nothing(people):
    outsider = Signer(people.mesh, RootKey.generate())
    assert people.roster.merge([outsider.revocation([token_id(people, "a")])]) == []


def test_a_record_waits_for_its_signers_token_and_is_taken_once(people):
    a, b, x = people.copy()
    roster = Roster(people.mesh)
    assert roster.merge([x]) == [] and roster.merge([b]) == []
    assert roster.merge([a, a]) == [a, b, x]
    assert roster.merge([a, b, x]) == []
    assert roster.missing_from({record_id(b)}) == [a, x]


def test_only_the_latest_few_small_records_wait(people, monkeypatch):
    a, b, _ = people.copy()
    early = [people.token("b", name) for name in ("c", "d", "e", "ff")]
    monkeypatch.setattr(limits, "MAX_WAITING_RECORDS", 2)
    monkeypatch.setattr(limits, "MAX_WAITING_BYTES", early[0].ByteSize())
    roster = Roster(people.mesh, early)
    roster.merge([a, Record(body=b"\xff"), Record(body=a.body + b"\0")])
    assert roster.merge([b]) == [b, *early[1:3]]


@pytest.mark.parametrize("limit", ["MAX_RECORD_BYTES", "MAX_LISTENER_BYTES"])
def test_a_record_past_its_size_is_dropped(people, monkeypatch, limit):
    fits, over = (people.signer("x").listener(n, ["h" * n], b"") for n in (1, 2))
    monkeypatch.setattr(limits, limit, fits.ByteSize())
    assert people.roster.merge([fits, over]) == [fits]


def test_a_superseded_listener_is_not_reported_as_new_and_does_not_displace_a_retirement(people):
    x = people.signer("x")
    old, new, left = x.listener(1, ["a"], b""), x.listener(2, ["b"], b"cert"), x.retirement()
    assert people.roster.merge([left, old, new]) == [left, new]
    assert people.roster.merge([old]) == []
    assert (people.member("x").listener.certificate, people.member("x").standing) == (b"cert", Standing.LEFT)


def test_a_second_signature_of_a_known_record_changes_nothing(people):
    listener = people.signer("x").listener(1, ["a"], b"")
    assert people.roster.merge([listener, Record(body=listener.body, signature=bytes(64))]) == [listener]


@pytest.mark.parametrize("statement", [Statement(), Statement(retirement={}), Statement(listener={})])
def test_a_record_of_the_roots_that_means_nothing_here_admits_nobody(people, statement):
    people.roster.merge([root(people).sign(statement)])
    assert people.present() == set()


def test_a_chain_of_tokens_has_an_end(people, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHAIN", 3)
    assert people.admit("b", "c", Role.ADMIN)
    assert not people.admit("c", "d")


def test_a_full_roster_takes_only_a_revocation_that_cuts_a_standing_token(people, monkeypatch):
    people.admit("a", "c", Role.ADMIN)
    for name in "mn":
        people.admit("a", name)
    cut_off = people.signer("b")
    people.revoke("a", "b")
    people.admit("a", "b", Role.ADMIN, host="again")
    people.admit("b", "y")
    a, m, n, x, y = people.signer("a"), *(token_id(people, name) for name in "mnxy")
    futile = [people.token("a", "d"), cut_off.revocation([y]), people.signer("c").revocation([m])]
    futile += [signer.revocation([b"unknown", x]) for signer in (a, root(people))]
    futile.append(a.sign(Statement(version=2, revocation={"tokens": [m]})))
    cutting = [people.signer("b").revocation([m, y]), a.revocation([m]), root(people).revocation([n])]
    monkeypatch.setattr(limits, "MAX_RECORDS", len(people.copy()))
    assert people.roster.merge([*futile, *cutting]) == cutting


def test_a_roster_is_full_at_its_limit_of_bytes(people, monkeypatch):
    held = sum(len(record.body) for record in people.copy())
    for limit, full in (held + 1, False), (held, True):
        monkeypatch.setattr(limits, "MAX_ROSTER_BYTES", limit)
        assert people.roster.full is full


def test_of_a_strangers_evidence_only_a_few_records_of_standing_signers_are_checked(people, monkeypatch):
    a, b, x = people.copy()
    monkeypatch.setattr(limits, "MAX_EVIDENCE", 3)
    assert people.roster.sift([Record(body=b"\xff"), x, b, a]) == [x, b]
    people.revoke("a", "b")
    assert people.roster.sift([a, b, x]) == [a, b]


@pytest.mark.parametrize("unsound", ["malformed", "no token", "newer", "from outside", "from a member"])
def test_a_revocation_issues_tokens_that_hang_from_its_own_up_to_the_first_unsound_one(people, unsound):
    admin, member = people.token("a", "admin", Role.ADMIN), people.token("a", "member")

    def granted(name):
        return Statement.FromString(people.token("a", name).body)

    def below(record, issuer, name):
        return Signer(people.mesh, people.keys[issuer], record_id(record)).sign(granted(name))

    odd = {
        "malformed": Record(body=b"\xff"),
        "no token": people.signer("a").retirement(),
        "newer": people.signer("a").sign(Statement(version=2, token=granted("newer").token)),
        "from outside": people.token("b", "outsider"),
        "from a member": below(member, "member", "usurper"),
    }
    listed = [admin, member, below(admin, "admin", "deep"), odd[unsound], people.token("a", "late")]
    people.roster.merge([people.signer("a").revocation([], listed)])
    assert people.present() == {"a", "b", "x", "admin", "member", "deep"}


def test_evidence_holds_a_devices_address_and_leaving_and_nobody_elses(people):
    own = [people.signer("x").listener(1, ["x"], b""), people.signer("x").retirement()]
    chain = people.copy()
    assert people.roster.evidence([people.id("x")]) == chain
    people.roster.merge([*own, people.signer("a").listener(1, ["a"], b"")])
    assert people.roster.evidence([people.id("x")]) == [*chain, *own]


def test_evidence_of_a_cut_holds_the_revokers_own_token(people):
    people.admit("a", "c", Role.ADMIN)
    futile = people.signer("c").revocation([token_id(people, "b")])
    people.roster.merge([futile])
    assert futile in Roster(people.mesh, people.roster.evidence([people.id("x")])).records.values()


def test_a_view_lasts_from_one_expiry_to_the_next(people):
    for n in 1, 2, 3, 4:
        people.admit("a", f"box{n}", expires_at=NOW + n)
    for moment, left in (2, 2), (1.5, 3), (2, 2), (3, 1), (0, 4), (4, 0):
        view = people.roster.view(NOW + moment)
        assert len(people.present(NOW + moment)) == 3 + left
        assert people.roster.view(NOW + moment + 0.25) is view
    assert people.roster.merge(people.copy()) == [] and people.roster.view(NOW + 9) is view


def test_a_device_stands_on_its_best_token(people):
    people.admit("a", "x", Role.GUEST)
    assert people.member("x").role is Role.MEMBER
    people.admit("a", "x", host="nearer", expires_at=NOW + 1)
    assert [people.member("x", NOW + n).host for n in (0, 1)] == ["nearer", "x"]


def test_a_token_keeps_its_terms_to_the_millisecond(people):
    people.admit("a", "g", Role.GUEST, rooms=["one", "two"], expires_at=NOW + 0.125, suffixed=True)
    token = people.member("g").token
    assert (token.admitted_at, token.expires_at, token.suffixed) == (NOW, NOW + 0.125, True)
    assert "one" in token.rooms and "two" in token.rooms
    assert not people.member("x").token.suffixed and people.member("x").token.expires_at is None


def test_a_host_name_is_short_plain_and_in_lower_case():
    good = "a", "é", "हिन्दी", "box-1.a_b", "h" * limits.MAX_HOST
    bad = "", "Box", "a b", "a@b", "a\x1b", "h" * (limits.MAX_HOST + 1)
    assert [name for name in (*good, *bad) if is_host(name)] == list(good)


def test_a_bare_host_name_goes_to_the_one_present_device_that_claims_it(people):
    def hosts(*devices):
        return [people.member(name).host.removesuffix(people.id(name)[:6]) for name in devices]

    people.admit("a", "pooled", host="box", suffixed=True)
    people.admit("a", "old", host="box", expires_at=NOW)
    assert hosts("pooled", "old") == ["box-", "box"]
    people.admit("a", "new", host="box")
    assert hosts("pooled", "old", "new") == ["box-", "box-", "box"]
    assert people.roster.view(NOW).named(people.member("old").host) == [people.member("old")]


def test_only_the_hosts_that_clash_get_a_whole_id(people):
    people.admit("a", "real", host="box", suffixed=True)
    shown = people.member("real").host
    people.admit("a", "mimic", host=shown)
    assert (people.member("mimic").host, people.member("x").host) == (f"{shown}-{people.id('mimic')}", "x")


def test_a_machine_does_not_revoke_itself(people):
    with pytest.raises(Refused, match="b is this machine"):
        people.plan("b", "b", root=people.root)


def test_a_plan_lists_those_kept_and_only_those_that_fall_with_it(people):
    people.admit("b", "y")
    people.admit("b", "lapsed", expires_at=NOW)
    plan = people.plan("a", "b", keep=["y"])
    assert [[member.host for member in group] for group in (plan.kept, plan.cut)] == [["y"], ["x"]]


def test_a_device_that_has_expired_or_left_cannot_be_kept(people):
    people.admit("b", "lapsed", expires_at=NOW)
    people.roster.merge([people.signer("x").retirement()])
    for name in "lapsed", "x":
        with pytest.raises(Refused, match="cannot be kept"):
            people.plan("a", "b", keep=[name])


def test_the_target_cannot_keep_itself_by_a_token_of_its_own(people):
    people.admit("b", "b")
    with pytest.raises(Refused, match="not below"):
        people.plan("a", "b", keep=["b"])


def test_a_kept_device_gets_its_least_trusted_token_again(people):
    people.admit("b", "x", Role.ADMIN)
    for rooms, end in (["one", "two"], NOW + 1), (["one"], None), (["one"], NOW + 2), (["one"], NOW + 3):
        people.admit("b", "y", Role.GUEST, rooms=rooms, expires_at=end)
    people.revoke("a", "b", keep=["x", "y"])
    assert (people.member("x").role, people.member("y").token.expires_at) == (Role.MEMBER, NOW + 2)


def test_the_machine_with_the_recovery_key_gets_one_new_token(people):
    plan = people.revoke("x", "a", keep=["x"], root=people.root)
    assert len(Statement.FromString(plan.record.body).revocation.reissued) == 1


def test_a_token_that_is_cut_already_does_not_stand_in_a_revokers_way(people):
    (second,) = people.admit("a", "x")
    people.roster.merge([people.signer("a").revocation([record_id(second)])])
    people.revoke("b", "x")
    assert people.member("x").standing is Standing.REVOKED


def test_only_those_above_that_are_admins_still_are_named_as_able_to_revoke(people):
    people.admit("a", "m")
    with pytest.raises(Refused, match=r"cannot revoke x, .* on a or b, or add"):
        people.plan("m", "x")
    people.roster.merge([people.signer("a").retirement()])
    with pytest.raises(Refused, match="on b, or add"):
        people.plan("m", "x")
    demoted = people.signer("a").reissue(replace(people.member("b").token, role=Role.MEMBER))
    people.roster.merge([people.signer("a").revocation([token_id(people, "b")], [demoted])])
    with pytest.raises(Refused, match="Only the recovery key"):
        people.plan("b", "x")


def test_a_revocation_that_the_roster_cannot_take_is_refused(people, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", max(record.ByteSize() for record in people.copy()))
    with pytest.raises(Refused, match="cannot take this revocation"):
        people.plan("a", "b", keep=["x"])


def test_a_revocation_is_refused_if_a_device_to_keep_would_fall(people):
    same_again = people.signer("a").reissue(people.member("x").token)
    people.roster.merge([people.signer("a").revocation([record_id(same_again)])])
    with pytest.raises(Refused, match="cannot take this revocation"):
        people.plan("a", "b", keep=["x"])


def test_a_record_is_signed_as_rosters_that_are_stored_have_it():
    key = RootKey(bytes(RootKey.SECRET_BYTES))
    record = Signer(key.mesh, key).token(keys_of("guest").public, "guest", Role.GUEST, NOW, rooms=["main"])
    assert "main" in Roster(key.mesh, [record]).facts.tokens[record_id(record)].rooms
    assert record.signature.hex()[:16] == "39ef716e3fbe0950"
