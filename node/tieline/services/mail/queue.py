"""`--any`: a task waits on its sender's machine until an agent is free, so only one ever gets it.

It waits as a parked entry with a pool: the names that it was sent to, which are looked up anew each time.
A name after `!` is a seat that must not get it.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from tieline import limits
from tieline.errors import TielineError, TooLarge
from tieline.rules import entries, names, tasks
from tieline.rules.authority import Power
from tieline.rules.names import Place
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.journal import Journal
from tieline.services.mail.parked import Parking
from tieline.services.seats.directory import Directory
from tieline.services.seats.presence import Presence
from tieline.services.wake.budgets import Budgets
from tieline.store.journal import Audience
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry, Event


@dataclass
class Queue:
    ctx: Context
    journal: Journal
    directory: Directory
    presence: Presence
    budgets: Budgets
    parking: Parking
    attachments: Attachments

    def offer(self, entry: Entry, pool: str) -> bool:
        """Addresses the entry to a free agent, if there is one that no earlier task waits for."""
        self.sweep()
        if self._may_wake(entry.seat) and (worker := self._worker(pool, entry)):
            self._assign(entry, worker)
            return True
        if self.ctx.tables.parked.count_queued(entry.seat) >= limits.PARKED:
            raise TooLarge(
                f"You have {limits.PARKED:,} tasks in the queue, which is the limit. Send it later."
            )
        return False

    def add(self, event: Event, pool: str) -> None:
        self.ctx.tables.parked.add(event, pool)
        seat = event.entry.seat
        self.journal.note("queued", f"A task of {seat} waits for a free agent.", seat=seat, entry=event.id)

    def sweep(self) -> None:
        """The oldest task goes first."""
        blocked = set[tuple[str, str]]()
        for entry_id, seat, pool in self.ctx.tables.parked.queued(self.ctx.now()):
            if (seat, pool) in blocked:
                continue
            (event,) = self.ctx.tables.parked.starting_with(entry_id)
            if not (self._may_wake(seat) and (worker := self._worker(pool, event.entry))):
                blocked.add((seat, pool))
                continue
            if worker.device and all(to.device != worker.device for to in event.entry.to):
                audience = Audience.only([worker.device], event.entry.room or None, admins=False)
                self.attachments.send_again(event.entry.attachments, event.id, audience)
            self._assign(event.entry, worker)
            if seat != names.OPERATOR:
                self.budgets.spend_seat(seat)
            self.parking.release(event)

    def _may_wake(self, seat: str) -> bool:
        return seat == names.OPERATOR or not (
            self.budgets.seat_wait(seat) or self.ctx.tables.parked.count(seat)
        )

    def _worker(self, pool: str, entry: Entry) -> Place | None:
        """Of the free agents, one that can be woken, and the one picked longest ago. Else one on call."""
        room, words, places = entry.room or None, pool.split(), list[Place]()
        for typed in (word for word in words if word[0] not in "!:"):
            with suppress(TielineError):  # A machine may have left since.
                places += [p for p in self.directory.resolve(typed) if self.directory.shares(p.device, room)]
        on_call = self.directory.on_call_among(places) if entry.type in entries.ASKS else []
        # The seats of a project that is on call are its owner's own.
        found = (seat for p in places if p not in on_call for seat in self.directory.seats_at(p, room))
        seats = [
            seat
            for seat in map(self.presence.seats.observed, found)
            if seat.place != (names.HERE, entry.seat) and f"!{self.directory.name(seat.place)}" not in words
            if tasks.is_agent(seat.name) and not (entry.new and on_call)
        ]
        free = [seat for seat in seats if self.presence.is_free(seat)]
        free.sort(key=lambda seat: (not self.presence.waiters.is_wakeable(seat), seat.picked))
        if any(not seat.away for seat in seats):
            # A project that will refuse the task gets it, and says why, only if no agent is worth the wait.
            on_call = list(filter(self._would_start, on_call))
        return free[0].place if free else next(iter(on_call), None)

    def _would_start(self, project: Place) -> bool:
        one = self.ctx.tables.on_call.at(project)
        return bool(one and one.may_start) and not self.presence.trust.is_denied(
            Power.WAKE, by=project.device
        )

    def _assign(self, entry: Entry, worker: Place) -> None:
        del entry.to[:]
        entry.to.add(device=worker.device, seat=worker.seat)
        tables, seat = self.ctx.tables, self.directory.seat(worker)
        if isinstance(seat, Seat):
            tables.seats.set_picked(seat, tables.journal.head() + 1)
        elif seat:
            tables.remote_seats.set_picked(seat, tables.journal.head() + 1)


def pool_of(entry: Entry, typed: Iterable[str], unless: list[str]) -> str:
    """It starts with the room and type, so that tasks with one pool have the same agents to choose from."""
    parsed = (names.parse(name) for listed in typed for name in listed.split(",") if name.strip())
    wanted = [names.written(f"{name.project}#{name.id}", name.host) for name in parsed]
    return " ".join([f":{entry.room}:{entry.type}", *wanted, *(f"!{name}" for name in unless)])
