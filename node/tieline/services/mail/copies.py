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

        twins.add(entry.seat, digest, event.id, now, [(seat.place, counted_as(seat)) for seat in recipients])
        found = twins.since(entry.seat, digest, now - limits.COPY_WINDOW)
        if len({name for name, _ in found}) < 2:
            return None
        entry.copies = len(found) - 1
        for earlier in list(dict.fromkeys(entry_id for _, entry_id in found))[: limits.TWINS]:
            if (filed := self.ctx.tables.entries.get(earlier)) and filed.copies < entry.copies:
                update = events.Event(copies=events.Copies(entry=earlier, count=entry.copies))
                self.journal.follow(filed.seq, update)
                self.ctx.tables.entries.set_copies(filed, entry.copies)
        return (
            f"You have sent this same text to {len(found)} seats, and each copy warns its reader of that. "
            "If it is for everyone, broadcast it once, with no --to."
        )

    def sweep(self) -> None:
        self.ctx.tables.twins.forget_before(self.ctx.now() - limits.COPY_WINDOW)
