"""Where a relay keeps its store and spool: a folder for one process, or a database for many."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from tieline_relay.errors import Refused
from tieline_relay.keys import MeshId
from tieline_relay.service.sqlite import SqliteRelayStore
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import Spool, SpoolChange
from tieline_relay.spool.sqlite import SqliteSpool


class Follower(Protocol):
    """Is told what other processes change."""

    def mesh_changed(self, mesh: MeshId) -> None: ...

    def spool_changed(self, change: SpoolChange) -> None: ...

    def suspend(self, why: str) -> None:
        """From now on changes go unheard, and what was not flushed may be gone."""

    def resume(self) -> None: ...


class Storage(ABC):
    store: RelayStore
    spool: Spool

    def claim(self) -> AbstractContextManager[object]:
        """The right to serve from it."""
        return nullcontext()

    @abstractmethod
    async def follow(self, follower: Follower) -> None:
        """Runs until it is cancelled."""

    def close(self) -> None:
        self.spool.close()
        self.store.close()


class FolderStorage(Storage):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise Refused(f"Cannot make {folder}: {error.strerror}. Set another TIELINE_HOME.") from error
        with ExitStack() as opened:
            self.store = opened.enter_context(closing(SqliteRelayStore(folder / "relay.db")))
            self.spool = SqliteSpool(folder / "spool.db")
            opened.pop_all()

    def claim(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self._folder / "relay.lock").acquire(blocking=False)
        except Timeout as error:
            raise Refused(
                f"A relay is running on {self._folder}. Stop it, or set another TIELINE_HOME."
            ) from error

    async def follow(self, follower: Follower) -> None:
        """Only an operator's command shares the folder, and the next tick finds what it did."""
        await asyncio.Future()
