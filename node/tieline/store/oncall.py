"""Projects that are on call, here and on other machines, and what cards tell of other machines' runs."""

from collections.abc import Mapping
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

    def hear(self, device: str, told: Mapping[str, RunCard]) -> None:
        known = dict(self._store.rows("SELECT seat, card FROM remote_runs WHERE device = ?", device))
        for seat, card in told.items():
            if known.pop(seat, None) != (data := card.SerializeToString()):
                self._store.run("INSERT OR REPLACE INTO remote_runs VALUES (?, ?, ?)", device, seat, data)
        for seat in known:
            self._store.run("DELETE FROM remote_runs WHERE device = ? AND seat = ?", device, seat)
