"""Which repository each project's name stands for, here and on other machines."""

from collections.abc import Sequence

from tieline.rules.projects import Known, Repository
from tieline.store.table import Owner
from tieline_proto.events_pb2 import ProjectCard

_HAS_SEATS = "EXISTS (SELECT 1 FROM seats WHERE project = projects.name)"


class ProjectTable(Owner):
    """Owns `projects`, with a row for each clone here, and `remote_projects`."""

    def at(self, home: str) -> Known | None:
        return next(iter(self._known("WHERE home = ?", home)), None)

    def here(self) -> list[Known]:
        """The oldest first. A name is free again once its last seat is pruned."""
        return self._known(f"WHERE {_HAS_SEATS} ORDER BY rowid")

    def named(self, name: str) -> list[Known]:
        return self._known("WHERE name = ? ORDER BY rowid", name)

    def put(self, project: Known) -> bool:
        return bool(
            self._store.run(
                "INSERT INTO projects (name, home, root, origin) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (home)"
                " DO UPDATE SET name = ?1, root = ?3, origin = ?4 WHERE (name, root, origin) != (?1, ?3, ?4)",
                *(project.name, project.home, *project.repository),
            )
        )

    def set_sample(self, home: str, has: Sequence[str], now: float) -> bool:
        sql = "UPDATE projects SET has = ?1, changed_at = ?2 WHERE home = ?3 AND has != ?1"
        return bool(self._store.run(sql, " ".join(has), now, home))

    def cards(self, most: int) -> list[ProjectCard]:
        """For each name, the clone that changed last."""
        found = self._store.rows(
            f"SELECT name, root, origin, has, max(changed_at) AS at FROM projects"
            f" WHERE has != '' AND {_HAS_SEATS} GROUP BY name ORDER BY at DESC LIMIT ?",
            most,
        )
        return [ProjectCard(name=row[0], root=row[1], origin=row[2], has=row[3].split()) for row in found]

    def elsewhere(self) -> list[tuple[str, Known]]:
        found = self._store.rows("SELECT device, name, root, origin FROM remote_projects")
        return [(device, Known(name, "", Repository(root, origin))) for device, name, root, origin in found]

    def on(self, device: str, name: str) -> ProjectCard | None:
        sql = "SELECT root, origin, has FROM remote_projects WHERE device = ? AND name = ?"
        for root, origin, has in self._store.rows(sql, device, name):
            return ProjectCard(name=name, root=root, origin=origin, has=has.split())
        return None

    def set_remote(self, device: str, cards: Sequence[ProjectCard]) -> None:
        told = {card.name: (card.name, card.root, card.origin, " ".join(card.has)) for card in cards}
        known = self._store.rows(
            "SELECT name, root, origin, has FROM remote_projects WHERE device = ?", device
        )
        if set(known) != set(told.values()):
            self._store.run("DELETE FROM remote_projects WHERE device = ?", device)
            rows = [(device, *row) for row in told.values()]
            self._store.run_many("INSERT INTO remote_projects VALUES (?, ?, ?, ?, ?)", rows)

    def forget_orphans(self) -> None:
        self._store.run(f"DELETE FROM projects WHERE NOT {_HAS_SEATS}")

    def _known(self, clauses: str, *values: str) -> list[Known]:
        found = self._store.rows(f"SELECT name, home, root, origin FROM projects {clauses}", *values)
        return [Known(name, home, Repository(root, origin)) for name, home, root, origin in found]
