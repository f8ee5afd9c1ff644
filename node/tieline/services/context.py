"""What every service stands on: the store, the clock, the settings and the peers."""

import asyncio
import os
import secrets
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

from tieline import version
from tieline.home import Home
from tieline.profiles import DEFAULT
from tieline.services.peers import Alone, Peers
from tieline.settings import Settings
from tieline.store.database import Store
from tieline.store.tables import Tables
from tieline_proto.events_pb2 import SeatCard


class Signal:
    """Says that something changed. It keeps no count, so look first and then wait, with no await between."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[], None]] = []
        self._waiters: set[asyncio.Future[bool]] = set()

    def fire(self) -> None:
        for waiter in self._waiters:
            _settle(waiter, True)
        for callback in self.callbacks:
            callback()

    async def wait(self, timeout: float | None = None) -> bool:
        """False if the time ran out."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[bool] = loop.create_future()
        timer = None if timeout is None else loop.call_later(max(timeout, 0.001), _settle, waiter, False)
        self._waiters.add(waiter)
        try:
            return await waiter
        finally:
            self._waiters.discard(waiter)
            if timer:
                timer.cancel()


def _settle(waiter: asyncio.Future[bool], fired: bool) -> None:
    if not waiter.done():
        waiter.set_result(fired)


@dataclass
class Context:
    store: Store
    settings: Settings = field(default_factory=Settings)
    peers: Peers = field(default_factory=lambda: Alone("here"))
    now: Callable[[], float] = time.time
    new_id: Callable[[], str] = lambda: secrets.token_hex(8)
    build: str = field(default_factory=version.build)

    def __post_init__(self) -> None:
        self.tables = Tables(self.store)
        # Both fire after the commit.
        self.journal_grew = Signal()
        self.presence_changed = Signal()  # Of local seats and rooms: the card is out of date.
        self.card_heard = Signal()
        # Each seat's part of the card, for each kind of reader, for as long as it stays true.
        self.seats_told: dict[str, dict[Hashable, SeatCard | None]] = {}

    @cached_property
    def home(self) -> Home | None:
        """None for a store that is kept in memory."""
        return Home(folder) if (folder := os.path.dirname(self.store.path)) else None

    @property
    def profile(self) -> str:
        return self.home.profile if self.home else DEFAULT

    def card_is_stale(self, seat: str = "") -> None:
        """Name the seat if no other's part of the card has changed."""
        if seat:
            self.seats_told.pop(seat, None)
        else:
            self.seats_told.clear()
        self.store.after_commit(self.presence_changed.fire)
