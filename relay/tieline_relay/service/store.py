"""All that a relay keeps beside its spool: its identity, open offers, meshes, rosters and held joins.

The SQL runs on SQLite and on PostgreSQL. A store adds the tables and a connection.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import JoinAnswer, JoinRequest
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import DeviceKeys, MeshId
from tieline_relay.net.tls import Certificate
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.codes import code_id
from tieline_relay.pairing.desk import Held
from tieline_relay.pairing.offers import Offer
from tieline_relay.records import RecordId, record_id

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Identity:
    keys: DeviceKeys
    certificate: Certificate


class RelayStore(ABC):
    """Every call is atomic and durable, and raises NotStored if the store fails."""

    @abstractmethod
    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        """Runs a statement with `?` placeholders."""

    @abstractmethod
    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        """A transaction. Other processes of this relay call `Relay.refresh` for the mesh once it commits."""

    @abstractmethod
    def close(self) -> None: ...

    def identity(self) -> Identity:
        """Made by the first process that asks."""
        keys, made = DeviceKeys.generate(), Certificate.generate()
        self._run(
            "INSERT INTO identity VALUES (1, ?, ?, ?, NULL) ON CONFLICT DO NOTHING",
            keys.secret,
            made.key,
            made.chain,
        )
        secret, key, chain = self._run("SELECT secret, tls_key, tls_chain FROM identity")[0]
        return Identity(DeviceKeys(secret), Certificate(key, chain))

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

    def records(self, mesh: MeshId) -> list[Record]:
        return [
            Record.FromString(row[0]) for row in self._run("SELECT record FROM records WHERE mesh = ?", mesh)
        ]

    def save_records(self, mesh: MeshId, added: Sequence[Record], superseded: Sequence[RecordId]) -> None:
        with self._writing(mesh):
            self._add_records(mesh, added)
            for name in superseded:
                self._run("DELETE FROM records WHERE mesh = ? AND id = ?", mesh, name)

    def held(self, mesh: MeshId, request: bytes) -> Held | None:
        return next(iter(self._joins("mesh = ? AND id = ?", mesh, request)), None)

    def unanswered(self, mesh: MeshId) -> list[Held]:
        return self._joins("mesh = ? AND answer IS NULL", mesh)

    def hold(self, mesh: MeshId, held: Held) -> None:
        answer = held.answer.SerializeToString() if held.answer else None
        with self._writing(mesh):
            self._run(
                "INSERT INTO joins VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (mesh, id) DO UPDATE SET answer = coalesce(joins.answer, excluded.answer)",
                *(mesh, held.id, held.request.SerializeToString(), held.since, answer),
            )

    def forget_joins(self, before: float) -> None:
        self._run("DELETE FROM joins WHERE since < ?", before)

    def _joins(self, where: str, *values: object) -> list[Held]:
        rows = self._run(
            f"SELECT id, request, since, answer FROM joins WHERE {where} ORDER BY since", *values
        )
        return [
            Held(
                name,
                JoinRequest.FromString(request),
                since,
                JoinAnswer.FromString(answer) if answer else None,
            )
            for name, request, since, answer in rows
        ]

    def _add_records(self, mesh: MeshId, records: Sequence[Record]) -> None:
        for record in records:
            self._run(
                "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                *(mesh, record_id(record), record.SerializeToString()),
            )
