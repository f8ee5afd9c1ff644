"""Does again, on a restored backup, what this machine did later, as far as its former state can be read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from google.protobuf.message import DecodeError

from tieline.rules.names import HERE
from tieline.services.entries.attachments import Attachments
from tieline.services.mail.filing import Arrival
from tieline.services.mail.publish import Publishing
from tieline.store.database import DAMAGE
from tieline.store.entries import Filed
from tieline.store.journal import Row
from tieline.store.tables import Tables

_STEP = 1_000


@dataclass
class Salvage:
    """Every event keeps its id, so a peer that has it already passes over it."""

    publishing: Publishing
    attachments: Attachments
    before: Tables
    entries: int = field(default=0, init=False)
    withdrawals: int = field(default=0, init=False)
    unreadable: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.journal = self.attachments.journal
        self.tables = self.journal.ctx.tables

    def run(self, after: int, upto: int) -> None:
        """The two are positions in the former journal."""
        with self.journal.ctx.store.transaction():
            for seq in range(after + 1, upto + 1):
                self._attempt(partial(self._event, seq))
            self._attempt(self._parked)
            self._attempt(self._requests)
            self._catch_up()

    def _attempt(self, work: Callable[[], None]) -> None:
        """Each piece of work reads all that it needs before it writes."""
        try:
            work()
        except (*DAMAGE, DecodeError):
            self.unreadable += 1

    def _event(self, seq: int) -> None:
        row = self.before.journal.row(seq)
        if not row or row.author != HERE or row.lane is None or self.journal.knows(HERE, row.event.id):
            return
        event = row.event
        if event.HasField("chunk"):
            self.attachments.index(self._append(row), event.chunk)
        elif event.HasField("withdrawal"):
            self._append(row)
            if filed := self.tables.entries.get(event.withdrawal.entry):
                self.publishing.asks.close(filed, "withdrawn")
            self.withdrawals += 1
        elif event.HasField("entry") and not event.entry.call.step:
            self.tables.parked.remove(event.id)
            self.journal.saw(event.entry.rank)
            self.publishing.receive(self._append(row), event, Arrival())
            self.entries += 1

    def _append(self, row: Row) -> int:
        """It keeps its time, which decides whether a guest or a newcomer is sent it."""
        return self.tables.journal.add(HERE, row.event, row.at, row.lane, row.audience)

    def _parked(self) -> None:
        """One that the backup has parked may have gone out since, and then been pruned."""
        for event in self.tables.parked.latest():
            if self.before.pruned.has(HERE, event.id):
                self.tables.parked.remove(event.id)
        for event in reversed(self.before.parked.latest()):
            if not (self.journal.knows(HERE, event.id) or self.tables.parked.starting_with(event.id)):
                self.tables.parked.add(event)
                self.entries += 1

    def _requests(self) -> None:
        for seat, key, request in self.before.requests.sends():
            if not self.tables.requests.get(seat, key):
                self.tables.requests.add(seat, key, request, self.journal.ctx.now())

    def _catch_up(self) -> None:
        after = 0
        while page := self.tables.entries.after(after, _STEP):
            for filed in page:
                self._attempt(partial(self._as_it_was, filed))
            after = page[-1].seq

    def _as_it_was(self, filed: Filed) -> None:
        """What had been answered or read by the end wakes nobody now."""
        then = self.before.entries.get(filed.id)
        ended = self.before.pruned.state(filed.author, filed.id)
        letters = self.before.inbox.of_entry(filed.id, bystanders_too=True)
        read = {letter.seat for letter in letters if not letter.unread}
        if not then and not ended:
            return
        state = then.state if then else ended
        if state and state != filed.state:
            self.publishing.asks.close(filed, state)
        for letter in self.tables.inbox.of_entry(filed.id, bystanders_too=True):
            if letter.unread and (not then or letter.seat in read):
                self.tables.inbox.set_read(letter, self.journal.ctx.now())
