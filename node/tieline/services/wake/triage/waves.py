"""Wakes a room for a broadcast ask one wave at a time, until a seat takes the ask up.

Each machine ranks the whole room and wakes its own seats, so none waits for another's word to go on. Two
machines that rank differently lose at most `triage_wait` a wave. Only a sweep or the end of a ranking lets
a wave go, and each looks first at whether the ask has been taken up.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from tieline.errors import Unavailable
from tieline.rules import entries
from tieline.rules.names import HERE, Place
from tieline.rules.waking import Happening, Reason, Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.seats.directory import Directory
from tieline.services.seats.waiters import Waiters
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.profiles import Profiles
from tieline.services.wake.waking import Waking
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.waves import UNRANKED, Progress
from tieline_proto.events_pb2 import Entry


@dataclass
class Waves:
    ctx: Context
    directory: Directory
    entries: Entries
    receipts: Receipts
    waiters: Waiters
    waking: Waking
    triage: Triage
    profiles: Profiles
    rankings: set[asyncio.Task[None]] = field(default_factory=set)
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def begin(self, filed: Filed, entry: Entry, due: list[Letter]) -> None:
        """Holds the wake-ups back. The ranking starts once the send is on disk, and so never delays it."""
        if not (self.triage.enabled and due and entries.is_open_to_room(entry)) or entry.interrupt:
            return
        places = [*(letter.place for letter in due), *self._elsewhere(filed, entry)]
        if len(places) < 2:
            return
        for letter in due:
            self.ctx.tables.inbox.happen(letter, Happening.HELD_FOR_WAVE)
        self.ctx.tables.waves.begin(filed.id, places, self.ctx.now() + self._time_for(UNRANKED))

        def start() -> None:
            self.rankings.add(task := asyncio.create_task(self._rank(filed, places)))
            task.add_done_callback(self.rankings.discard)

        self.ctx.store.after_commit(start)

    def sweep(self) -> None:
        with self.receipts.batch():
            for progress in self.ctx.tables.waves.running():
                self._go_on(progress)

    async def close(self) -> None:
        for task in self.rankings:
            task.cancel()
        await asyncio.gather(*self.rankings, return_exceptions=True)

    def _elsewhere(self, filed: Filed, entry: Entry) -> list[Place]:
        """The seats of other machines that are worth waiting for."""
        return [
            seat.place
            for seat in self.directory.seats_in(entry.room)
            if seat.device != HERE and seat.place != filed.sender and self.directory.in_contact(seat.device)
            if self.waiters.is_wakeable(seat) and not self.waking.decide(entry, seat, addressed=False)
        ]

    async def _rank(self, filed: Filed, places: list[Place]) -> None:
        async with self._reading:  # A backlog of asks takes turns, and those that are over are left out.
            if not self._awaiting_ranks(filed) or not self._is_wanted(filed.id):
                return
            text, named = self.profiles.text(filed), {self.directory.name(place): place for place in places}
            profiles = await self.profiles.of(filed, places)
        waves = await self.triage.waves(text, profiles)
        ranks = {
            named[name]: number for number, wave in enumerate(waves, 1) for name in wave if name in named
        }
        with suppress(Unavailable):  # The ranking's time runs out, and the sweep wakes every seat.
            await self.ctx.store.write(lambda: self._ranked(filed, ranks if len(waves) > 1 else {}))

    def _awaiting_ranks(self, filed: Filed) -> Progress | None:
        progress = self.ctx.tables.waves.get(filed.id)
        return progress if progress and progress.wave == UNRANKED else None

    def _ranked(self, filed: Filed, ranks: dict[Place, int]) -> None:
        """With no ranks, all seats are woken at once."""
        tables = self.ctx.tables
        if not (progress := self._awaiting_ranks(filed)):
            return
        tables.waves.set_ranks(filed.id, ranks)
        tables.waves.set_wave(progress, UNRANKED, self.ctx.now())
        with self.receipts.batch():
            for letter in self._waiting(filed.id):
                if wave := ranks.get(letter.place):
                    tables.inbox.set_wave(letter, wave)
                    self.receipts.emit(filed, letter.seat, "wave", wake=Wake.WAITING, wave=wave)
            self._go_on(progress)

    def _go_on(self, progress: Progress) -> None:
        table, now = self.ctx.tables.waves, self.ctx.now()
        if not (filed := self.ctx.tables.entries.get(progress.entry)):
            table.remove(progress)
        elif not self._is_wanted(filed.id):
            for letter in self._waiting(filed.id):
                self.waking.spare(letter, filed, Reason.TRIAGE)
            table.remove(progress)
        elif now >= progress.until or not self.triage.enabled or self._all_passed(filed, progress.wave):
            later = [wave for wave in table.seats(filed.id).values() if wave > progress.wave]
            wave = min(later) if later and self.triage.enabled else None
            for letter in self._waiting(filed.id):
                if wave is None or letter.wave <= wave:
                    self._release(filed, letter)
            if wave is None:
                table.remove(progress)
            else:
                table.set_wave(progress, wave, now + self._time_for(wave))
        elif progress.until > (latest := now + self._time_for(progress.wave)):  # The clock stepped back.
            table.set_wave(progress, progress.wave, latest)

    def _time_for(self, wave: int) -> float:
        settings = self.ctx.settings
        return settings.triage_timeout + 1 if wave == UNRANKED else settings.triage_wait

    def _is_wanted(self, entry_id: str) -> bool:
        """Whether the ask is still open, with no seat on any machine at work on it."""
        filed = self.ctx.tables.entries.get(entry_id)
        if not filed or self.entries.state(filed) != "open":
            return False
        return all(each.working_at is None for each in self.entries.deliveries(entry_id))

    def _all_passed(self, filed: Filed, wave: int) -> bool:
        """Notes which seats here have passed the ask by, and tells the other machines."""
        if wave == UNRANKED:
            return False
        seats = self.ctx.tables.waves.seats(filed.id)
        devices = {place.device for place in seats} - {HERE}
        for place in [place for place in seats if place.device == HERE]:
            if self._has_passed(filed, place):
                self.ctx.tables.waves.set_passed(filed.id, place)
                self.receipts.tell(devices, filed, place.seat, "passed")
                del seats[place]
        return wave not in seats.values()

    def _has_passed(self, filed: Filed, place: Place) -> bool:
        """Its session is over, or it has ended a turn since it was woken for the ask or read it."""
        seat, letter = self.ctx.tables.seats.get(place.seat), self.ctx.tables.inbox.get(filed.id, place.seat)
        if not seat or not letter or seat.liveness == "gone":
            return True
        told = [at for at in (letter.woken_at, letter.read_at) if at is not None]
        return bool(told) and seat.activity == "idle" and seat.activity_at > max(told)

    def _waiting(self, entry_id: str) -> list[Letter]:
        return [letter for letter in self.ctx.tables.inbox.of_entry(entry_id) if letter.wake == Wake.WAITING]

    def _release(self, filed: Filed, letter: Letter) -> None:
        self.ctx.tables.inbox.happen(letter, Happening.WAVE_CAME)
        if letter.wave:
            self.receipts.emit(filed, letter.seat, "wave", wake=Wake.DUE, wave=letter.wave)
        self.waiters.stir(letter.seat)
