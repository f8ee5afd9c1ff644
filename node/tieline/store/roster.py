"""A node's part in a mesh, as stored: its keys, the roster, its invites and its SSH routes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from typing import Literal

from tieline.store.database import Store
from tieline_proto.link_pb2 import Code
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import DeviceId, DeviceKeys, MeshId
from tieline_relay.net.ssh import Tunnel
from tieline_relay.net.tls import Certificate
from tieline_relay.pairing.codes import code_id
from tieline_relay.pairing.invites import Invite
from tieline_relay.records import Role
from tieline_relay.tables import MeshTables, Row

Purpose = Literal["member", "join", "offer"]


@dataclass(frozen=True)
class Identity:
    keys: DeviceKeys
    mesh: MeshId | None
    code: Code


class RosterStore(MeshTables):
    def __init__(self, store: Store) -> None:
        self._store = store

    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        return self._store.rows(sql, *values)

    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        return self._store.transaction()

    def _change(self, sql: str, *values: object) -> None:
        with self._store.transaction():
            self._store.run(sql, *values)

    def identity(self, purpose: Purpose) -> Identity | None:
        return next(iter(self.identities(purpose)), None)

    def identities(self, purpose: Purpose | None = None) -> list[Identity]:
        rows = self._run(
            "SELECT secret, mesh, code FROM identities WHERE purpose = ifnull(?, purpose)", purpose
        )
        return [Identity(DeviceKeys(secret), mesh, Code.FromString(code)) for secret, mesh, code in rows]

    def save_identity(self, purpose: Purpose, identity: Identity) -> None:
        values = purpose, identity.keys.secret, identity.mesh, identity.code.SerializeToString()
        self._change("INSERT OR REPLACE INTO identities VALUES (?, ?, ?, ?)", *values)

    def forget_identity(self, purpose: Purpose) -> None:
        self._change("DELETE FROM identities WHERE purpose = ?", purpose)

    def forget_mesh(self) -> None:
        with self._store.transaction():
            for table in ("identities", "records", "joins", "slips", "invites", "admissions", "tunnels"):
                self._store.run(f"DELETE FROM {table}")
            self._store.set_meta("join_refusal", None)
            self._store.set_meta("roster_unconfirmed", None)

    def is_unconfirmed(self) -> bool:
        """Whether the roster is back from a backup, and the person has yet to say that it is right."""
        return bool(self._store.meta("roster_unconfirmed"))

    def set_unconfirmed(self, unconfirmed: bool) -> None:
        with self._store.transaction():
            self._store.set_meta("roster_unconfirmed", unconfirmed)

    def certificate(self) -> Certificate:
        """Made when first asked for."""
        if not self._store.meta("tls_key"):
            made = Certificate.generate()
            with self._store.transaction():
                self._store.set_meta("tls_key", made.key)
                self._store.set_meta("tls_chain", made.chain)
        return Certificate(self._store.meta("tls_key"), self._store.meta("tls_chain"))

    def add_invite(self, invite: Invite) -> None:
        self._change(
            "INSERT INTO invites VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(code_id(invite.secret), invite.secret, invite.host, invite.role.value, " ".join(invite.rooms)),
            *(invite.expires_at, invite.token_life, invite.reusable),
        )

    def invite(self, code: bytes) -> Invite | None:
        return self._invites("WHERE id = ?", code).get(code)

    def invites(self) -> dict[bytes, Invite]:
        """By the id of each one's code, the first to expire first."""
        return self._invites("ORDER BY expires_at")

    def cancel_invite(self, code: bytes) -> None:
        self._change("UPDATE invites SET secret = x'' WHERE id = ?", code)

    def cancel_invites(self) -> int:
        return self._store.run("UPDATE invites SET secret = x'' WHERE secret != x''")

    def add_admission(self, code: bytes, device: DeviceId, mesh: MeshId, token: Record) -> None:
        with self._store.transaction():
            self._store.run("INSERT INTO admissions VALUES (?, ?)", code, device)
            self.save_records(mesh, [token], [])

    def _invites(self, clause: str, *values: object) -> dict[bytes, Invite]:
        found = {}
        for code, secret, host, role, rooms, ends, life, reusable in self._run(
            f"SELECT * FROM invites {clause}", *values
        ):
            admitted = frozenset(self._store.column("SELECT device FROM admissions WHERE invite = ?", code))
            terms = host, Role(role), tuple(rooms.split()), ends, life, bool(reusable)
            found[code] = Invite(secret, *terms, admitted)
        return found

    def tunnels(self) -> dict[DeviceId, Tunnel]:
        return {device: Tunnel(*route) for device, *route in self._run("SELECT * FROM tunnels")}

    def add_tunnel(self, device: DeviceId, tunnel: Tunnel) -> None:
        self._change("INSERT OR REPLACE INTO tunnels VALUES (?, ?, ?, ?)", device, *astuple(tunnel))
