"""Puts commits on an entry that is being sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from tieline import limits
from tieline.errors import Invalid, TooLarge
from tieline.git import packing
from tieline.git.packing import Recipient
from tieline.rules import names, text
from tieline.rules.names import HERE, Place
from tieline.services.commits import bundles
from tieline.services.commits.bundles import Bundles
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.projects.registry import Projects
from tieline.store.entries import END
from tieline.store.journal import Audience
from tieline.store.seats import Seat
from tieline.store.slow import Once
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry, Event

_THREAD = 20  # Entries of a thread whose commits are looked at.
PACKER = "packer"  # Under this name a door leaves another `pack_here` in a request's `Once`.


@dataclass
class Terms:
    """The arguments of `packing.pack`."""

    folder: str
    ref: str
    recipients: list[Recipient]
    earlier: list[str]
    most: int
    generous: bool


@dataclass
class Load:
    packed: packing.Packed
    bundle: BinaryIO | None

    def notices(self) -> list[str]:
        files = names.listed(text.opening(path, limits.SUBJECT) for path in self.packed.uncommitted)
        return (
            [f"Uncommitted, and so not sent: {files}. Commit them if they belong to this."] if files else []
        )


def pack_here(terms: Terms, once: Once) -> Load:
    given = terms.folder, terms.ref, terms.recipients
    job = partial(packing.pack, *given, earlier=terms.earlier, most=terms.most, generous=terms.generous)
    return Load(*once.result("bundle", partial(bundles.made, job)))


@dataclass
class Carrying:
    ctx: Context
    projects: Projects
    entries: Entries
    bundles: Bundles

    def pack(
        self, seat: Seat, request: api.SendRequest, entry: Entry, places: Sequence[Place], once: Once
    ) -> Load:
        """Asks git, so it comes before anything that a send writes."""
        if (room := limits.ATTACHMENTS - len(request.attach)) <= 0:
            raise TooLarge(
                f"Commits count as one of an entry's {limits.ATTACHMENTS} attachments. Drop a file."
            )
        if not (folder := request.folder or seat.folder):
            raise Invalid("The operator has no working folder. Name the repository's `folder`.")
        seats = [found for place in places if place.device == HERE and (found := self._local(place))]
        self.projects.freshen(seats, once)
        thread = self._thread(entry)
        recipients = [
            self._recipient(seat, place, [commit for device, commit in thread if device == place.device])
            for place in places
            if place.seat != names.OPERATOR or len(places) == 1
        ]
        terms = Terms(
            folder,
            request.branch.strip(),
            recipients,
            earlier=[commit for _, commit in thread],
            most=room * limits.ATTACHMENT,
            generous=not self.entries.directory.guests_in(entry.room),
        )
        return once.kept(PACKER, pack_here)(terms, once)

    def put(self, event: Event, load: Load, audience: Audience, once: Once) -> None:
        parts = self.bundles.stow(load.bundle, event.id, audience, once) if load.bundle else []
        if load.bundle:
            self.ctx.store.after_commit(load.bundle.close)
        event.entry.attachments.extend(parts)
        event.entry.commits.CopyFrom(load.packed.commits)
        event.entry.commits.parts = len(parts)
        if old := self.ctx.tables.entries.get(event.entry.replaces):
            earlier, told = self.entries.body(old).commits, event.entry.commits
            told.branch = told.branch or (earlier.branch if earlier.commit == told.commit else "")
        self.ctx.tables.commits.set_source(event.id, load.packed.repository)

    def _local(self, place: Place) -> Seat | None:
        table = self.ctx.tables.seats
        return table.get(place.seat) or table.any_of_project(names.project_of(place.seat))

    def _thread(self, entry: Entry) -> list[tuple[str, str]]:
        """The commits that the thread has carried, the latest first, each with the machine that sent it."""
        table = self.ctx.tables.entries
        found = (
            [*table.in_thread(entry.thread, END, _THREAD), table.get(entry.thread)] if entry.thread else []
        )
        carried = ((filed.author, self.entries.body(filed).commits.commit) for filed in found if filed)
        return [(author, commit) for author, commit in carried if commit]

    def _recipient(self, sender: Seat, place: Place, sent_by_it: list[str]) -> Recipient:
        if place.device == HERE:
            found = (seat := self._local(place)) and self.projects.last_survey(seat)
            return Recipient(found.has, found.common) if found else Recipient()
        table = self.ctx.tables.projects
        card = table.on(place.device, names.project_of(place.seat)) or table.on(place.device, sender.project)
        return Recipient([*sent_by_it, *(card.has if card else ())])
