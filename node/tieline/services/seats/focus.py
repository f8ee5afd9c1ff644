"""What a seat says it works on, and which other seats have said the same of those files."""

import os
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tieline import limits
from tieline.errors import TooLarge
from tieline.rules import containers, entries, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api


@dataclass
class Focus:
    ctx: Context
    seats: Seats
    directory: Directory
    presence: Presence

    def declare(self, seat: Seat, request: api.FocusRequest) -> api.FocusResult:
        """A new focus replaces the files too. Files alone leave the text."""
        if len(request.files) > limits.FOCUS_FILES:
            raise TooLarge(f"A focus is limited to {limits.FOCUS_FILES} files. Name their folders instead.")
        if request.HasField("text") or request.files:
            files = (
                relative(text.line(path, "file name"), seat.folder) for path in request.files if path.strip()
            )
            focus = text.line(request.text, "focus") if request.HasField("text") else seat.focus
            self.ctx.tables.seats.set_focus(seat, focus, dict.fromkeys(files), self.ctx.now())
            self.ctx.card_is_stale(seat.name)
        mine = seat.files.splitlines()
        result = api.FocusResult(focus=seat.focus or None, files=mine)
        for other in self.colleagues(seat) if mine else ():
            if shared := [
                theirs for theirs in other.files.splitlines() if any(overlap(f, theirs) for f in mine)
            ]:
                result.overlaps.add(
                    seat=self.directory.name(other.place),
                    files=shared,
                    evidence="local" if other.device == HERE else "remote",
                    as_of=entries.stamp(self.presence.as_of(other)),
                )
        return result

    def colleagues(self, seat: AnySeat) -> list[AnySeat]:
        """The other seats that are present in the same repository."""
        others = [
            other
            for other in map(self.seats.observed, self.directory.of_project(seat.project))
            if not other.away and other.place != seat.place
        ]
        devices = {other.device for other in others} - {seat.device}
        apart = {
            each for each in devices if not self.directory.is_same_project(seat.project, seat.device, each)
        }
        return [other for other in others if other.device not in apart]


def relative(path: str, folder: str) -> str:
    """Machines keep a project in different places, so paths are compared from its root."""
    plain = os.path.normpath(unicodedata.normalize("NFC", containers.inside(path)))
    folder = containers.inside(folder)
    return plain.removeprefix(unicodedata.normalize("NFC", folder).rstrip("/") + "/")


def overlap(one: str, other: str) -> bool:
    """The same file, a folder and something in it, or a pattern and its match."""
    one, other = one.casefold(), other.casefold()
    return any(
        a in (".", b) or b.startswith(f"{a}/") or fnmatchcase(b, a) for a, b in ((one, other), (other, one))
    )
