"""An entry's life after it is sent: answered, withdrawn, replaced, expired, taken up or stalled."""

from dataclasses import dataclass

from tieline.durations import spoken
from tieline.errors import Conflict, Forbidden
from tieline.rules import entries, names, text
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.journal import Journal
from tieline.services.mail.publish import Post
from tieline.services.seats.directory import Directory
from tieline.services.wake.waking import Waking
from tieline.store.tables import Filed, Seat
from tieline_proto.events_pb2 import Entry, Event, Mark, Withdrawal


@dataclass
class Asks:
    ctx: Context
    journal: Journal
    directory: Directory
    ledger: Ledger
    marks: Marking
    waking: Waking
    post: Post

    def filed(self, filed: Filed, entry: Entry) -> None:
        if filed.type == "ANSWER" and (ask := self.ledger.get(filed.re)):
            self._answered(ask, filed)
        if (old := self.ledger.get(entry.replaces)) and old.sender == filed.sender:
            self.ctx.tables.entries.update(old, replaced_by=filed.id)
            self.close(old, "replaced")
        if filed.state != "open":
            return
        if filed.author:
            # An answer from a third machine can arrive before its question.
            for answer in self.ctx.tables.entries.select("WHERE re = ? AND type = 'ANSWER'", filed.id):
                self._answered(filed, answer)
        elif filed.kind == "message" and not entry.hush and any(to.seat != names.OPERATOR for to in entry.to):
            self.ctx.tables.entries.update(
                filed, stalls_at=self.ctx.now() + self.ctx.settings.silence_timeout
            )

    def check_own(self, seat: Seat, filed: Filed, verb: str) -> None:
        if filed.sender != seat.place:
            raise Forbidden(
                f"Only its writer, {self.directory.name(filed.sender)}, may {verb} {filed.id}. Ask it to."
            )
        if filed.kind not in ("message", "voicemail"):
            raise Conflict(f"{filed.id} is part of a call. Use `tieline say` or `tieline hangup`.")

    def withdraw(self, seat: Seat, filed: Filed) -> None:
        self.check_own(seat, filed, "withdraw")
        if filed.state != "withdrawn":
            self.journal.append(
                Event(withdrawal=Withdrawal(entry=filed.id)), self.journal.audience(filed.seq)
            )
            self.close(filed, "withdrawn")

    def working(self, seat: Seat, filed: Filed, note: str) -> None:
        note, delivery = text.line(note, "note"), self.ledger.delivery(filed, seat)
        if (state := self.ledger.state(filed)) != "open":
            raise Conflict(
                f"{filed.id} is {'not an ask' if state == 'plain' else state}. There is nothing to take up."
            )
        if delivery is None:
            raise Forbidden(f"{filed.id} was not sent to you. Reply to it instead.")
        self.ctx.tables.deliveries.update(
            delivery, working_at=self.ctx.now(), note=note or delivery.note, meant=True, owed=True
        )
        self.waking.spare(delivery, filed, "note")
        self.marks.emit(filed, seat.name, "working", note=note)

    def close(self, filed: Filed, state: str) -> None:
        if not entries.supersedes(state, filed.state):
            return
        was_stale = filed.state in entries.STALE
        self.ctx.tables.entries.update(filed, state=state, stalls_at=None)
        with self.marks.batch():
            for delivery in self.ctx.tables.deliveries.select("WHERE entry = ? AND device = ''", filed.id):
                self.ctx.tables.deliveries.update(delivery, owed=False)
                if state in entries.STALE:
                    self.waking.spare(delivery, filed, "stale")
                has_seen = delivery.read_at is not None or delivery.parts_read or delivery.working_at
                if has_seen and state in ("withdrawn", "replaced") and not was_stale and filed.kind != "ring":
                    what = f"replaced by {filed.replaced_by}" if state == "replaced" else state
                    sender = self.directory.name(filed.sender)
                    notice = f"Entry {filed.id} from {sender}, which you read, is {what}. Do not act on it."
                    self.post.tell(delivery.seat, notice, about=filed.id)

    def marked(self, filed: Filed, device: str, mark: Mark) -> None:
        """Any mark is a sign of life. One that says the entry failed, or woke nobody, is passed on."""
        if filed.author:
            return
        if filed.stalls_at is not None:
            self.ctx.tables.entries.update(
                filed, stalls_at=self.ctx.now() + self.ctx.settings.silence_timeout
            )
        failed = mark.state == "undeliverable"
        if (failed or mark.wake == "cap") and filed.kind != "notice":
            self._report(
                filed,
                device,
                "is given up, with no delivery confirmed on" if failed else "arrived but woke nobody on",
            )

    def seat_gone(self, seat: Seat) -> None:
        watched = self.ctx.tables.entries.select(
            "INDEXED BY entries_watched CROSS JOIN deliveries ON entry = id"
            " WHERE stalls_at IS NOT NULL AND device = ? AND deliveries.seat = ? AND meant",
            *seat.place,
        )
        for ask in watched:
            if not self.ctx.store.value(
                "SELECT 1 FROM deliveries JOIN seats ON seats.device = deliveries.device AND name = seat"
                " WHERE entry = ? AND meant AND liveness != 'gone' LIMIT 1",
                ask.id,
            ):
                self._stall(ask, f"{self.directory.name(seat.place)} is gone")

    def sweep(self) -> None:
        now, table = self.ctx.now(), self.ctx.tables.entries
        for filed in table.select("WHERE expires_at <= ? AND state IN ('open', 'plain') LIMIT 1000", now):
            self.close(filed, "expired")
        for ask in table.select("WHERE stalls_at <= ? LIMIT 1000", now):
            self._stall(
                ask, f"there has been no sign of life for {spoken(self.ctx.settings.silence_timeout)}"
            )

    def _report(self, filed: Filed, device: str, what: str) -> None:
        """Once for a machine, and in none of its words. A broadcast that asks nothing is only traced."""
        if filed.state != "open" and not self.ledger.body(filed).to:
            return
        if self.ctx.store.run("INSERT OR IGNORE INTO reported VALUES (?, ?)", filed.id, device):
            host = self.directory.host(device).name
            notice = f"Your entry {filed.id} {what} {host}. `tieline status {filed.id}` says why."
            self.post.tell(filed.seat, notice, about=filed.id)

    def _stall(self, ask: Filed, why: str) -> None:
        self.ctx.tables.entries.update(ask, stalls_at=None)
        self.journal.note("stall", f"An ask of {ask.seat} has stalled: {why}.", seat=ask.seat, entry=ask.id)
        notice = f"Your ask {ask.id} has stalled: {why}. Check `tieline status {ask.id}`, or withdraw it."
        self.post.tell(ask.seat, notice, about=ask.id, wake=True)

    def _answered(self, ask: Filed, answer: Filed) -> None:
        if ask.type not in entries.ASKS or not self._could_read(answer, ask):
            return
        if answer.sender != ask.sender:
            delivery = self.marks.row(ask.id, *answer.sender)
            self.ctx.tables.deliveries.update(
                delivery, meant=True, answered_at=delivery.answered_at or answer.dated
            )
            if answer.author == HERE:
                self.waking.spare(delivery, ask, "note")
        self.close(ask, "answered")

    def _could_read(self, answer: Filed, ask: Filed) -> bool:
        """A device cannot close an ask that it was never sent."""
        host = self.directory.host(answer.author)
        if ask.room:
            return answer.author == HERE or host.party.shares(ask.room)
        ends = [ask.sender, *self.ledger.addressees(ask.author, self.ledger.body(ask))]
        return answer.author in (HERE, *(end.device for end in ends)) or host.role == "admin"
