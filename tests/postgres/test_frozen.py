"""Every version opens the storage of every earlier one. tests/relay/freeze.py wrote the fixtures."""

import json
import shutil
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.support.light import link, with_crowd
from tests.support.postgres import sql
from tests.support.relays import Relay
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import DeviceKeys
from tieline_relay.roster import Roster

FROZEN = [Path(__file__).parents[1] / "fixtures" / version / "relay" for version in ["v1"]]
each_version = pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.parent.name)


def as_if_just_left():
    """A relay drops a parcel after 30 days, and the fixtures are older."""
    return f"UPDATE parcels SET kept_at = {time.time()}"


async def collect(crowd, relay, recipient_file):
    recipient = json.loads(recipient_file.read_text())
    roster = Roster(recipient["mesh"], [Record.FromString(bytes.fromhex(r)) for r in recipient["records"]])
    device = crowd.device(DeviceKeys(bytes.fromhex(recipient["secret"])), roster)
    device.pin(relay.listen)
    await link(device)
    assert (relay.code, device.got) == (None, [recipient["text"].encode()])


@each_version
@with_crowd
async def test_a_parcel_in_a_frozen_folder_reaches_its_recipient(lab, frozen, crowd):
    server = lab.machine("relay", up=False)
    folder = shutil.copytree(frozen / "folder", server.root / "state/relay")
    with closing(apsw.Connection(str(folder / "spool.db"))) as spool:
        spool.execute(as_if_just_left())
    await collect(crowd, Relay(lab, machine=server), frozen / "folder-recipient.json")


@each_version
@with_crowd
async def test_a_parcel_in_a_frozen_database_reaches_its_recipient(lab, url, frozen, crowd):
    sql(url, (frozen / "postgres.sql").read_text())
    sql(url, f"SET search_path = tieline; {as_if_just_left()}")
    await collect(crowd, Relay(lab, database=url), frozen / "postgres-recipient.json")
