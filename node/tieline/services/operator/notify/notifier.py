"""Tells each item once, through any failure of the service, and lets the other machines know."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from tieline.errors import Unavailable
from tieline.rules import notifying
from tieline.rules.names import HERE
from tieline.rules.notifying import Item, Notification
from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.operator.notify import targets
from tieline.services.operator.notify.items import Newsworthy
from tieline.services.seats.directory import Directory
from tieline.store import steps
from tieline.store.journal import Audience
from tieline.store.notify import Target
from tieline_proto.events_pb2 import Event, Told

_FRESH = 86_400.0  # Seconds for which a task's end is news.
_FIRST_RETRY, _LAST_RETRY = 3.0, 120.0
_GRACE = 5.0  # Seconds for which a stopping node waits for a notification that is on its way.


@dataclass
class Notifier:
    ctx: Context
    journal: Journal
    directory: Directory
    news: Newsworthy
    local_url: Callable[[], str]
    _seen: dict[Item, float] = field(default_factory=dict)
    # When each target is next tried, and its pause.
    _retries: dict[int, tuple[float, float]] = field(default_factory=dict)
    _telling: asyncio.Future[list[None]] | None = None

    def trial(self) -> Notification:
        return notifying.notification(
            [Item("", "test", "tieline notify test")], *self._place(), with_text=False
        )

    async def look(self) -> None:
        if not (found := self.ctx.tables.notify.targets()):
            return
        now, before = self.ctx.now(), self._seen
        since = max(now - _FRESH, min(target.added_at for target in found))
        first_seen = {item.case: at for item, at in before.items()}
        items = await steps.view(self.ctx.store, lambda: self.news.items(since))
        self._seen = {item: min(first_seen.get(item.case, now), now) for item in items}
        cases = {item.case for item in self._seen}
        if over := [item.key for item in before if item.recurs and item.case not in cases]:
            await self.ctx.store.write(lambda: self.ctx.tables.notify.forget(over))
        self._telling = asyncio.gather(*map(self._tell, found))
        await asyncio.shield(self._telling)

    async def close(self) -> None:
        """One that has arrived but is not recorded would be told again by the next node."""
        if self._telling and not self._telling.done():
            with suppress(TimeoutError, Unavailable):
                await asyncio.wait_for(self._telling, _GRACE)

    async def _tell(self, target: Target) -> None:
        now, after = self.ctx.now(), self.ctx.settings.notify_after
        retry_at, pause = self._retries.get(target.number, (0, 0))
        overdue = {
            item: now - seen - notifying.delay(after, self._turn(item))
            for item, seen in self._seen.items()
            if not self._was_told(item, target)
        }
        if 0 < retry_at - now <= pause or not notifying.is_due(list(overdue.values()), after):
            return
        items = [item for item, late in overdue.items() if late >= 0]
        fault = await targets.send(
            target, notifying.notification(items, *self._place(), with_text=target.with_text)
        )
        pause = min(max(pause * 2, _FIRST_RETRY), _LAST_RETRY) if fault else 0
        self._retries[target.number] = self.ctx.now() + pause, pause
        await self.ctx.store.write(lambda: self._record(target, fault, [] if fault else items))

    def _record(self, target: Target, fault: str, items: list[Item]) -> None:
        table, now = self.ctx.tables.notify, self.ctx.now()
        table.set_fault(target, fault)
        table.set_told((item.key for item in items), str(target.number), now)
        table.forget_before(now - 2 * _FRESH, but=(item.key for item in self._seen))
        for origin in {item.origin for item in items}:
            told = Told(keys=[item.key for item in items if item.origin == origin])
            self.journal.append(Event(told=told), Audience.only([origin], None, admins=True))

    def _was_told(self, item: Item, target: Target) -> bool:
        """Only an admin and the item's own machine are believed, as that word silences this machine."""
        return any(
            teller in (str(target.number), item.origin) or self.directory.host(teller).role == "admin"
            for teller in self.ctx.tables.notify.tellers(item.key)
        )

    def _turn(self, item: Item) -> int:
        if item.origin == HERE:
            return 0
        hosts, own = map(self.directory.host, self.ctx.peers.hosts()), self.directory.host(HERE).device
        return 1 + sum(host.role == "admin" and host.in_contact and host.device < own for host in hosts)

    def _place(self) -> tuple[str, str]:
        return self.directory.host(HERE).name, self.ctx.settings.page_url or self.local_url()
