"""`tieline relay` from start to signal: storage, the listener, timers, and the codes that it shows."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from filelock import FileLock, Timeout

from tieline_relay import limits
from tieline_relay.errors import MeshError, Refused
from tieline_relay.log import note
from tieline_relay.net.addresses import Address, advertised
from tieline_relay.net.listener import Listener, Reception
from tieline_relay.net.tls import Certificate
from tieline_relay.service.metrics import Metrics
from tieline_relay.service.relay import Relay, new_code
from tieline_relay.service.sqlite import SqliteRelayStore
from tieline_relay.service.store import RelayStore
from tieline_relay.spool.base import Spool
from tieline_relay.spool.sqlite import SqliteSpool


@dataclass(frozen=True)
class Options:
    listen: str
    addresses: tuple[str, ...] = ()
    certificate: Certificate | None = None  # from a CA; without it the relay shows its own
    behind_proxy: bool = False
    metrics: str = ""
    quota: int = limits.MESH_QUOTA
    valid: float = limits.CODE_LIFE


@dataclass(frozen=True)
class Showing:
    """What the operator is told at the start, and again with each fresh code."""

    addresses: list[str]
    metrics: str
    code: str = ""
    expires_at: float = 0


def store_in(folder: Path) -> SqliteRelayStore:
    folder.mkdir(0o700, exist_ok=True)
    return SqliteRelayStore(folder / "relay.db")


@contextmanager
def on_disk(folder: Path) -> Iterator[tuple[RelayStore, Spool]]:
    with closing(store_in(folder)) as store:
        try:
            lock = FileLock(folder / "relay.lock").acquire(blocking=False)
        except Timeout as error:
            raise Refused(f"A relay is running on {folder}. Stop it, or set another TIELINE_HOME.") from error
        with lock, closing(SqliteSpool(folder / "spool.db")) as spool:
            yield store, spool


class Process:
    def __init__(
        self, options: Options, store: RelayStore, spool: Spool, show: Callable[[Showing], None]
    ) -> None:
        identity = store.identity()
        self.relay = Relay(identity.keys, store, spool)
        self._options = options
        self._store = store
        self._show = show
        self._certificate = None if options.behind_proxy else options.certificate or identity.certificate
        self._reception = Reception(self.relay.hub_of, self.relay)
        self._listener = Listener(self._reception)
        self._metrics: Metrics | None = None
        self._addresses: list[str] = []
        self._code_expires_at = 0.0

    async def run(self) -> None:
        """Serves until SIGINT or SIGTERM."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        listen = Address.parse(self._options.listen)
        advertised(listen, self._options.addresses)
        async with AsyncExitStack() as stack:
            if self._options.metrics:
                self._metrics = stack.enter_context(closing(Metrics(Address.parse(self._options.metrics))))
            bound = await self._listener.bind(listen, self._certificate)
            stack.push_async_callback(self._listener.stop)
            stack.callback(self.relay.close)
            self._addresses = advertised(bound, self._options.addresses)
            self.relay.open(self._addresses, self._certificate.published if self._certificate else b"")
            self._tell()
            await self._tick()

            scheduler = AsyncIOScheduler(
                timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
            )
            scheduler.add_job(self._tick, "interval", seconds=limits.TICK)
            scheduler.start()
            stack.callback(scheduler.shutdown, wait=False)
            await stop.wait()
            note("stopping")

    async def _tick(self) -> None:
        self.relay.tick()
        try:
            self.relay.sweep()
            if time.time() >= self._code_expires_at and not self._store.meshes():
                self._tell()
            if self._metrics:
                self._metrics.sample(self.relay, self._reception.gate)
        except MeshError as error:
            note("store_failed", logging.ERROR, reason=str(error))
            await self._listener.report(healthy=False)
        else:
            await self._listener.report(healthy=True)

    def _tell(self) -> None:
        code = ""
        if not self.relay.hubs:
            code, self._code_expires_at = new_code(self._store, self._options.quota, self._options.valid)
        metrics = str(self._metrics.address) if self._metrics else ""
        self._show(Showing(self._addresses, metrics, code, self._code_expires_at))
