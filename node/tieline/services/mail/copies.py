"""One text sent to several seats. Each copy says how many others got it, even copies sent before."""

from dataclasses import dataclass

from tieline import limits
from tieline.rules import text
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.store.remote import AnySeat
from tieline_proto import events_pb2 as events


@dataclass
class Copies:
    ctx: Context
    journal: Journal

    def count(self, event: events.Event, recipients: list[AnySeat]) -> str | None:
        """Sets the new entry's count, raises its twins', and gives the sender's notice.

        An answer to an ask is meant for its asker, and a project is one name however many seats it has.
        """
        entry, twins, now = event.entry, self.ctx.tables.twins, self.ctx.now()
        if not entry.to or entry.hush == Reason.ACKNOWLEDGEMENT or (entry.re and entry.type == "ANSWER"):
            return None
        digest, addresses = text.fingerprint(entry.text), {to.seat for to in entry.to}

        def counted_as(seat: AnySeat) -> str:
            return f"{seat.project}#" if f"{seat.project}#" in addresses else " ".join(seat.place)

        found = twins.since(entry.seat, digest, now - limits.COPY_WINDOW, limits.TWINS + 1)
        found |= {seat.place: (counted_as(seat), event.id) for seat in recipients}
        twins.add(entry.seat, digest, event.id, now, [(seat.place, counted_as(seat)) for seat in recipients])
        if len({name for name, _ in found.values()}) < 2:
            return None
        entry.copies = len(found) - 1
        enough = min(entry.copies, limits.TWINS)
        for earlier in dict.fromkeys(entry_id for _, entry_id in found.values() if entry_id != event.id):
            if (filed := self.ctx.tables.entries.get(earlier)) and filed.copies < enough:
                update = events.Event(copies=events.Copies(entry=earlier, count=entry.copies))
                self.journal.follow(filed.seq, update)
                self.ctx.tables.entries.set_copies(filed, entry.copies)
        many = f"{'at least ' * (entry.copies >= limits.TWINS)}{len(found)}"
        return (
            f"You have sent this same text to {many} seats, and each copy warns its reader of that. "
            "If it is for everyone, broadcast it once, with no --to."
        )

    def sweep(self) -> None:
        self.ctx.tables.twins.forget_before(self.ctx.now() - limits.COPY_WINDOW)
