"""Rosters, held joins and jobs' slips in SQL, alike on a node and a relay, in SQLite and PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from tieline_proto.link_pb2 import JoinAnswer, JoinRequest, Slip, SlipAnswer
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.jobs import limits as job_limits
from tieline_relay.keys import DeviceId, MeshId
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
    """Every call is atomic and durable. A store adds a connection, and `records`, `joins` and `slips`."""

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
        """And slips, which wait as long."""
        self._run("DELETE FROM joins WHERE since < ?", before)
        self._run("DELETE FROM slips WHERE since < ?", before)

    def hold_slip(self, mesh: MeshId, name: bytes, slip: Slip, now: float) -> bool:
        """False if there is no room for it."""
        if self._run("SELECT 1 FROM slips WHERE mesh = ? AND id = ?", mesh, name):
            return True
        data = slip.SerializeToString()
        with self._writing(mesh):
            ((count, size),) = self._run(
                "SELECT count(CASE WHEN job = ? THEN 1 END), coalesce(sum(size), 0) FROM slips"
                " WHERE mesh = ? AND answer IS NULL",
                *(slip.job, mesh),
            )
            if count >= job_limits.MAX_HELD or size + len(data) > job_limits.MAX_HELD_BYTES:
                return False
            self._run(
                "INSERT INTO slips VALUES (?, ?, ?, ?, ?, ?, NULL, ?) ON CONFLICT DO NOTHING",
                *(mesh, name, slip.job, slip.machine, now, len(data), data),
            )
        return True

    def machines_with_slips(self, mesh: MeshId) -> list[DeviceId]:
        rows = self._run("SELECT DISTINCT machine FROM slips WHERE mesh = ? AND answer IS NULL", mesh)
        return [DeviceId(row[0]) for row in rows]

    def slips_for(self, mesh: MeshId, machine: DeviceId, most: int) -> Sequence[Row]:
        """The ids of the oldest that have no answer, each with the time at which it came."""
        unanswered = "WHERE mesh = ? AND machine = ? AND answer IS NULL ORDER BY since LIMIT ?"
        return self._run(f"SELECT id, since FROM slips {unanswered}", mesh, machine, most)

    def slip(self, mesh: MeshId, name: bytes) -> Slip | None:
        rows = self._run("SELECT slip FROM slips WHERE mesh = ? AND id = ? AND answer IS NULL", mesh, name)
        return Slip.FromString(rows[0][0]) if rows else None

    def answer_slip(self, mesh: MeshId, answer: SlipAnswer) -> None:
        answered = "FROM slips WHERE mesh = ? AND answer IS NOT NULL"
        with self._writing(mesh):
            self._run(
                "UPDATE slips SET answer = ?, slip = NULL WHERE mesh = ? AND id = ?",
                *(answer.SerializeToString(), mesh, answer.slip),
            )
            self._run(
                f"DELETE {answered} AND id NOT IN (SELECT id {answered} ORDER BY since DESC LIMIT ?)",
                *(mesh, mesh, job_limits.MAX_ANSWERS),
            )

    def take_slip_answer(self, mesh: MeshId, name: bytes) -> SlipAnswer | None:
        """The slip is then forgotten. A job that misses the answer brings it again."""
        its = "FROM slips WHERE mesh = ? AND id = ? AND answer IS NOT NULL"
        if not (rows := self._run(f"SELECT answer {its}", mesh, name)):
            return None
        with self._writing(mesh):
            self._run(f"DELETE {its}", mesh, name)
        return SlipAnswer.FromString(rows[0][0])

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
