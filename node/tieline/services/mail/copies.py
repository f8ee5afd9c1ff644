"""One text sent to several seats. Each copy says how many others got it, even copies sent before."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import names, text
from tieline.services.context import Context
from tieline.services.entries.index import Ledger
from tieline.services.journal import Journal
from tieline.store.tables import Seat
from tieline_proto import events_pb2 as events


@dataclass
class Copies:
    ctx: Context
    journal: Journal
    ledger: Ledger

    def count(self, event: events.Event, recipients: list[Seat]) -> str | None:
        """Sets the new entry's count, raises its twins', and gives the sender's notice.

        An answer to an ask is meant for its asker, and a project is one name however many seats it has.
        """
        entry, store, now = event.entry, self.ctx.store, self.ctx.now()
        if not entry.to or entry.hush == "acknowledgement" or (entry.re and entry.type == "ANSWER"):
            return None
        twin = (entry.seat, text.fingerprint(entry.text))
        projects = {to.seat for to in entry.to if names.is_project(to.seat)}
        store.run_many(
            "INSERT OR REPLACE INTO twins VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    *twin,
                    *seat.place,
                    f"{seat.project}#" if f"{seat.project}#" in projects else " ".join(seat.place),
                    event.id,
                    now,
                )
                for seat in recipients
            ],
        )
        found = store.rows(
            "SELECT name, entry FROM twins WHERE seat = ? AND digest = ? AND at > ? ORDER BY at DESC",
            *(*twin, now - limits.COPY_WINDOW),
        )
        if len({name for name, _ in found}) < 2:
            return None
        entry.copies = len(found) - 1
        for earlier in list(dict.fromkeys(entry_id for _, entry_id in found))[: limits.TWINS]:
            if (filed := self.ledger.get(earlier)) and filed.copies < entry.copies:
                update = events.Event(copies=events.Copies(entry=earlier, count=entry.copies))
                self.journal.append(update, self.journal.audience(filed.seq))
                self.ctx.tables.entries.update(filed, copies=entry.copies)
        return (
            f"You have sent this same text to {len(found)} seats, and each copy warns its reader of that. "
            "If it is for everyone, broadcast it once, with no --to."
        )

    def sweep(self) -> None:
        self.ctx.store.run("DELETE FROM twins WHERE at < ?", self.ctx.now() - limits.COPY_WINDOW)
