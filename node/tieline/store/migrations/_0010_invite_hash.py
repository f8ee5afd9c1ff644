"""Keeps only a hash of the invite that this machine joined with, and adds `former_lanes`."""

from typing import Any

import apsw

from tieline_proto.link_pb2 import Code
from tieline_relay.keys import DeviceKeys
from tieline_relay.pairing.invites import redacted


def migrate(connection: apsw.Connection) -> None:
    connection.execute(
        "CREATE TABLE former_lanes (device TEXT, lane INTEGER, upto INTEGER, confirmed INTEGER NOT NULL,"
        " carried INTEGER NOT NULL, PRIMARY KEY (device, lane, upto)) WITHOUT ROWID"
    )
    rows: list[tuple[Any, ...]] = connection.execute(
        "SELECT purpose, secret, code FROM identities"
    ).fetchall()
    for purpose, secret, stored in rows:
        if (code := Code.FromString(stored)).mesh:
            kept = redacted(code, DeviceKeys(secret)).SerializeToString()
            connection.execute("UPDATE identities SET code = ? WHERE purpose = ?", (kept, purpose))
