"""Focus, and seats that are about to work on the same files. Nothing here ever blocks."""

import os
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tieline import limits
from tieline.errors import TooLarge
from tieline.rules import entries, text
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
                _relative(text.line(path, "file name"), seat.folder) for path in request.files if path.strip()
            )
            focus = text.line(request.text, "focus") if request.HasField("text") else seat.focus
            self.ctx.tables.seats.set_focus(seat, focus, dict.fromkeys(files), self.ctx.now())
            self.ctx.card_is_stale()
        mine = seat.files.splitlines()
        result = api.FocusResult(focus=seat.focus or None, files=mine)
        for other in self._colleagues(seat) if mine else ():
            if shared := [
                theirs for theirs in other.files.splitlines() if any(_overlap(f, theirs) for f in mine)
            ]:
                result.overlaps.add(
                    seat=self.directory.name(other.place),
                    files=shared,
                    evidence="local" if other.device == HERE else "remote",
                    as_of=entries.stamp(self.presence.as_of(other)),
                )
        return result

    def edited(self, seat: Seat, path: str) -> str | None:
        """Records an edit, by its absolute path. Gives a note the first time it meets another seat's work."""
        now, edits = self.ctx.now(), self.ctx.tables.edits
        edits.forget_before(now - limits.EDIT_FRESH)
        editors = edits.editors(path)
        warned, relative = editors.get(seat.name, []), _relative(path, seat.folder)
        found = {
            other.name: "just edited" if other.name in editors else "declared"
            for other in self._colleagues(seat)
            if isinstance(other, Seat) and other.folder == seat.folder and other.name not in warned
            if other.name in editors or any(_overlap(relative, theirs) for theirs in other.files.splitlines())
        }
        edits.add(path, seat.name, now, [*warned, *found])
        if not found:
            return None
        who = "; ".join(f"{name} {how} it" for name, how in list(found.items())[:3])
        file = text.safe(text.opening(relative, 120))
        return f"[tieline] You edited {file} in a shared folder: {who}. Take care not to undo their work."

    def _colleagues(self, seat: Seat) -> list[AnySeat]:
        others = map(self.seats.observed, self.directory.of_project(seat.project))
        return [other for other in others if not other.away and other.place != seat.place]


def _relative(path: str, folder: str) -> str:
    """Machines keep a project in different places, so paths are compared from its root."""
    plain = os.path.normpath(unicodedata.normalize("NFC", path))
    return plain.removeprefix(unicodedata.normalize("NFC", folder).rstrip("/") + "/")


def _overlap(one: str, other: str) -> bool:
    """The same file, a folder and something in it, or a pattern and its match."""
    one, other = one.casefold(), other.casefold()
    return any(
        a in (".", b) or b.startswith(f"{a}/") or fnmatchcase(b, a) for a, b in ((one, other), (other, one))
    )
