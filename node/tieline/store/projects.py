"""Which repository each project's name stands for, here and on other machines."""

from collections.abc import Sequence

from tieline.rules.names import HERE
from tieline.rules.projects import Known, Repository
from tieline.store.table import Owner
from tieline_proto.events_pb2 import ProjectCard

_HAS_SEATS = "EXISTS (SELECT 1 FROM seats WHERE project = projects.name)"


class ProjectTable(Owner):
    """Owns `projects`, with a row for each clone here, `samples` and `remote_projects`."""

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

    def set_sample(self, name: str, has: Sequence[str], now: float) -> bool:
        return bool(
            self._store.run(
                "INSERT INTO samples VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET has = ?2, changed_at = ?3 WHERE has != ?2",
                *(name, " ".join(has), now),
            )
        )

    def cards(self, most: int) -> list[ProjectCard]:
        """Of the projects that changed last."""
        found = self._store.rows("SELECT name, has FROM samples ORDER BY changed_at DESC LIMIT ?", most)
        return [
            ProjectCard(name=name, has=has.split(), **self.repository(HERE, name)._asdict())
            for name, has in found
        ]

    def repository(self, device: str, name: str) -> Repository:
        """What the name stands for on that machine. Empty where that is not known."""
        if device == HERE:
            return max((own.repository for own in self.named(name)), default=Repository())
        card = self.on(device, name)
        return Repository(card.root, card.origin) if card else Repository()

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
        self._store.run("DELETE FROM samples WHERE name NOT IN (SELECT project FROM seats)")

    def _known(self, clauses: str, *values: str) -> list[Known]:
        found = self._store.rows(f"SELECT name, home, root, origin FROM projects {clauses}", *values)
        return [Known(name, home, Repository(root, origin)) for name, home, root, origin in found]
