"""What each seat of a room is known for. Only that room's entries count, which every machine in it has."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tieline import limits
from tieline.rules.names import Place
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.services.wake.triage.ranking import PAST_CHARS, PAST_ENTRIES, Profile
from tieline.store.entries import Filed
from tieline.store.seats import Seat

LATELY = 1_000  # The room's latest entries.


@dataclass
class Profiles:
    ctx: Context
    directory: Directory
    entries: Entries

    async def of(self, ask: Filed, places: Iterable[Place]) -> dict[str, Profile]:
        """By the seats' names. Other work gets a turn after each seat."""
        written = defaultdict(list)
        for filed in self.ctx.tables.entries.in_room(ask.room, (ask.rank, ask.id), LATELY):
            written[filed.sender].append(filed.id)
        profiles = {}
        for place in places:
            profiles[self.directory.name(place)] = Profile(
                self._focus(place), self._past(ask, written[place])
            )
            await asyncio.sleep(0)
        return profiles

    def text(self, filed: Filed) -> str:
        entry = self.entries.body(filed)
        return f"{entry.tldr}\n{entry.text}".strip()

    def _focus(self, place: Place) -> str:
        seat = self.directory.seat(place)
        is_old = isinstance(seat, Seat) and self.ctx.now() - seat.focus_at > limits.FOCUS_FRESH
        return seat.focus if seat and not is_old else ""

    def _past(self, ask: Filed, written: list[str]) -> tuple[str, ...]:
        """What it wrote and the asks that it answered, the latest first."""
        get, found = self.ctx.tables.entries.get, list[Filed]()
        for filed in filter(None, map(get, written[:PAST_ENTRIES])):
            answered = get(filed.re) if filed.type == "ANSWER" else None
            found += [each for each in (filed, answered) if each and each.room == ask.room]
        standing = [filed for filed in found if filed.state != "withdrawn"]
        return tuple(self.text(filed)[:PAST_CHARS] for filed in standing[:PAST_ENTRIES])
