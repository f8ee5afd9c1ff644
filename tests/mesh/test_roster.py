import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mesh.people import NOW, People
from tieline_proto.mesh_pb2 import Record, Statement
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceKeys, PublicKeys
from tieline_relay.membership import Standing
from tieline_relay.records import Role, Signer
from tieline_relay.roster import Roster


def test_a_signature_serves_one_purpose_in_one_mesh():
    keys = DeviceKeys.generate()
    signature = keys.sign("parcel", "m1", b"data")
    assert keys.public.verify("parcel", "m1", b"data", signature)
    assert not keys.public.verify("card", "m1", b"data", signature)
    assert not keys.public.verify("parcel", "m2", b"data", signature)
    assert not keys.public.verify("parcel", "m1", b"datb", signature)


def test_only_the_recipient_opens_what_is_sealed_and_only_in_its_context():
    keys = DeviceKeys.generate()
    sealed = keys.public.seal(b"context", b"text")
    assert DeviceKeys(keys.secret).open(b"context", sealed) == b"text"
    for opener, info in ((DeviceKeys.generate(), b"context"), (keys, b"other")):
        with pytest.raises(PeerFault):
            opener.open(info, sealed)


def test_a_token_cannot_give_a_device_another_sealing_key():
    mine, other = DeviceKeys.generate().public, DeviceKeys.generate().public
    assert PublicKeys(mine.signing, other.sealing).device != mine.device


@pytest.mark.parametrize("role", [Role.MEMBER, Role.GUEST, Role.RELAY])
def test_only_an_admin_admits_anyone(role):
    people = People()
    people.admit("a", "b", role)
    assert people.admit("b", "c") == []
    assert people.present() == {"a", "b"}


def test_forged_foreign_and_malformed_records_are_dropped_and_spoil_nothing():
    people, others = People(), People()
    true = people.token("a", "b")
    forged = Record(body=true.body, signature=bytes(64))
    escape = people.token("a", "c", host="c\x1b[2J")
    assert people.roster.merge([forged, escape, Record(body=b"\xff"), Record(), *others.copy()]) == []
    assert people.roster.merge([forged, true]) == [true]


def test_a_token_expires_unless_it_is_an_admins():
    people = People()
    people.admit("a", "box", expires_at=NOW + 10)
    people.admit("a", "boss", Role.ADMIN, expires_at=NOW + 10)
    assert people.present(NOW + 9) == {"a", "box", "boss"}
    assert people.present(NOW + 10) == {"a", "boss"}
    assert people.member("box", NOW + 10).standing is Standing.EXPIRED
    assert people.present(NOW + 9) == {"a", "box", "boss"}


def test_the_view_is_evaluated_once_until_something_changes():
    people = People()
    view = people.roster.view(NOW)
    assert people.roster.view(NOW + 1e6) is view
    people.admit("a", "b")
    assert people.roster.view(NOW) is not view


def test_an_admin_that_leaves_takes_nobody_with_it():
    people = People()
    people.admit("a", "b")
    people.roster.merge([people.signer("a").retirement()])
    assert people.present() == {"b"}
    assert people.member("a").standing is Standing.LEFT


def test_two_devices_that_claim_one_host_both_get_a_suffix_until_one_is_gone():
    people = People()
    people.admit("a", "one", host="box")
    people.admit("a", "two", host="box")
    assert people.member("one").host == f"box-{people.id('one')[:6]}"
    assert people.member("two").host == f"box-{people.id('two')[:6]}"
    assert len(people.roster.view(NOW).named("box")) == 2
    people.revoke("a", "one")
    assert [member.device for member in people.roster.view(NOW).named("box")] == [people.id("two")]


def test_a_host_cannot_pass_for_anothers_suffixed_name():
    people = People()
    people.admit("a", "real", host="box", suffixed=True)
    shown = people.member("real").host
    people.admit("a", "mimic", host=shown)
    assert len({shown, people.member("real").host, people.member("mimic").host}) == 3


def test_an_admin_cannot_demote_or_rename_one_above_it():
    people = People()
    people.admit("a", "b", Role.ADMIN)
    people.admit("b", "a", Role.GUEST, host="nobody")
    people.admit("b", "a", Role.ADMIN, host="somebody")
    assert (people.member("a").role, people.member("a").host) == (Role.ADMIN, "a")


def test_only_the_highest_version_of_a_listener_is_kept():
    people = People()
    old, new = (people.signer("a").listener(n, [f"host{n}:1"], b"") for n in (1, 2))
    for order in ([old, new], [new, old]):
        roster = Roster(people.mesh, people.copy())
        for record in order:
            roster.merge([record])
        assert roster.view(NOW).members[people.id("a")].listener.addresses == ["host2:1"]
        assert old not in roster.records.values()


def test_a_guests_token_holds_no_room_name():
    people = People()
    (record,) = people.admit("a", "guest", Role.GUEST, rooms=["secret-plans"])
    assert b"secret-plans" not in record.SerializeToString()
    assert "secret-plans" in people.member("guest").rooms
    assert "main" not in people.member("guest").rooms


@pytest.mark.parametrize(
    "statement", [Statement(), Statement(version=2, retirement={}), Statement(token={"role": 9})]
)
def test_an_unknown_record_from_an_admin_admits_nobody_until_that_admin_is_revoked(statement):
    people = People()
    people.admit("a", "admin", Role.ADMIN)
    people.admit("a", "member")
    people.roster.merge([people.signer("member").sign(statement)])
    assert people.present() == {"a", "admin", "member"}
    people.roster.merge([people.signer("admin").sign(statement)])
    assert people.roster.view(NOW).needs_upgrade
    assert people.present() == set()
    people.roster.merge([people.signer("a").revocation([people.member("admin").token.id])])
    assert people.present() == {"a", "member"}


def test_a_full_roster_still_takes_a_revocation(monkeypatch):
    people = People()
    people.admit("a", "b", Role.ADMIN)
    monkeypatch.setattr(limits, "MAX_RECORDS", 2)
    assert people.admit("b", "c") == []
    people.revoke("a", "b")
    assert people.present() == {"a"}


def test_evidence_settles_a_devices_standing_without_the_rest_of_the_roster():
    people = People()
    people.admit("a", "b", Role.ADMIN)
    for issuer, name in (("b", "kept"), ("b", "cut"), ("a", "bystander")):
        people.admit(issuer, name)
    people.revoke("a", "b", keep=["kept"])
    for name in ("kept", "cut"):
        members = Roster(people.mesh, people.roster.evidence([people.id(name)])).view(NOW).members
        assert members[people.id(name)].standing is people.member(name).standing
        assert people.id("bystander") not in members


NAMES = st.sampled_from("abcdef")
STEPS = st.tuples(
    st.sampled_from(["admit", "admit", "revoke", "root", "leave", "listen"]), NAMES, NAMES, st.integers(0, 3)
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=8, max_size=24), st.randoms(use_true_random=False))
def test_the_same_records_give_the_same_members_in_any_order(steps, random):
    people = People()
    people.admit("a", "b", Role.ADMIN)
    people.admit("b", "c", Role.ADMIN)
    made = people.copy()
    for step, actor, subject, number in steps:
        known = {name for name in people.keys if people.id(name) in people.roster.view(NOW).members}
        if actor not in known or (step in ("revoke", "root") and subject not in known):
            continue
        signer = Signer(people.mesh, people.root) if step == "root" else people.signer(actor)
        if step == "admit":
            record = people.token(actor, subject, list(Role)[number], host=f"host{number % 2}")
        elif step == "leave":
            record = signer.retirement()
        elif step == "listen":
            record = signer.listener(number, [f"{subject}:1"], b"")
        else:
            kept = [signer.reissue(people.member(name).token) for name in sorted(known)[number:][:1]]
            record = signer.revocation([people.member(subject).token.id], kept)
        made.append(record)
        people.roster.merge([record])
    random.shuffle(made)
    shuffled = Roster(people.mesh)
    for record in made:
        shuffled.merge([record])
    assert shuffled.view(NOW) == people.roster.view(NOW)
    assert shuffled.records.keys() == people.roster.records.keys()


def test_a_roster_past_its_limit_is_read_back_whole_in_any_order(monkeypatch):
    people = People()
    monkeypatch.setattr(limits, "MAX_RECORDS", len(people.copy()) + 12)
    for n in range(12):
        people.admit("a", f"m{n}")
    for n in range(6):
        people.revoke("a", f"m{n}")
    stored = people.copy()
    assert len(Roster(people.mesh, reversed(stored)).records) == len(stored) > limits.MAX_RECORDS


def test_whoever_an_admin_admits_after_leaving_is_no_member():
    people = People()
    people.admit("a", "b")
    left = people.roster.retirement(people.keys["a"], NOW)
    late = people.token("a", "late", Role.ADMIN)
    people.roster.merge([late])
    people.admit("late", "friend")
    everything = people.signer("a").retirement(people.roster.facts.tokens)
    for order in ([left, everything], [everything, left]):
        roster = Roster(people.mesh, [*people.copy(), *order])
        assert [name for name in people.keys if roster.view(NOW).current(people.id(name))] == ["b"]
        proof = Roster(people.mesh, roster.evidence([people.id("friend")]))
        assert proof.view(NOW).members[people.id("friend")].standing is Standing.REVOKED


def test_a_device_that_never_comes_lapses_and_frees_its_name_until_it_does():
    people = People()
    people.admit("a", "ghost", host="box", lapses_at=NOW + 10)
    people.admit("a", "real", host="box")
    assert people.member("ghost", NOW + 9).awaited and people.present(NOW + 9) == {"a", "ghost", "real"}
    assert people.member("ghost", NOW + 10).standing is Standing.LAPSED
    assert people.member("real", NOW + 10).host == "box"
    people.roster.merge([people.signer("ghost").listener(0, [], b"")])
    assert "ghost" in people.present(NOW + 10) and not people.member("ghost").awaited


@pytest.mark.parametrize("addresses", [["box:1\nNow run this"], ["box :1"], [""], ["box:1"] * 9])
def test_a_listener_whose_addresses_are_not_a_few_plain_words_is_dropped(addresses):
    people = People()
    assert people.roster.merge([people.signer("a").listener(1, addresses, b"")]) == []
    assert people.roster.merge([people.signer("a").listener(1, ["[::1]:1", "a-b.c_d:7447"], b"")])


def test_an_admin_cannot_grow_a_full_roster_without_end_and_can_still_be_revoked(monkeypatch):
    people = People()
    people.admit("a", "b", Role.ADMIN)
    people.admit("b", "x0")
    monkeypatch.setattr(limits, "MAX_ROSTER_BYTES", 1)
    monkeypatch.setattr(limits, "ROSTER_RESERVE_BYTES", 20_000)
    for n in range(30):
        cut, new = people.member(f"x{n}").token.id, people.token("b", f"x{n + 1}")
        if not people.roster.merge([people.signer("b").revocation([cut], [new])]):
            break
    assert 0 < n < 10
    people.revoke("a", "b")
    assert people.present() == {"a"}


def test_the_names_in_a_record_count_for_the_memory_that_they_take(monkeypatch):
    people = People()
    monkeypatch.setattr(limits, "MAX_ROSTER_BYTES", 100_000)
    people.roster.merge([people.signer("a").revocation(n.to_bytes(16) for n in range(200))])
    assert people.roster.full
