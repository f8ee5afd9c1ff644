"""A node's part in a mesh, as stored: its keys, the roster, its invites and its SSH routes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from typing import Literal

from tieline.store.database import Store
from tieline_proto.link_pb2 import Code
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
        """The keys are overwritten, not just unlinked, as the roster may still honour what they sign."""
        self._store.run("PRAGMA secure_delete = ON")
        try:
            with self._store.transaction():
                for table in ("identities", "records", "joins", "invites", "admissions", "tunnels"):
                    self._store.run(f"DELETE FROM {table}")
                self._store.set_meta("join_refusal", None)
        finally:
            self._store.run("PRAGMA secure_delete = OFF")

    def former(self) -> dict[str, str]:
        return dict(self._store.rows("SELECT device, host FROM former_hosts"))

    def add_former(self, hosts: Mapping[DeviceId, str]) -> None:
        with self._store.transaction():
            self._store.run_many("INSERT OR REPLACE INTO former_hosts VALUES (?, ?)", hosts.items())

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
        for _, secret, host, role, rooms, ends, life, reusable in self._run(
            "SELECT * FROM invites WHERE id = ?", code
        ):
            admitted = frozenset(self._store.column("SELECT device FROM admissions WHERE invite = ?", code))
            return Invite(
                secret, host, Role(role), tuple(rooms.split()), ends, life, bool(reusable), admitted
            )
        return None

    def add_admission(self, code: bytes, device: DeviceId) -> None:
        self._change("INSERT INTO admissions VALUES (?, ?)", code, device)

    def tunnels(self) -> dict[DeviceId, Tunnel]:
        return {device: Tunnel(*route) for device, *route in self._run("SELECT * FROM tunnels")}

    def add_tunnel(self, device: DeviceId, tunnel: Tunnel) -> None:
        self._change("INSERT OR REPLACE INTO tunnels VALUES (?, ?, ?, ?)", device, *astuple(tunnel))
