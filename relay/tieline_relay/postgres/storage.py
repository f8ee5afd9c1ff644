"""The store and the spool on one connection, and keeping a process in step with its siblings."""

import asyncio
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from tieline_relay import retry
from tieline_relay.keys import MeshId
from tieline_relay.log import note
from tieline_relay.postgres.database import Database
from tieline_relay.service.storage import Follower, Storage
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import SpoolChange
from tieline_relay.spool.sql import SqlSpool
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.limits import PAIR_QUOTA
from tieline_relay.tables import Row

_RETRY = 0.5  # seconds between attempts to reconnect, at most
_FLUSH_SLOTS = 61  # rows, so that processes seldom wait for one another's flush


class PostgresRelayStore(RelayStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    def close(self) -> None:
        self._database.close()

    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        return self._database.run(sql, *values)

    @contextmanager
    def _writing(self, mesh: MeshId) -> Iterator[None]:
        with self._database.transaction(mesh, synced=True):
            yield
            self._database.tell(json.dumps(["mesh", mesh]))


class PostgresSpool(SqlSpool):
    """Commits are not synced, so passing a parcel on waits for no disk. `flush` syncs them all."""

    def __init__(self, database: Database, pair_quota: int = PAIR_QUOTA) -> None:
        super().__init__(pair_quota)
        self._database = database

    def flush(self) -> None:
        """A synced commit syncs the whole log before it, but only if it wrote something."""
        self._run(
            "INSERT INTO flushes VALUES (mod(pg_backend_pid(), ?))"
            " ON CONFLICT (slot) DO UPDATE SET slot = excluded.slot",
            _FLUSH_SLOTS,
        )

    def close(self) -> None:
        self._database.close()

    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        return self._database.run(sql, *values)

    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        return self._database.transaction(mesh, synced=False)

    def _tell(self, change: SpoolChange) -> None:
        self._database.tell(json.dumps(["spool", *change]))


class PostgresStorage(Storage):
    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.store = PostgresRelayStore(self._database)
        self.spool = PostgresSpool(self._database)

    async def follow(self, follower: Follower) -> None:
        """Raises Refused if the database comes back as one that this process cannot serve from."""
        while True:
            async for notice in self._database.notices():
                _pass_on(notice, follower)
            note("database_lost", logging.ERROR, reason=self._database.fault)
            follower.suspend("the database is away")
            await asyncio.sleep(retry.pause(0))
            await self._regain(follower)
            note("database_back")

    async def _regain(self, follower: Follower) -> None:
        said = ""
        async for _ in retry.tries(longest=_RETRY):
            try:
                await self._database.reconnect()
                follower.resume()
                return
            except NotStored as error:
                if str(error) != said:
                    note("database_away", logging.ERROR, reason=(said := str(error)))


def _pass_on(notice: str, follower: Follower) -> None:
    """Anyone who can connect to the database can notify, and a later version may tell more."""
    try:
        told = json.loads(notice)
    except ValueError:
        return
    match told:
        case ["mesh", str(mesh)]:
            follower.mesh_changed(MeshId(mesh))
        case ["spool", str(), str(), str(), 0 | 1, int()]:
            follower.spool_changed(SpoolChange(*told[1:]))
