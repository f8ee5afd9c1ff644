"""`tieline relay` from start to signal: the listener, timers, and the codes that it shows."""

import asyncio
import logging
import resource
import signal
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass

from tieline_relay import clockwork, limits
from tieline_relay.log import note
from tieline_relay.net.addresses import Address, advertised
from tieline_relay.net.listener import Listener, Reception
from tieline_relay.net.tls import Certificate
from tieline_relay.pairing import codes
from tieline_relay.service.metrics import Metrics
from tieline_relay.service.relay import Relay
from tieline_relay.service.storage import Storage
from tieline_relay.service.tenants import new_code
from tieline_relay.sync import faults
from tieline_relay.sync.journal import NotStored


@dataclass(frozen=True)
class Options:
    listen: str
    addresses: tuple[str, ...] = ()
    certificate: Certificate | None = None  # from a CA; without it the relay shows its own
    behind_proxy: bool = False
    behind_balancer: bool = False
    metrics: str = ""
    quota: int = limits.MESH_QUOTA
    valid: float = limits.CODE_LIFE
    software: str = ""  # the version that its meshes are told


@dataclass(frozen=True)
class Showing:
    """What the operator is told at the start, and again with each fresh code."""

    addresses: list[str]
    metrics: str
    code: str = ""
    expires_at: float = 0


async def serve(options: Options, storage: Storage, show: Callable[[Showing], None]) -> None:
    """Serves until SIGINT or SIGTERM."""
    # Each link is a socket, and a shell or systemd often starts a process with room for only 1,024.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with storage.claim():
        await _Process(options, storage, show).run()


class _Process:
    def __init__(self, options: Options, storage: Storage, show: Callable[[Showing], None]) -> None:
        identity = storage.store.identity()
        self._options = options
        self._storage = storage
        self._show = show
        self._relay = Relay(identity.keys, storage.store, storage.spool, options.software)
        self._certificate = None if options.behind_proxy else options.certificate or identity.certificate
        fronted = options.behind_proxy or options.behind_balancer
        self._reception = Reception(self._relay.hub_of, self._relay, by_source=not fronted)
        self._listener = Listener(self._reception)
        self._metrics: Metrics | None = None
        self._addresses: list[str] = []
        self._code_expires_at = 0.0
        # An outage is logged once, not again for each link that it ends.
        faults.log.addFilter(lambda _: self._relay.ready)

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        listen = Address.parse(self._options.listen)
        advertised(listen, self._options.addresses)
        async with AsyncExitStack() as stack:
            if self._options.metrics:
                metrics = Metrics(Address.parse(self._options.metrics), lambda: self._relay.ready)
                self._metrics = stack.enter_context(closing(metrics))
            bound = await self._listener.bind(listen, self._certificate)
            stack.push_async_callback(self._listener.stop)
            stack.callback(self._relay.suspend, "the relay is stopping")
            self._open(bound)
            await self._tick()
            self._tell()
            stack.enter_context(clockwork.every({self._tick: limits.TICK}))

            following = asyncio.create_task(self._storage.follow(self._relay))
            following.add_done_callback(lambda _: stop.set())
            await stop.wait()
            note("stopping")
            following.cancel()
            with suppress(asyncio.CancelledError):
                await following

    def _open(self, bound: Address) -> None:
        self._addresses = advertised(bound, self._options.addresses)
        certificate = self._certificate.published if self._certificate else b""
        before, contact = self._storage.store.contact(), codes.contact(self._addresses, certificate)
        if before and before != contact:
            # Right after a move, and a mistake among siblings: machines dial only the last one started.
            note("address_changed", logging.WARNING, old=list(before.addresses), new=self._addresses)
        self._storage.store.save_contact(contact)
        self._relay.open(self._addresses, certificate)
        note("started", listen=str(bound), addresses=self._addresses, meshes=len(self._relay.hubs))

    async def _tick(self) -> None:
        healthy = False
        try:
            if self._relay.ready:
                self._relay.tick()
                if 0 < self._code_expires_at <= time.time() and not self._relay.hubs:
                    self._tell()
                healthy = True
        except NotStored as error:
            note("store_failed", logging.ERROR, reason=str(error))
        if self._metrics:
            self._metrics.sample(self._relay, self._reception.gate)
        await self._listener.report(healthy=healthy)

    def _tell(self) -> None:
        code = ""
        if not self._relay.hubs:
            terms = self._options.quota, self._options.valid
            code, self._code_expires_at = new_code(self._storage.store, *terms)
        metrics = str(self._metrics.address) if self._metrics else ""
        self._show(Showing(self._addresses, metrics, code, self._code_expires_at))
