"""Projects that are on call, here and on other machines, and what cards tell of other machines' runs."""

import json
from typing import NamedTuple

from tieline.rules.names import HERE, Place
from tieline.store.table import Owner
from tieline_proto.events_pb2 import RunCard
from tieline_proto.node_pb2 import Terms


class OnCall(NamedTuple):
    project: str
    device: str
    agent: str
    may_start: bool  # Whether this machine may.

    @property
    def place(self) -> Place:
        return Place(self.device, f"{self.project}#")


class OnCallTable(Owner):
    def terms(self, project: str) -> Terms | None:
        found = self._store.value("SELECT terms FROM on_call WHERE project = ?", project)
        return None if found is None else Terms.FromString(found)

    def all_terms(self) -> list[Terms]:
        return list(map(Terms.FromString, self._store.column("SELECT terms FROM on_call ORDER BY project")))

    def put(self, terms: Terms) -> None:
        self._store.run(
            "INSERT OR REPLACE INTO on_call VALUES (?, ?)", terms.project, terms.SerializeToString()
        )

    def remove(self, project: str) -> None:
        self._store.run("DELETE FROM on_call WHERE project = ?", project)

    def of_project(self, project: str) -> list[OnCall]:
        """On any machine."""
        here = [OnCall(project, HERE, terms.agent, True)] if (terms := self.terms(project)) else []
        return [*here, *self._remote("WHERE project = ?", project)]

    def at(self, place: Place) -> OnCall | None:
        found = self.of_project(place.seat.removesuffix("#")) if place.seat.endswith("#") else []
        return next((one for one in found if one.device == place.device), None)

    def everywhere(self) -> list[OnCall]:
        return [
            *(OnCall(terms.project, HERE, terms.agent, True) for terms in self.all_terms()),
            *self._remote(""),
        ]

    def hear(self, device: str, told: set[OnCall]) -> None:
        if told != set(self._remote("WHERE device = ?", device)):
            self._store.run("DELETE FROM remote_on_call WHERE device = ?", device)
            self._store.run_many("INSERT OR IGNORE INTO remote_on_call VALUES (?, ?, ?, ?)", told)

    def _remote(self, clauses: str, *values: object) -> list[OnCall]:
        return list(map(OnCall._make, self._store.rows(f"SELECT * FROM remote_on_call {clauses}", *values)))


class RemoteRuns(Owner):
    def get(self, place: Place) -> RunCard | None:
        found = self._store.value("SELECT card FROM remote_runs WHERE device = ? AND seat = ?", *place)
        return None if found is None else RunCard.FromString(found)

    def put(self, place: Place, card: RunCard | None) -> None:
        if card is None:
            self._store.run("DELETE FROM remote_runs WHERE device = ? AND seat = ?", *place)
        elif card != self.get(place):
            sql = "INSERT OR REPLACE INTO remote_runs VALUES (?, ?, ?)"
            self._store.run(sql, *place, card.SerializeToString())

    def keep_only(self, device: str, seats: list[str]) -> None:
        self._store.run(
            "DELETE FROM remote_runs WHERE device = ? AND seat NOT IN (SELECT value FROM json_each(?))",
            *(device, json.dumps(seats)),
        )
