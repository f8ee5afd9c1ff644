"""The journal in words, for `tieline log`."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial

from tieline import pace
from tieline.rules import entries, names, text, waking
from tieline.rules.names import Place
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.store import steps
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Event, Mark

_LINES = 50  # Events that `log` starts with when no limit is named.
_PAGE = 200


@dataclass
class Log:
    ctx: Context
    directory: Directory
    entries: Entries

    async def lines(self, request: api.LogRequest, reader: Seat | None = None) -> AsyncGenerator[api.LogLine]:
        """A seat sees only what it may read anyway. With no reader it is the person, who sees all."""
        store, journal, after = self.ctx.store, self.ctx.tables.journal, request.after
        if not request.HasField("after"):
            after = await steps.view(store, lambda: journal.before_latest(request.limit or _LINES))
        while True:
            lines, after = await steps.view(store, partial(self._page, after, reader))
            for line in lines:
                yield line
            if journal.head() > after:
                await pace.give_way()
            elif request.follow:
                await self.ctx.journal_grew.wait()
            else:
                return

    def _page(self, after: int, reader: Seat | None) -> tuple[list[api.LogLine], int]:
        """With the position that it reached."""
        lines = []
        for position, author, at, kind, event in self.ctx.tables.journal.after(after, _PAGE):
            after, host = position, self.directory.host(author).name
            for what, words, entry in self._describe(author, kind, event):
                pace.pause()
                if not reader or self._may_see(reader, event, entry):
                    lines.append(
                        api.LogLine(
                            position=after,
                            at=entries.stamp(at),
                            host=host,
                            kind=what,
                            text=words,
                            entry=entry or None,
                        )
                    )
            pace.pause()
        return lines, after

    def _may_see(self, reader: Seat, event: Event, entry: str) -> bool:
        if event.note.seat not in ("", reader.name) and event.note.kind != "seat":
            return False
        if not entry:
            return event.HasField("note")
        filed = self.ctx.tables.entries.get(entry)
        return filed is not None and self.entries.may_read(reader, filed)

    def _describe(self, author: str, kind: str, event: Event) -> list[tuple[str, str, str]]:
        """Lines of a kind, words and the entry that they concern. Chunks of files make none."""
        match event.WhichOneof("body"):
            case "entry":
                entry = event.entry
                to = names.listed(map(self.directory.name, self.entries.addressees(author, entry)))
                where = " ".join(filter(None, (to and f"to {to}", entry.room and f"in {entry.room}")))
                sender = self.directory.name(Place(author, entry.seat))
                what = f"call {entry.thread or event.id}" if entry.call.step else entry.type
                return [
                    (
                        entry.call.step or kind,
                        f"{what} from {sender} {where}: {text.opening(entry.text, 100)}",
                        event.id,
                    )
                ]
            case "marks":
                return [(mark.state, self._mark(author, mark), mark.entry) for mark in event.marks.marks]
            case "withdrawal":
                return [("withdrawn", "by its writer", event.withdrawal.entry)]
            case "copies":
                return [(kind, f"its text went to {event.copies.count} other seats", event.copies.entry)]
            case "set_aside":
                return [(kind, text.opening(event.set_aside.reason, 200), event.set_aside.event[:16])]
            case "note":
                return [(kind, event.note.text, event.note.entry)]
        return []

    def _mark(self, author: str, mark: Mark) -> str:
        seat = self.directory.name(Place(author, mark.seat))
        if mark.state == "wave":
            return (
                f"{seat} is in wave {mark.wave}{', whose turn it is' if mark.wake == waking.Wake.DUE else ''}"
            )
        if mark.state == "passed":
            return f"{seat} did not take it up"
        return "; ".join(filter(None, (seat, waking.SPARED.get(mark.wake), mark.note)))
