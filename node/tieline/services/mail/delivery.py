"""Puts an entry into the inboxes of local seats, and decides for each whether it is woken."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tieline.rules import calls, entries, names, waking
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.services.seats.local import Seats
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.waking import Waking
from tieline.store.tables import Delivery, Filed, Seat
from tieline_proto.events_pb2 import Entry


@dataclass
class Delivering:
    ctx: Context
    journal: Journal
    seats: Seats
    directory: Directory
    ledger: Ledger
    marks: Marking
    waking: Waking
    budgets: Budgets
    # Called with the seats due to be woken that were not picked out one by one.
    on_doubt: list[Callable[[Filed, Entry, list[tuple[Seat, Delivery]]], None]] = field(default_factory=list)

    def asker(self, author: str, entry: Entry) -> Place | None:
        """The writer of the open ask that a room entry replies to."""
        parent = self.ledger.get(entry.re) if entry.room else None
        if parent and not self.directory.host(author).party.shares(parent.room or "") and author != HERE:
            return None
        return parent.sender if parent and self.ledger.state(parent) == "open" else None

    def decide(self, entry: Entry, seat: Seat, *, addressed: bool, stale: bool = False) -> str:
        quiet = seat.quiet_until > self.ctx.now()
        wake = waking.decide(entry, addressed=addressed, stale=stale, quiet=quiet, headless=seat.headless)
        return "person" if seat.name == names.OPERATOR and not stale else wake

    def deliver(self, filed: Filed, entry: Entry, read_by: frozenset[str] = frozenset()) -> None:
        """`read_by` names the seats that had read it before a restore."""
        places = self.ledger.addressees(filed.author, entry)
        named = [place for place in places if place.device == HERE]
        if not filed.room:
            self.add_parties(filed, named)
        if entry.call.step and not calls.STEPS[entry.call.step].delivered:
            return
        certain = {places[0].seat} if len(places) == 1 and named else set()
        if (asker := self.asker(filed.author, entry)) and asker.device == HERE:
            named.append(asker)
            certain.add(asker.seat)
        with self.marks.batch():
            addressed = {seat.name: seat for place in named for seat in self._reach(filed, place)}
            meant = addressed if entry.to else {s.name: s for s in self._room(filed)} | addressed
            given = [
                (seat, self._give(filed, entry, seat, name in addressed, name in read_by))
                for name, seat in meant.items()
                if seat.place != filed.sender or entries.is_own_work(entry)
            ]
        if filed.room and entry.to:
            self._show_bystanders(filed)
        doubtful = [(s, d) for s, d in given if d.wake == waking.DUE and s.name not in certain]
        for callback in self.on_doubt if len(doubtful) > 1 else ():
            callback(filed, entry, doubtful)

    def add_parties(self, filed: Filed, addressees: list[Place]) -> None:
        self.ctx.store.run_many(
            "INSERT OR IGNORE INTO parties VALUES (?, ?, ?)",
            [(seat, filed.rank, filed.id) for device, seat in (filed.sender, *addressees) if device == HERE],
        )

    def welcome(self, seat: Seat, away_from: int | None) -> None:
        """A seat gets what waits for its project and, if it is back, what its rooms said meanwhile."""
        with self.marks.batch():
            if away_from is not None:
                self._catch_up(seat, away_from)
            if not seat.headless:
                self._inherit(seat, is_new=away_from is None)

    def _room(self, filed: Filed) -> list[Seat]:
        return self.ctx.tables.seats.select(
            "JOIN members ON members.device = seats.device AND seat = name"
            " WHERE room = ? AND members.device = '' AND present",
            filed.room,
        )

    def _reach(self, filed: Filed, place: Place) -> list[Seat]:
        if place.seat == names.OPERATOR:
            return [self.seats.operator()]
        found = [seat for seat in self.directory.seats_at(place, filed.room) if self._may_reach(filed, seat)]
        if not names.is_project(place.seat):
            if not found:
                self.marks.emit(filed, place.seat, "undeliverable", note="that machine has no such seat")
            return found
        found = [seat for seat in found if seat.place != filed.sender]
        if not (found := [seat for seat in found if self.seats.check(seat).away_from is None]):
            waiting = Delivery(
                filed.id, HERE, place.seat, filed.seq, unread=True, delivered_at=self.ctx.now()
            )
            if not self.ctx.tables.deliveries.get(filed.id, *place):
                self.ctx.tables.deliveries.add(waiting)
                self.marks.emit(filed, place.seat, "delivered")
        return found

    def _may_reach(self, filed: Filed, seat: Seat) -> bool:
        """Between a guest and anyone else, a seat outside the entry's room is as good as unknown."""
        roles = (self.directory.host(device).role for device in (HERE, filed.author))
        return not filed.author or "guest" not in roles or self.seats.rooms.holds(seat, filed.room or "")

    def _give(
        self, filed: Filed, entry: Entry, seat: Seat, addressed: bool, was_read: bool = False
    ) -> Delivery:
        state = self.ledger.state(filed)
        wake = self.decide(entry, seat, addressed=addressed, stale=state in entries.STALE)
        if was_read and wake == waking.DUE:
            wake = "redelivered"
        # Entries that wait together make one wake-up, so only the first of them is charged.
        if wake == waking.DUE and filed.author and not self.waking.has_due(seat.name):
            wake = wake if self.budgets.allow_device(filed.author) else self._capped(filed)
        meant = wake != "bystander"
        delivery = Delivery(
            *(filed.id, HERE, seat.name, filed.seq, meant, wake, wake in waking.PRESSING, entry.interrupt),
            unread=True,
            owed=meant and state == "open" and entry.hush != "acknowledgement",
            delivered_at=self.ctx.now(),
        )
        self.ctx.tables.deliveries.add(delivery)
        if meant:
            self.marks.emit(filed, seat.name, "delivered", wake=wake)
        if wake in (waking.DUE, "loop"):
            self._lengthen_chain(filed, entry, seat, woken=wake == waking.DUE)
        if wake == waking.DUE:
            self.waking.stir(seat.name)
            if not self.waking.is_wakeable(seat) and not self.waking.is_held(seat):
                self.ctx.tally(seat.name, "unheard")
        elif wake not in ("person", "note"):
            self.ctx.tally(seat.name, f"saved:{wake}")
        return delivery

    def _capped(self, filed: Filed) -> str:
        last = self.ctx.store.value(
            "SELECT at FROM journal WHERE author = '' AND lane IS NULL AND kind = 'cap'"
            " ORDER BY seq DESC LIMIT 1"
        )
        if self.ctx.now() - (last or 0) > self.ctx.settings.loop_window:
            host = self.directory.host(filed.author).name
            self.journal.note(
                "cap", f"{host} is over its cap: its entries arrive but wake nobody.", entry=filed.id
            )
        return "cap"

    def _lengthen_chain(self, filed: Filed, entry: Entry, seat: Seat, *, woken: bool) -> None:
        """The seat takes on the row of wake-ups behind the entry. A person's entry ends the row."""
        if not self.ctx.settings.loop_limit or filed.kind == "notice":
            return
        now, window = self.ctx.now(), self.ctx.settings.loop_window
        own = waking.recent([float(at) for at in seat.chain.split()], now, window)
        behind = waking.recent([now - age for age in entry.chain] + [now] * woken, now, window)
        chain = [] if filed.seat == names.OPERATOR else max(behind, own, key=len)
        self.ctx.tables.seats.update(seat, chain=" ".join(f"{at:.1f}" for at in chain))

    def _show_bystanders(self, filed: Filed) -> None:
        """Everyone in a room reads what is addressed to others there, and is not woken by it."""
        sender = "" if filed.author else filed.seat
        if self.ctx.store.run(
            "INSERT OR IGNORE INTO deliveries"
            " (entry, device, seat, arrival, meant, wake, unread, delivered_at)"
            " SELECT ?, '', seat, ?, 0, 'bystander', 1, ? FROM members"
            " WHERE room = ? AND device = '' AND present AND seat != ?",
            *(filed.id, filed.seq, self.ctx.now(), filed.room, sender),
        ):
            self.ctx.tally("", "saved:bystander", self.ctx.store.connection.changes())

    def _catch_up(self, seat: Seat, away_from: int) -> None:
        missed = self.ctx.tables.entries.select(
            "JOIN members ON members.room = entries.room AND device = '' AND members.seat = ?1 WHERE seq > ?2"
            " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE entry = id AND device = '' AND seat = ?1)"
            " AND NOT is_history ORDER BY seq",
            *(seat.name, away_from),
        )
        for filed in missed:
            if filed.sender != seat.place:
                self._give(filed, self.ledger.body(filed), seat, addressed=False)

    def _inherit(self, seat: Seat, *, is_new: bool) -> None:
        deliveries = self.ctx.tables.deliveries
        waiting = deliveries.select(
            "INDEXED BY deliveries_inbox WHERE unread AND seat = ?", f"{seat.project}#"
        )
        if is_new:
            waiting += deliveries.select(
                "INDEXED BY deliveries_owed CROSS JOIN seats ON seats.device = '' AND name = seat"
                " WHERE owed AND seat > ?1 || '#' AND seat < ?1 || '$' AND deliveries.unread"
                " AND away_from IS NOT NULL AND NOT named",
                seat.project,
            )
        for old in waiting:
            filed = self.ledger.get(old.entry)
            if not filed or not filed.room or filed.sender == seat.place or not self._may_reach(filed, seat):
                continue
            entry = self.ledger.body(filed)
            if self.ledger.state(filed) in entries.STALE or not (
                entry.to or self.ledger.may_read(seat, filed)
            ):
                continue
            deliveries.remove(old)
            self.marks.emit(filed, old.seat, "inherited")
            if (had := self.ledger.delivery(filed, seat)) and not had.meant:
                deliveries.remove(had)
            if not had or not had.meant:
                deliveries.update(self._give(filed, entry, seat, addressed=True), inherited=True)
