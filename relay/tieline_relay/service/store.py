"""All that a relay keeps beside its spool: its identity, open offers, meshes, rosters and held joins.

The SQL runs on SQLite and on PostgreSQL. A store adds the tables and a connection.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from tieline_proto import link_pb2
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import DeviceKeys, MeshId
from tieline_relay.net.tls import Certificate
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.codes import code_id
from tieline_relay.pairing.offers import Offer
from tieline_relay.tables import MeshTables


@dataclass(frozen=True)
class RelayIdentity:
    keys: DeviceKeys
    certificate: Certificate


class RelayStore(MeshTables):
    """A failure raises NotStored. After `_writing` commits, other processes call `Relay.refresh`."""

    @abstractmethod
    def close(self) -> None: ...

    def identity(self) -> RelayIdentity:
        """Made by the first process that asks."""
        keys, made = DeviceKeys.generate(), Certificate.generate()
        self._run(
            "INSERT INTO identity VALUES (1, ?, ?, ?, NULL) ON CONFLICT DO NOTHING",
            keys.secret,
            made.key,
            made.chain,
        )
        secret, key, chain = self._run("SELECT secret, tls_key, tls_chain FROM identity")[0]
        return RelayIdentity(DeviceKeys(secret), Certificate(key, chain))

    def save_contact(self, contact: link_pb2.Contact) -> None:
        """How the running relay is reached, for codes that another command makes."""
        self._run("UPDATE identity SET contact = ?", contact.SerializeToString())

    def contact(self) -> link_pb2.Contact | None:
        found = self._run("SELECT contact FROM identity WHERE contact IS NOT NULL")
        return link_pb2.Contact.FromString(found[0][0]) if found else None

    def add_offer(self, offer: Offer, quota: int) -> None:
        self._run(
            "INSERT INTO offers (id, secret, expires_at, quota) VALUES (?, ?, ?, ?)",
            *(code_id(offer.secret), offer.secret, offer.expires_at, quota),
        )

    def offer(self, code: bytes) -> Offer | None:
        found = self._run("SELECT secret, expires_at, taken_by FROM offers WHERE id = ?", code)
        return Offer(*found[0]) if found else None

    def take_offer(self, offer: Offer, mesh: MeshId, records: Sequence[Record]) -> None:
        """Spends the offer and enters the mesh, unless another mesh has spent it first."""
        with self._writing(mesh):
            taken = self._run(
                "UPDATE offers SET taken_by = ? WHERE id = ? AND coalesce(taken_by, ?) = ? RETURNING quota",
                *(mesh, code_id(offer.secret), mesh, mesh),
            )
            if not taken:
                raise TurnedAway(link_pb2.REASON_USED_CODE)
            self._run(
                "INSERT INTO meshes VALUES (?, ?) ON CONFLICT (mesh) DO UPDATE SET quota = excluded.quota",
                *(mesh, taken[0][0]),
            )
            self._add_records(mesh, records)

    def forget_offers(self, before: float) -> None:
        self._run("DELETE FROM offers WHERE expires_at < ?", before)

    def meshes(self) -> dict[MeshId, int]:
        """Each mesh with its quota in bytes."""
        return {row[0]: row[1] for row in self._run("SELECT mesh, quota FROM meshes")}

    def quota(self, mesh: MeshId) -> int | None:
        """None if the relay does not serve the mesh."""
        return next((row[0] for row in self._run("SELECT quota FROM meshes WHERE mesh = ?", mesh)), None)

    def set_quota(self, mesh: MeshId, quota: int) -> None:
        with self._writing(mesh):
            self._run("UPDATE meshes SET quota = ? WHERE mesh = ?", quota, mesh)

    def remove(self, mesh: MeshId) -> None:
        """Its code goes too, as the mesh that took a code may use it again."""
        with self._writing(mesh):
            self._run("DELETE FROM offers WHERE taken_by = ?", mesh)
            for table in ("meshes", "records", "joins", "slips"):
                self._run(f"DELETE FROM {table} WHERE mesh = ?", mesh)
