"""Rosters and held join requests in SQL, the same on a node and a relay, in SQLite and PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from tieline_proto.link_pb2 import JoinAnswer, JoinRequest
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.keys import MeshId
from tieline_relay.records import RecordId, record_id

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Held:
    """A join request that waits for its inviter, or whose answer waits for its newcomer."""

    id: bytes
    request: JoinRequest
    since: float
    answer: JoinAnswer | None = None


class MeshTables(ABC):
    """Every call is atomic and durable. A store adds the tables `records` and `joins`, and a connection."""

    @abstractmethod
    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        """Runs a statement with `?` placeholders."""

    @abstractmethod
    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        """A transaction."""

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
        """Adds it, or gives the one with its id an answer. The first answer stands."""
        answer = held.answer.SerializeToString() if held.answer else None
        with self._writing(mesh):
            self._run(
                "INSERT INTO joins VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (mesh, id) DO UPDATE SET answer = coalesce(joins.answer, excluded.answer)",
                *(mesh, held.id, held.request.SerializeToString(), held.since, answer),
            )
            if answer:  # A newcomer whose answer is pushed out asks again, and is answered again.
                answered = "FROM joins WHERE mesh = ? AND answer IS NOT NULL"
                self._run(
                    f"DELETE {answered} AND id NOT IN (SELECT id {answered} ORDER BY since DESC LIMIT ?)",
                    *(mesh, mesh, limits.MAX_HELD_JOINS),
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
