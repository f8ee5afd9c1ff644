"""Gives each folder its project, and keeps up with the branches and commits that seats work on."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from tieline import limits
from tieline.rules import commits, names, projects, text
from tieline.rules.projects import Known, Repository, Site
from tieline.services.context import Context
from tieline.services.projects import survey
from tieline.services.projects.survey import Survey
from tieline.store import steps
from tieline.store.seats import Seat
from tieline.store.slow import NeedsFirst, Once
from tieline_proto.events_pb2 import ProjectCard

_REMEMBERED = 4_096  # Folders whose survey is kept.
_UNSURVEYED = "unsurveyed_seats"


@dataclass
class Projects:
    ctx: Context
    _surveys: dict[str, Survey] = field(default_factory=dict)
    _just_taken: set[str] = field(default_factory=set)  # Good for one use, even if git is busy there.

    def locate(self, folder: str) -> tuple[str, Survey]:
        """The project of a folder. Runs in a write."""
        if self.ctx.store.meta(_UNSURVEYED):
            self._keep_earlier_names()
        found, table = self.survey(folder), self.ctx.tables.projects
        site = found.site
        known = [own] if (own := table.at(site.home)) else []
        if site.repository and not (own and own.repository == site.repository):
            known += table.here() + [project for device, project in table.elsewhere() if self._counts(device)]
        name = projects.name_for(site, known)
        if site.repository and table.put(Known(name, site.home, site.repository)):
            self.ctx.card_is_stale()
        return name, found

    def survey(self, folder: str) -> Survey:
        """Good for which repository the folder is in. Its branch and commits may be some seconds old."""
        found = self._surveys.get(folder)
        if found and (folder in self._just_taken or found.is_same_repository(folder)):
            self._just_taken.discard(folder)
            return found
        if plain := survey.without_git(folder):
            return plain
        raise NeedsFirst(partial(self._take, [folder]))

    def last_survey(self, seat: Seat) -> Survey | None:
        return self._surveys.get(seat.folder)

    def freshen(self, seats: Iterable[Seat], once: Once) -> None:
        """Brings `last_survey` up to date for these seats."""
        if stale := self._stale(seats):
            once.result("surveys", partial(self._take, stale))

    async def refresh(self) -> None:
        """Stores what has changed in the folders of the seats that are present, for the card."""
        store = self.ctx.store
        if stale := await steps.view(store, lambda: self._stale(self.ctx.tables.seats.present())):
            await asyncio.to_thread(self._take, stale)
        if self._surveys:
            await steps.write(store, self.record)

    def record(self) -> None:
        table, latest = self.ctx.tables.projects, dict[str, tuple[Seat, Survey]]()
        present = steps.viewed(self.ctx.store, self.ctx.tables.seats.present)
        for seat in sorted(present, key=lambda seat: seat.seen_at):
            steps.may_commit()
            if found := self.last_survey(seat):
                self._note_branch(seat, found)
                latest[seat.project] = seat, found
        for seat, found in latest.values():
            steps.may_commit()
            own, now = table.at(found.site.home), found.site.repository
            if own and now and now.root and not own.repository.root:
                table.put(Known(own.name, own.home, now))
            self.note(seat, found)

    def note(self, seat: Seat, found: Survey) -> None:
        """Keeps what the card tells of the seat's folder."""
        self._note_branch(seat, found)
        if found.has and self.ctx.tables.projects.set_sample(seat.project, found.has, self.ctx.now()):
            self.ctx.card_is_stale()

    def follow(self, seat: Seat, folder: str) -> None:
        """A session may move into another worktree of its repository."""
        if folder == seat.folder or not os.path.isabs(folder):
            return
        own, found = self.survey(seat.folder), self.survey(folder)
        if found.common and found.common == own.common and found.site.top != seat.folder:
            self.ctx.tables.seats.set_folder(seat, found.site.top)
            self.note(seat, found)

    def branch(self, seat: Seat) -> str:
        return (
            text.opening(found.branch, limits.SUBJECT) if (found := self.last_survey(seat)) else seat.branch
        )

    def hear(self, device: str, cards: Iterable[ProjectCard]) -> None:
        sound = [
            card
            for card in cards
            if names.is_name(card.name) and max(len(card.root), len(card.origin)) <= limits.NAME
            if len(card.has) <= 2 * limits.CARD_SAMPLE and all(map(commits.is_abbreviation, card.has))
        ]
        self.ctx.tables.projects.set_remote(device, sound[: limits.CARD_PROJECTS])

    def _counts(self, device: str) -> bool:
        host = self.ctx.peers.hosts().get(device)
        return host is not None and host.standing == "member"

    def _note_branch(self, seat: Seat, found: Survey) -> None:
        branch = text.opening(found.branch, limits.SUBJECT)
        if branch != seat.branch:
            self.ctx.tables.seats.set_branch(seat, branch)
            self.ctx.card_is_stale(seat.name)

    def _stale(self, seats: Iterable[Seat]) -> list[str]:
        return [
            folder
            for folder in {seat.folder for seat in seats if seat.folder}
            if not (
                known.holds(folder) if (known := self._surveys.get(folder)) else survey.without_git(folder)
            )
        ]

    def _take(self, folders: list[str]) -> None:
        """Runs in a thread."""
        if len(self._surveys) > _REMEMBERED:
            self._surveys.clear()
            self._just_taken.clear()
        for folder in folders:
            self._surveys[folder] = survey.take(folder, self._surveys.get(folder))
        self._just_taken.update(folders[:1] if len(folders) == 1 else ())

    def _keep_earlier_names(self) -> None:
        """Projects were once named by their folder alone. Of two with one name, the last used keeps it."""
        table, seats = self.ctx.tables.projects, self.ctx.tables.seats.folders(_REMEMBERED // 4)
        if unseen := [folder for _, folder in seats if folder not in self._surveys]:
            raise NeedsFirst(partial(self._take, unseen))
        for name, folder in seats:
            site = self._surveys[folder].site
            was_its_own = name == projects.plain_name(os.path.basename(site.home)) and os.path.isdir(folder)
            if was_its_own and not table.at(site.home) and all(_are_one(site, p) for p in table.named(name)):
                table.put(Known(name, site.home, site.repository or Repository()))
        self.ctx.store.set_meta(_UNSURVEYED, 0)


def _are_one(site: Site, project: Known) -> bool:
    if site.repository and project.repository.root:
        return bool(projects.are_related(site.repository, project.repository))
    return os.path.basename(site.home) == os.path.basename(project.home)
