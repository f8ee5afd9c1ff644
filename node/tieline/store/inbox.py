"""The inboxes of this machine's seats, and the mail that waits for a project's next seat."""

import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

from tieline.rules import waking
from tieline.rules.delivery import Delivery
from tieline.rules.names import HERE, Place
from tieline.rules.waking import Happening, Reason, Wake
from tieline.store.asides import Aside, Asides
from tieline.store.database import Store
from tieline.store.entries import Filed
from tieline.store.table import Owner, Table


@dataclass(slots=True)
class Letter(Delivery):
    """An entry in one seat's inbox."""

    device: ClassVar[str] = HERE
    wake: Wake = Wake.SPARED
    arrival: int = 0
    pressing: bool = False
    interrupt: bool = False
    unread: bool = False
    parts_read: int = 0
    owed: bool = False
    inherited: bool = False

    @property
    def place(self) -> Place:
        return Place(HERE, self.seat)


def _letter(aside: Aside, seat: str) -> Letter:
    return Letter(
        aside.entry,
        seat,
        meant=False,
        reason=Reason.BYSTANDER,
        delivered_at=aside.delivered_at,
        arrival=aside.arrival,
        unread=True,
    )


_ALL = 2**32
_IS_LONG_GONE = "(NOT named AND away_from IS NOT NULL AND seen_at < ?)"
_DUE = "INDEXED BY inbox_due {} WHERE wake IN ('due', 'due_again') AND unread AND inbox.seat = ?1"


class InboxTable(Table[Letter]):
    """A letter that is only an aside gets a row of its own when it first changes."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "inbox", Letter, ("entry", "seat"))
        self._asides = Asides(store)

    def get(self, entry: str, seat: str) -> Letter | None:
        if letter := self._get(entry, seat):
            return letter
        return _letter(aside, seat) if (aside := self._asides.held(entry, seat)) else None

    def remove(self, row: Letter) -> None:
        if not self._asides.take(row.entry, row.seat):
            super().remove(row)

    def _set(self, row: Letter, **wanted: Any) -> bool:
        if row.unread and not row.meant and self._asides.take(row.entry, row.seat):
            self.add(row)
        return super()._set(row, **wanted)

    def of_entry(self, entry: str, *, readers_too: bool = False) -> list[Letter]:
        """Those that it was meant for. With `readers_too`, also the others that have begun to read it."""
        return self._select("WHERE entry = ? AND (meant OR ?)", entry, readers_too)

    def unread_of(self, entry: str) -> list[Letter]:
        aside = self._asides.get(entry)
        others = [_letter(aside, seat) for seat in self._asides.holders(aside)] if aside else []
        return [*self._select("WHERE entry = ? AND unread", entry), *others]

    def unread(self, seat: str, most: int = _ALL, skip: int = 0) -> list[Letter]:
        """Waking mail first, then by arrival."""
        rows = "INDEXED BY inbox_unread WHERE unread AND seat = ? ORDER BY pressing DESC, arrival LIMIT ?"
        end = skip + most
        if not any(rooms := self._asides.of_seat(seat, end)):
            return self._select(f"{rows} OFFSET ?", seat, most, skip)
        merged = heapq.merge(
            self._select(rows, seat, end),
            *((_letter(aside, seat) for aside in room) for room in rooms),
            key=lambda letter: (not letter.pressing, letter.arrival),
        )
        return list(islice(merged, skip, end))

    def are_unread(self, seat: str, entries: Sequence[str]) -> bool:
        sql = "SELECT count(*) FROM json_each(?) CROSS JOIN inbox ON entry = value AND seat = ? WHERE unread"
        others: int = len(entries) - self._store.value(sql, json.dumps(entries), seat)
        return not others or others == self._asides.count_held(seat, entries)

    def last_read(self, seat: str, most: int) -> list[Letter]:
        return self._select(
            "INDEXED BY inbox_read WHERE NOT unread AND seat = ? AND read_at IS NOT NULL"
            " ORDER BY read_at DESC, arrival DESC LIMIT ?",
            *(seat, most),
        )

    def owed(self, seat: str, most: int, *, newest_first: bool) -> list[Letter]:
        order = "DESC" if newest_first else "ASC"
        return self._select(
            f"INDEXED BY inbox_owed WHERE owed AND seat = ? ORDER BY arrival {order} LIMIT ?", seat, most
        )

    def abandoned(self, project: str) -> list[Letter]:
        """Unread asks of the project's unnamed seats that are away."""
        return self._select(
            "INDEXED BY inbox_owed CROSS JOIN seats ON name = seat"
            " WHERE owed AND seat > ?1 || '#' AND seat < ?1 || '$' AND inbox.unread"
            " AND away_from IS NOT NULL AND NOT named",
            project,
        )

    def has_due(self, seat: str) -> bool:
        return bool(self._store.value(f"SELECT 1 FROM inbox {_DUE.format('')} LIMIT 1", seat))

    def due(self, seat: str, now: float, *, only_interrupts: bool) -> list[Letter]:
        """Without those that wait for their machine's backlog, or for the seat's other answers."""
        return self._select(
            _DUE.format("JOIN entries ON id = entry") + " AND (interrupt OR NOT ?3)"
            " AND author NOT IN (SELECT device FROM holds WHERE until > ?2)"
            " AND (outcome IN ('', 'done', 'failed')"
            " AND re IN (SELECT ask FROM gathers WHERE seat = ?1)) IS NOT 1"
            " ORDER BY arrival",
            *(seat, now, only_interrupts),
        )

    def waking_from(self, device: str) -> list[Letter]:
        """Unread mail of that machine's which may yet wake its seat."""
        pending = "wake IN ('waiting', 'due', 'rung', 'due_again')"
        return self._select(f"JOIN entries ON id = entry WHERE unread AND {pending} AND author = ?", device)

    def rung_before(self, seat: str, at: float) -> list[Letter]:
        return self._select(
            "INDEXED BY inbox_rung WHERE wake = 'rung' AND unread AND seat = ? AND woken_at <= ?", seat, at
        )

    def stopped(self, since: float, most: int) -> list[Letter]:
        """Those whose wake-up the loop limit or a cap stopped, the latest first."""
        order = "ORDER BY delivered_at DESC LIMIT ?"
        return self._select(f"WHERE reason IN ('loop', 'cap') AND delivered_at > ? {order}", since, most)

    def is_awaited(self, entry: str, cutoff: float) -> bool:
        """Whether it is unread, but for unimportant mail of a seat that has been gone since the cut-off."""
        value = self._store.value
        if value(
            "SELECT 1 FROM inbox LEFT JOIN seats ON name = seat WHERE entry = ? AND inbox.unread"
            f" AND (pressing OR {_IS_LONG_GONE} IS NOT 1) LIMIT 1",
            *(entry, cutoff),
        ):
            return True
        holders = self._asides.holders(aside) if (aside := self._asides.get(entry)) else ()
        is_long_gone = f"SELECT {_IS_LONG_GONE} FROM seats WHERE name = ?"
        return not all(value(is_long_gone, cutoff, seat) for seat in holders)

    def add_bystanders(self, filed: Filed, now: float) -> int:
        """Gives the entry to the rest of its room, and says to how many."""
        return self._asides.add(filed, now)

    def happen(self, letter: Letter, happening: Happening, **changes: object) -> None:
        """Every change of a wake-up's state goes through the table of transitions."""
        self._set(letter, wake=waking.after(letter.wake, happening), **changes)

    def set_woken(self, letter: Letter, now: float) -> None:
        self.happen(letter, Happening.HANDED_OVER, woken_at=now)

    def set_spared(self, letter: Letter, reason: Reason) -> None:
        self.happen(letter, Happening.CALLED_OFF, reason=reason, pressing=waking.is_pressing(reason))

    def set_read(self, letter: Letter, now: float) -> None:
        self.happen(letter, Happening.READ, unread=False, read_at=now)

    def put_back(self, letter: Letter) -> None:
        self.happen(letter, Happening.PUT_BACK, unread=True, parts_read=0)

    def set_voicemail(self, letter: Letter) -> None:
        """A ring that was cancelled, and then turns out to have been missed, wakes after all."""
        if letter.reason == Reason.STALE:
            self._set(letter, wake=Wake.DUE, reason=None)
        changes = {"unread": True, "parts_read": 0, "pressing": True, "owed": True, "woken_at": None}
        self.happen(letter, Happening.LEFT_AS_VOICEMAIL, **changes)

    def set_interrupt(self, letter: Letter, interrupt: bool) -> None:
        self._set(letter, interrupt=interrupt)

    def set_parts_read(self, letter: Letter, parts: int) -> None:
        self._set(letter, parts_read=parts)

    def set_wave(self, letter: Letter, wave: int) -> None:
        self._set(letter, wave=wave)

    def set_working(self, letter: Letter, note: str, now: float) -> None:
        self._set(letter, working_at=now, note=note or letter.note, meant=True, owed=True)

    def forget_note(self, entry: str, note: str) -> None:
        self._store.run("UPDATE inbox SET note = '' WHERE entry = ? AND note = ?", entry, note)

    def set_answered(self, letter: Letter, at: float) -> None:
        self._set(letter, meant=True, answered_at=letter.answered_at or at)

    def pull_back(self, now: float) -> None:
        self._store.run(
            "UPDATE inbox SET woken_at = ?1 WHERE wake = 'rung' AND unread AND woken_at > ?1", now
        )

    def set_settled(self, letter: Letter) -> None:
        self._set(letter, owed=False)

    def settle(self, entry: str) -> None:
        """Nobody owes it an answer any more."""
        self._store.run("UPDATE inbox SET owed = 0 WHERE entry = ? AND owed", entry)

    def forget(self, entry: str) -> None:
        self._store.run("DELETE FROM inbox WHERE entry = ?", entry)
        self._asides.forget(entry)


class ProjectMail(Owner):
    """A project is named `project#` here, as in an address."""

    def add(self, filed: Filed, project: str, now: float) -> bool:
        sql = "INSERT OR IGNORE INTO project_mail VALUES (?, ?, ?, ?)"
        return bool(self._store.run(sql, filed.id, project, filed.seq, now))

    def waiting_for(self, project: str) -> list[str]:
        return self._store.column(
            "SELECT entry FROM project_mail WHERE project = ? ORDER BY arrival", project
        )

    def of_entry(self, entry: str) -> list[Letter]:
        found = self._store.rows("SELECT project, delivered_at FROM project_mail WHERE entry = ?", entry)
        return [Letter(entry, project, delivered_at=at, unread=True) for project, at in found]

    def remove(self, entry: str, project: str) -> None:
        self._store.run("DELETE FROM project_mail WHERE entry = ? AND project = ?", entry, project)
