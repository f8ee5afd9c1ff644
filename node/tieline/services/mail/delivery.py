"""Puts an entry into the inboxes of local seats, and decides for each whether it is woken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tieline.rules import calls, entries, names, roles, tasks, waking
from tieline.rules.authority import Power
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE, Place
from tieline.rules.waking import Reason, Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.journal import Journal
from tieline.services.runs.admission import Admission
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.triage.waves import Waves
from tieline.services.wake.waking import Waking
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry


@dataclass
class Delivering:
    ctx: Context
    journal: Journal
    seats: Seats
    directory: Directory
    entries: Entries
    receipts: Receipts
    waiters: Waiters
    waking: Waking
    trust: Trust
    budgets: Budgets
    waves: Waves
    admission: Admission

    def deliver(self, filed: Filed, entry: Entry, read_by: frozenset[str] = frozenset()) -> None:
        """`read_by` names the seats that had read it before a restore."""
        places = self.entries.addressees(filed.author, entry)
        named = [self._renamed(place) for place in places if place.device == HERE]
        if not filed.room:
            self.ctx.tables.entries.add_parties(filed, [filed.sender, *named])
        if entry.call.step and not calls.STEPS[entry.call.step].delivered:
            return
        if (asker := self.entries.asker(filed.author, entry)) and asker.device == HERE:
            named.append(asker)
        with self.receipts.batch():
            addressed = {
                seat.name: seat for place in named for seat in self._reach(filed, entry, place, read_by)
            }
            room = [] if entry.to else self.ctx.tables.seats.in_room(entry.room)
            meant = {seat.name: seat for seat in room} | addressed
            given = [
                (seat, self._give(filed, entry, seat, addressed=name in addressed, was_read=name in read_by))
                for name, seat in meant.items()
                if seat.place != filed.sender or entries.is_own_work(entry)
            ]
        # Everyone in a room reads what is addressed to others there, and is not woken by it.
        if (
            filed.room
            and entry.to
            and (others := self.ctx.tables.inbox.add_bystanders(filed, self.ctx.now()))
        ):
            self.ctx.tables.tallies.add("", f"saved:{Reason.BYSTANDER}", others)
        due = [letter for seat, letter in given if letter.wake == Wake.DUE and seat.name not in addressed]
        self.waves.begin(filed, entry, due)

    def welcome(self, seat: Seat, away_from: int | None) -> None:
        """A seat gets what waits for its project and, if it is back, what its rooms said meanwhile."""
        with self.receipts.batch():
            if away_from is not None:
                self._catch_up(seat, away_from)
            if not (seat.headless or names.is_run(seat.name)):
                self._inherit(seat, is_new=away_from is None)

    def heed_trust(self, device: str) -> None:
        """A power that is taken away is also taken from the mail that waits."""
        tables = self.ctx.tables
        may_wake, may_interrupt = (self.trust.may(device, power) for power in (Power.WAKE, Power.INTERRUPT))
        for letter in tables.inbox.waking_from(device):
            filed = tables.entries.get(letter.entry)
            assert filed, "an unread entry is never pruned"
            if not may_wake:
                self.waking.spare(letter, filed, Reason.DENIED)
            elif letter.interrupt and not may_interrupt:
                tables.inbox.set_interrupt(letter, False)
                if letter.wake == Wake.DUE:
                    self.receipts.emit(filed, letter.seat, Stage.DELIVERED, wake=waking.NO_INTERRUPT)

    def move(self, old: Seat, new: Seat) -> None:
        """What the old seat has not read or not answered goes to its session's new name."""
        tables = self.ctx.tables
        letters = [*tables.inbox.unread(old.name), *tables.inbox.owed(old.name, -1, newest_first=False)]
        for letter in {letter.entry: letter for letter in letters}.values():
            if (filed := tables.entries.get(letter.entry)) and not self.entries.letter(filed, new):
                tables.inbox.remove(letter)
                tables.inbox.add(replace(letter, seat=new.name, inherited=True))
                if not filed.room:
                    tables.entries.add_parties(filed, [new.place])
                if letter.meant:
                    self.receipts.emit(filed, old.name, "inherited")
                    self.receipts.emit(filed, new.name, Stage.DELIVERED if letter.unread else Stage.READ)

    def _renamed(self, place: Place) -> Place:
        """Others may still write to the seat that a session had before it took a name."""
        table = self.ctx.tables.seats
        old = table.get(place.seat)
        if not old or old.named or old.liveness != "gone" or table.has_alias(old, old.holder):
            return place
        return next((new.place for new in table.by_session(old.holder) if new.project == old.project), place)

    def _reach(self, filed: Filed, entry: Entry, place: Place, read_by: frozenset[str]) -> list[Seat]:
        if place.seat == names.OPERATOR:
            return [self.seats.operator()]
        started = self.admission.reach(filed, entry, place.seat, was_read=any(map(names.is_run, read_by)))
        if started is not None:
            return started
        there = self.directory.seats_at(place, filed.room)
        found = [seat for seat in there if isinstance(seat, Seat) and self._may_reach(filed, seat)]
        if not names.is_project(place.seat):
            if not found:
                self.receipts.emit(
                    filed, place.seat, Stage.UNDELIVERABLE, note="that machine has no such seat"
                )
            return found
        found = [seat for seat in found if seat.place != filed.sender and not self.seats.observed(seat).away]
        # A shell may never be back, so an ask that only shells get still waits for an agent.
        is_heard = any(filed.state != "open" or not tasks.is_shell(seat.name) for seat in found)
        if not is_heard and self.ctx.tables.project_mail.add(filed, place.seat, self.ctx.now()):
            self.receipts.emit(filed, place.seat, Stage.DELIVERED)
        return found

    def _may_reach(self, filed: Filed, seat: Seat) -> bool:
        """Between a guest and anyone else, a seat outside the entry's room is as good as unknown."""
        if not filed.author or roles.shared(
            None, *(self.directory.host(end).party for end in (HERE, filed.author))
        ):
            return True
        return self.seats.rooms.holds(seat, filed.room or "")

    def _give(
        self,
        filed: Filed,
        entry: Entry,
        seat: Seat,
        *,
        addressed: bool,
        was_read: bool = False,
        inherited: bool = False,
    ) -> Letter:
        state, tables = self.entries.state(filed), self.ctx.tables
        reason = self.waking.decide(entry, seat, addressed=addressed, stale=state in entries.STALE)
        if reason is None and not self.trust.may(self.trust.behind(filed), Power.WAKE):
            reason = Reason.DENIED
        interrupts = entry.interrupt and self.trust.may(filed.author, Power.INTERRUPT)
        if reason is None and was_read:
            reason = Reason.REDELIVERED
        # Entries that wait together make one wake-up, so only the first of them is charged.
        is_charged = reason is None and filed.author and not tables.inbox.has_due(seat.name)
        if is_charged and not self.budgets.allow_device(filed.author):
            reason = Reason.CAP
            self._note_cap(filed)
        meant = reason != Reason.BYSTANDER
        has_reader = not names.is_job(seat.name)  # A job reads no inbox, and what is unread is never pruned.
        letter = Letter(
            filed.id,
            seat.name,
            meant=meant,
            wake=Wake.SPARED if reason else Wake.DUE,
            reason=reason,
            delivered_at=self.ctx.now(),
            arrival=filed.seq,
            pressing=waking.is_pressing(reason),
            interrupt=interrupts,
            unread=has_reader,
            owed=has_reader and meant and state == "open" and entry.hush != Reason.ACKNOWLEDGEMENT,
            inherited=inherited,
        )
        tables.inbox.add(letter)
        if meant:
            due = waking.NO_INTERRUPT if entry.interrupt and not interrupts else Wake.DUE
            self.receipts.emit(filed, seat.name, Stage.DELIVERED, wake=reason or due)
        if reason in (None, Reason.LOOP):
            self._lengthen_chain(filed, entry, seat, woken=reason is None)
        if reason is None:
            self.waiters.stir(seat.name)
            if not self.waiters.is_wakeable(seat) and not self.waiters.is_held(seat):
                tables.tallies.add(seat.name, "unheard")
        elif reason not in (Reason.PERSON, Reason.NOTE):
            tables.tallies.add(seat.name, f"saved:{reason}")
        return letter

    def _note_cap(self, filed: Filed) -> None:
        last = self.ctx.tables.journal.notes("cap", 1)
        if not last or self.ctx.now() - last[0].at > self.ctx.settings.loop_window:
            host = self.directory.host(filed.author).name
            self.journal.note(
                "cap", f"{host} is over its cap: its entries arrive but wake nobody.", entry=filed.id
            )

    def _lengthen_chain(self, filed: Filed, entry: Entry, seat: Seat, *, woken: bool) -> None:
        """The seat takes on the row of wake-ups behind the entry. A person's entry ends the row."""
        if not self.ctx.settings.loop_limit or filed.kind == "notice":
            return
        now, window = self.ctx.now(), self.ctx.settings.loop_window
        own = waking.recent(seat.wake_ups, now, window)
        ages: Sequence[float] = entry.chain
        if filed.author and len(ages) > 2:
            written = self.ctx.tables.entries.written_lately(seat.name, now - window)
            ages = waking.believed(ages, written, is_guest=self.directory.host(filed.author).party.is_guest)
        behind = waking.recent([now - age for age in ages] + [now] * woken, now, window)
        self.ctx.tables.seats.set_chain(
            seat, [] if filed.seat == names.OPERATOR else max(behind, own, key=len)
        )

    def _catch_up(self, seat: Seat, away_from: int) -> None:
        for filed in self.ctx.tables.entries.said_since(seat.name, away_from):
            if filed.sender != seat.place and not self.entries.letter(filed, seat):
                self._give(filed, self.entries.body(filed), seat, addressed=False)

    def _inherit(self, seat: Seat, *, is_new: bool) -> None:
        tables, project = self.ctx.tables, f"{seat.project}#"
        for entry_id in tables.project_mail.waiting_for(project):
            if self._take_over(seat, entry_id, project):
                tables.project_mail.remove(entry_id, project)
        is_heir = is_new and not tasks.is_shell(seat.name)
        for letter in tables.inbox.abandoned(seat.project) if is_heir else ():
            if not names.is_run(letter.seat) and self._take_over(seat, letter.entry, letter.seat):
                tables.inbox.remove(letter)

    def _take_over(self, seat: Seat, entry_id: str, former: str) -> bool:
        """Gives the seat an entry that waited for another, if it may have it. True ends the wait."""
        filed = self.ctx.tables.entries.get(entry_id)
        if not filed or not filed.room or filed.sender == seat.place or not self._may_reach(filed, seat):
            return False
        entry = self.entries.body(filed)
        if self.entries.state(filed) in entries.STALE or not (entry.to or self.entries.may_read(seat, filed)):
            return False
        takes_it = filed.state != "open" or not tasks.is_shell(seat.name)
        if takes_it:
            self.receipts.emit(filed, former, "inherited")
            self.ctx.tables.tasks.take_from(filed.id, Place(HERE, former))
        if (had := self.entries.letter(filed, seat)) and not had.meant:
            self.ctx.tables.inbox.remove(had)
        if not had or not had.meant:
            self._give(filed, entry, seat, addressed=True, inherited=True)
        return takes_it
