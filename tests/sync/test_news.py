"""Which roster records an envelope brings when they do not all fit."""

import pytest

from tieline_proto.mesh_pb2 import Statement
from tieline_relay.records import Role, record_id
from tieline_relay.sync import news


@pytest.fixture(autouse=True)
def one_record_fits(monkeypatch):
    monkeypatch.setattr(news, "RECORD_BYTES", 1)


def revokes(record):
    return Statement.FromString(record.body).HasField("revocation")


def test_a_parcel_waits_until_cards_have_brought_all_revocations_but_the_last(world):
    thieves = world.add("c", "d")
    known = set(world.admin.roster.records)
    world.add("e", "f")
    told = news.RosterNews(world.admin.roster)
    assert told.beyond(known).for_parcel == []
    for thief in thieves:
        world.revoke(world.admin, thief)
    told.roster_changed()
    (first,), for_parcel = told.beyond(known)
    assert revokes(first) and for_parcel is None
    (last,) = told.beyond({*known, record_id(first)}).for_parcel
    assert revokes(last) and last != first


def test_the_token_of_a_revocations_signer_goes_ahead_of_other_records(world):
    thief = world.add("c")
    known = set(world.admin.roster.records)
    world.add("d", "e")
    earlier = set(world.admin.roster.records)
    signer = world.add("second", role=Role.ADMIN)
    (token,) = signer.roster.missing_from(earlier)
    world.revoke(signer, thief)
    told = news.RosterNews(signer.roster)
    assert told.beyond(known) == ([token], None)
    (revocation,) = told.beyond({*known, record_id(token)}).for_parcel
    assert revokes(revocation)


def test_records_are_added_until_they_reach_the_limit(world, monkeypatch):
    known = set(world.admin.roster.records)
    world.add("c", "d", "e")
    missing = world.admin.roster.missing_from(known)
    monkeypatch.setattr(news, "RECORD_BYTES", missing[0].ByteSize() + missing[1].ByteSize())
    assert news.RosterNews(world.admin.roster).beyond(known).for_card == missing[:2]
