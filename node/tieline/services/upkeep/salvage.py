"""Does again, on a restored backup, what this machine did later, as far as its former state can be read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from google.protobuf.message import DecodeError

from tieline.rules import names
from tieline.rules.names import HERE
from tieline.services.entries.attachments import Attachments
from tieline.services.mail.filing import Arrival
from tieline.services.mail.publish import Publishing
from tieline.store.database import DAMAGE
from tieline.store.entries import Filed
from tieline.store.journal import Row
from tieline.store.lanes import LaneStore
from tieline.store.tables import Tables
from tieline_proto.events_pb2 import Event, Withdrawal

_STEP = 1_000


@dataclass
class Salvage:
    """Every event keeps its id, so a peer that has it already passes over it."""

    publishing: Publishing
    attachments: Attachments
    before: Tables
    lanes_before: LaneStore
    entries: int = field(default=0, init=False)
    withdrawals: int = field(default=0, init=False)
    unreadable: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.journal = self.attachments.journal
        self.tables = self.journal.ctx.tables

    def run(self, after: int, upto: int) -> None:
        """The two are positions in the former journal."""
        lanes, meetings = LaneStore(self.journal.ctx.store), list[tuple[int, str, bytes]]()
        with self.journal.ctx.store.transaction():
            self._attempt(lambda: meetings.extend(sorted(self.lanes_before.meetings(), reverse=True)))
            for seq in range(after + 1, upto + 1):
                # What was written once a peer was known goes to it, whatever its date.
                while meetings and meetings[-1][0] < seq:
                    lanes.meet(*meetings.pop()[1:])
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
        if not row or row.author != HERE or self.journal.knows(HERE, row.event.id):
            return
        event = row.event
        if event.HasField("chunk"):
            self.attachments.index(self._append(row), event.chunk)
        elif event.HasField("withdrawal"):
            self._append(row)
            self._take_back(event.withdrawal)
        elif event.HasField("entry") and event.entry.seat != names.NODE and not event.entry.call.step:
            self._entry(row)

    def _entry(self, row: Row) -> None:
        event, original = row.event, self.before.erasures.original(row.seq)
        receipts = self.before.receipts.of_entry(event.id)
        if self.before.pruned.has(HERE, event.id):
            return  # An earlier restore had brought it back, as history.
        self.tables.parked.remove(event.id)
        self.journal.saw(event.entry.rank)
        filed = self.publishing.receive(self._append(row), event, Arrival())
        if original:
            self.tables.erasures.keep_original(filed.seq, original)
        self.tables.receipts.forget(event.id)  # Peers may have sent some for what a restore had lost.
        for receipt in receipts:
            self.tables.receipts.add(receipt)
        self.entries += 1

    def _take_back(self, withdrawal: Withdrawal) -> None:
        self.publishing.asks.taken_back(HERE, withdrawal)
        self.withdrawals += 1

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
                self.tables.parked.add(event, self.before.parked.pool(event.id))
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
        """What had been closed, erased or read by the end is so again."""
        then = self.before.entries.get(filed.id)
        ended = self.before.pruned.state(filed.author, filed.id)
        letters = self.before.inbox.of_entry(filed.id, readers_too=True)
        read = {letter.seat for letter in letters if not letter.unread}
        is_erased = self.before.erasures.has(filed.id, filed.author)
        if not then and not ended:
            return
        state = then.state if then else ended
        if filed.author == HERE and state == "withdrawn" and filed.state != state:
            # Its withdrawal is pruned or unreadable, and the order must not go out again without one.
            withdrawal = Withdrawal(entry=filed.id, erase=is_erased, room=filed.room or "")
            self.journal.follow(filed.seq, Event(withdrawal=withdrawal))
            self._take_back(withdrawal)
        elif state and state != filed.state:
            self.publishing.asks.close(filed, state)
        if is_erased and not self.tables.erasures.has(filed.id, filed.author):
            self.publishing.asks.erasing.erase(filed.id, filed.author)
        for letter in self.tables.inbox.unread_of(filed.id):
            if ended or letter.seat in read:
                self.tables.inbox.set_read(letter, self.journal.ctx.now())
