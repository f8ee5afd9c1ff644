"""An entry's life after it is sent: answered, withdrawn, replaced, expired, taken up or stalled."""

from dataclasses import dataclass

from tieline.durations import spoken
from tieline.errors import Conflict, Forbidden
from tieline.rules import entries, names, tasks, text
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.erasing import Erasing
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.journal import Journal
from tieline.services.mail.answers import Answers
from tieline.services.mail.filing import Filing
from tieline.services.mail.workers import Workers
from tieline.services.seats.directory import Directory
from tieline.services.wake.waking import Waking
from tieline.store.entries import Filed
from tieline.store.remote import AnySeat
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry, Event, Withdrawal


@dataclass
class Asks:
    ctx: Context
    journal: Journal
    directory: Directory
    entries: Entries
    receipts: Receipts
    waking: Waking
    filing: Filing
    erasing: Erasing
    answers: Answers
    workers: Workers

    def filed(self, filed: Filed, entry: Entry) -> None:
        if filed.type == "ANSWER" and (ask := self.ctx.tables.entries.get(filed.re)):
            self._answered(ask, filed)
        if (old := self.ctx.tables.entries.get(entry.replaces)) and old.sender == filed.sender:
            self.ctx.tables.entries.set_replaced_by(old, filed.id)
            if filed.state == "open" and not filed.author and self.ctx.tables.gathers.holds(old.seat, old.id):
                self.ctx.tables.gathers.add(filed.seat, [filed.id])
            self.close(old, "replaced")
        if filed.state != "open":
            return
        self.workers.filed(filed, entry)
        if filed.author:
            # An answer from a third machine can arrive before its question.
            for answer in self.ctx.tables.entries.answers(filed.id):
                self._answered(filed, answer)
        elif self._is_watched(filed, entry):
            self.ctx.tables.entries.set_stalls_at(filed, self.ctx.now() + self.ctx.settings.silence_timeout)

    def check_own(self, seat: Seat, filed: Filed, verb: str) -> None:
        if filed.sender != seat.place:
            raise Forbidden(
                f"Only its writer, {self.directory.name(filed.sender)}, may {verb} {filed.id}. Ask it to."
            )
        if filed.kind not in ("message", "voicemail"):
            raise Conflict(f"{filed.id} is part of a call. Use `tieline say` or `tieline hangup`.")

    def withdraw(self, seat: Seat, filed: Filed, *, erase: bool = False) -> None:
        """The person may take back what any seat here wrote. A line of a call can only be erased."""
        is_own = filed.sender == seat.place or (seat.name == names.OPERATOR and not filed.author)
        if not is_own or filed.kind == "notice" or not (erase or filed.kind in ("message", "voicemail")):
            self.check_own(seat, filed, "withdraw")
        if self.ctx.tables.erasures.has(filed.id, HERE) or (filed.state == "withdrawn" and not erase):
            return
        withdrawal = Withdrawal(entry=filed.id, erase=erase, room=filed.room or "")
        audience = self.erasing.audience(filed) if erase else self.ctx.tables.journal.audience(filed.seq)
        self.journal.append(Event(withdrawal=withdrawal), audience)
        self.taken_back(HERE, withdrawal)

    def taken_back(self, device: str, withdrawal: Withdrawal) -> None:
        if filed := self.ctx.tables.entries.get(withdrawal.entry):
            self.close(filed, "withdrawn")
        if withdrawal.erase and device:
            self.erasing.obey(device, withdrawal)
        elif withdrawal.erase:
            self.erasing.erase(withdrawal.entry, HERE)
        elif filed and not device:
            self.erasing.hold_back(filed)

    def working(self, seat: Seat, filed: Filed, note: str) -> None:
        note, letter = text.line(note, "note"), self.entries.letter(filed, seat)
        if (state := self.entries.state(filed)) != "open":
            raise Conflict(
                f"{filed.id} is {'not an ask' if state == 'plain' else state}. There is nothing to take up."
            )
        if letter is None or not (letter.meant or self.answers.would_count(filed, seat.place)):
            raise Forbidden(f"{filed.id} was not sent to you. Reply to it instead.")
        self.ctx.tables.inbox.set_working(letter, note, self.ctx.now())
        self.waking.spare(letter, filed, Reason.NOTE)
        self.receipts.emit(filed, seat.name, Stage.WORKING, note=note)
        self.workers.took_up(filed, seat.place)
        self._stop_waiting_for_an_agent(filed)
        if entries.is_open_to_room(self.entries.body(filed)):
            self.receipts.tell(self._onlookers(filed), filed, seat.name, Stage.WORKING)

    def close(self, filed: Filed, state: str) -> None:
        if not entries.supersedes(state, filed.state):
            return
        was_stale = filed.state in entries.STALE
        self.ctx.tables.entries.set_state(filed, state)
        self.ctx.tables.inbox.settle(filed.id)
        if filed.type in entries.ASKS:
            self._ended(filed)
        if state not in entries.STALE:
            return
        with self.receipts.batch():
            for letter in self.ctx.tables.inbox.of_entry(filed.id, readers_too=True):
                self.waking.spare(letter, filed, Reason.STALE)
                has_seen = letter.read_at is not None or letter.parts_read or letter.working_at
                if has_seen and state != "expired" and not was_stale and filed.kind != "ring":
                    what = f"replaced by {filed.replaced_by}" if state == "replaced" else state
                    notice = f"Entry {filed.id}, which you read, is {what}. Do not act on it."
                    self.filing.tell(letter.seat, notice, about=filed.id)

    def seat_gone(self, seat: AnySeat) -> None:
        if names.is_run(seat.name):
            return  # Each of its asks has been answered, and that answer may still be on its way.
        self.workers.gone(seat.place)
        for ask in self.ctx.tables.entries.watched(seat.place):
            if seat.place in self.ctx.tables.tasks.halts(ask.id):
                continue
            others = (
                self.directory.seat(each.place)
                for each in self.entries.deliveries(ask.id)
                if each.meant and not each.answered_at
            )
            if all(other.liveness == "gone" for other in others if other and not tasks.is_shell(other.name)):
                self._stall(ask, "every seat that it went to is gone")

    def sweep(self) -> None:
        self.erasing.sweep()
        now, table = self.ctx.now(), self.ctx.tables.entries
        for filed in table.expiring(now):
            if filed.state == "open" and not filed.author and filed.kind == "message":
                # Its asker may have ended its turn to wait for the person. Other asks stall first.
                waits = any(to.seat == names.OPERATOR for to in self.entries.body(filed).to)
                self.filing.tell(
                    filed.seat, f"Your ask {filed.id} has expired with no answer.", about=filed.id, wake=waits
                )
            self.close(filed, "expired")
        for ask in table.stalling(now):
            self._stall(
                ask, f"there has been no sign of life for {spoken(self.ctx.settings.silence_timeout)}"
            )

    def _onlookers(self, ask: Filed) -> list[str]:
        """The machines that get the ask, and none of its receipts."""
        return [
            device
            for device, host in self.ctx.peers.hosts().items()
            if host.role in ("member", "guest")
            and device != ask.author
            and self.directory.shares(device, ask.room)
        ]

    def _stall(self, ask: Filed, why: str) -> None:
        self.ctx.tables.entries.set_stalls_at(ask, None)
        self.ctx.tables.gathers.remove(ask.seat, ask.id)
        self.ctx.tables.gathers.end_if_complete(ask.seat)
        self.journal.note("stall", f"An ask of {ask.seat} has stalled: {why}.", seat=ask.seat, entry=ask.id)
        notice = f"Your ask {ask.id} has stalled: {why}. Check `tieline status {ask.id}`, or withdraw it."
        self.filing.tell(ask.seat, notice, about=ask.id, wake=True)

    def _is_watched(self, ask: Filed, entry: Entry) -> bool:
        is_for_an_agent = any(to.seat != names.OPERATOR for to in entry.to)
        is_expected = ask.kind == "message" and not entry.hush and is_for_an_agent
        return is_expected or self.ctx.tables.gathers.holds(ask.seat, ask.id)

    def _answered(self, ask: Filed, answer: Filed) -> None:
        if self.answers.count(ask, answer):
            self.close(ask, "answered")

    def _ended(self, ask: Filed) -> None:
        tables = self.ctx.tables
        tables.tasks.end(ask.id)
        self.workers.changed(ask)
        if ask.state == "answered":
            self._stop_waiting_for_an_agent(ask)
        if (
            not ask.author
            and tables.gathers.holds(ask.seat, ask.id)
            and tables.gathers.end_if_complete(ask.seat)
        ):
            self.waking.waiters.stir(ask.seat)

    def _stop_waiting_for_an_agent(self, ask: Filed) -> None:
        for waiting in self.ctx.tables.project_mail.of_entry(ask.id):
            self.ctx.tables.project_mail.remove(ask.id, waiting.seat)
            self.receipts.emit(ask, waiting.seat, "inherited")
