"""Two seats of a project that work on one file. Each hears of the other once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tieline import limits
from tieline.rules import names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.mail.filing import Filing
from tieline.services.mail.inbox import Inbox
from tieline.services.seats.focus import Focus, overlap, relative
from tieline.store.remote import AnySeat, RemoteSeat
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Presence

_NAMED = 3  # Seats, or files, that one note names.
_ADVICE = "Take care not to undo or repeat their work."


@dataclass
class Collisions:
    ctx: Context
    focus: Focus
    filing: Filing
    inbox: Inbox
    # Notices that a seat's next hook shows it, so that it need not look into its inbox.
    _unshown: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def before_edit(self, seat: Seat, folder: str, paths: Iterable[str]) -> str | None:
        """A warning, the first time that an edit would land on another seat's work in the same folder."""
        found = [
            f"{_shown(file)}: {other.name} {how} it"
            for file in (relative(path, folder) for path in paths)
            for other, how, is_shared in self._holders(seat, folder, file)
            if is_shared and self._is_news(seat, file, other)
        ]
        if not found:
            return None
        who = "; ".join(found[:_NAMED])
        return (
            f"[tieline] This edit was held back, once, as you share this folder. {who}. "
            "Read the file again, or ask that seat. If you then repeat the edit, it goes through."
        )

    def edited(self, seat: Seat, folder: str, path: str) -> str | None:
        """Records an edit, and tells the seats that hold the file. Gives the editor's own note."""
        file, notes = relative(path, folder), []
        if self.ctx.tables.edits.add(file, seat.name, folder, self.ctx.now()):
            self.ctx.card_is_stale(seat.name)
        for other, how, is_shared in self._holders(seat, folder, file):
            where = "this same folder" if is_shared else "another checkout"
            if self._is_news(seat, file, other):
                notes.append(f"{self._called(other)} {how} it, in {where}")
            if isinstance(other, Seat) and self._is_news(other, file, seat):
                self._tell(other, f"{seat.name} has edited {_shown(file)}, in {where}.")
        if not notes:
            return None
        return f"[tieline] You edited {_shown(file)}: {'; '.join(notes[:_NAMED])}. {_ADVICE}"

    def heard(self, device: str, card: Presence) -> None:
        tables = self.ctx.tables
        if not self.focus.directory.shares(device, None):
            return
        for told in (told for told in card.seats if told.edits):
            if (other := tables.remote_seats.get(names.Place(device, told.name))) and not other.away:
                for seat in self.focus.colleagues(other):
                    if isinstance(seat, Seat):
                        self._compare(seat, other)

    def unshown(self, seat: Seat) -> list[str]:
        notices = filter(None, map(self.ctx.tables.entries.get, self._unshown.pop(seat.name, ())))
        unread = [
            filed for filed in notices if (got := self.inbox.entries.letter(filed, seat)) and got.unread
        ]
        return [f"[tieline] {self.inbox.hand_over(seat, filed).text}" for filed in unread]

    def sweep(self) -> None:
        now = self.ctx.now()
        if self.ctx.tables.edits.forget(now - limits.EDIT_FRESH, now - limits.FOCUS_FRESH):
            self.ctx.card_is_stale()

    def _compare(self, seat: Seat, other: RemoteSeat) -> None:
        """The notice names the seat's own files, as the card's are a peer's words."""
        theirs = other.edits.splitlines()
        edited = [file for file in self.ctx.tables.edits.of(seat.name) if file in theirs]
        declared = [own for own in seat.files.splitlines() if any(overlap(own, file) for file in theirs)]
        if news := [file for file in edited or declared if self._is_news(seat, file, other)]:
            files = names.listed(map(_shown, news), _NAMED)
            self._tell(seat, f"Edited by {self._called(other)} too, in another checkout: {files}.")

    def _holders(self, seat: Seat, folder: str, file: str) -> list[tuple[AnySeat, str, bool]]:
        """Each with how it holds the file, and whether it does so in the same folder."""
        editors = self.ctx.tables.edits.editors(file, self.ctx.now() - limits.EDIT_FRESH)
        found = []
        for other in self.focus.colleagues(seat):
            if isinstance(other, Seat):
                has_edited, is_shared = other.name in editors, editors.get(other.name, other.folder) == folder
            elif self.focus.directory.in_contact(other.device):
                has_edited, is_shared = file in other.edits.splitlines(), False
            else:
                continue
            if has_edited or any(overlap(file, theirs) for theirs in other.files.splitlines()):
                found.append((other, "just edited" if has_edited else "declared", is_shared))
        return found

    def _is_news(self, seat: Seat, file: str, other: AnySeat) -> bool:
        return self.ctx.tables.edits.tell(seat.name, file, " ".join(other.place), self.ctx.now())

    def _called(self, other: AnySeat) -> str:
        """Another machine chooses its seats' names, and a note reaches an agent as its user's words."""
        return (
            other.name
            if other.device == HERE
            else f"a seat on {self.focus.directory.host(other.device).name}"
        )

    def _tell(self, seat: Seat, words: str) -> None:
        unshown = self._unshown[seat.name]
        unshown.append(self.filing.tell(seat.name, f"{words} {_ADVICE}"))
        del unshown[:-_NAMED]


def _shown(file: str) -> str:
    return text.safe(text.opening(file, 120))
