"""The node's listening port, its socket for SSH, and what the roster says of them."""

import os
import time
from contextlib import suppress
from pathlib import Path

from tieline.errors import Unavailable
from tieline.home import Home
from tieline.services.mesh.device import Device
from tieline.settings import Settings
from tieline_proto.link_pb2 import Contact
from tieline_relay.errors import MeshError, Unreachable
from tieline_relay.net.addresses import Address, advertised
from tieline_relay.net.listener import Listener, Reception
from tieline_relay.pairing import codes


class Listening:
    def __init__(self, device: Device, home: Home, reception: Reception) -> None:
        self.bound: Address | None = None
        self.since = 0.0  # When the port or the socket was last opened, by the monotonic clock.
        self.fault: str | None = None
        self._device = device
        self._reception = reception
        self._socket = Path(home.sockets, "link.sock")
        self._wanted: Address | None = None
        self._given: tuple[str, ...] = ()
        self._port: Listener | None = None
        self._tunnel: Listener | None = None

    @property
    def dialled(self) -> bool:
        """Whether another machine has a way to reach this one."""
        identity = self._device.tables.identity("member")
        adopted_over_ssh = identity and identity.code.secret and not identity.code.contacts
        return bool(self._port or adopted_over_ssh)

    async def apply(self, settings: Settings) -> None:
        """Raises with everything as it was."""
        off = settings.listen.lower() in ("", "off")
        wanted = None if off else Address.parse(settings.listen)
        advertised(wanted or Address.parse("localhost"), settings.addresses)
        if wanted != self._wanted:
            await self._move(wanted)
        self._wanted, self._given, self.fault = wanted, settings.addresses, None
        self.announce()

    async def attempt(self) -> None:
        """As `apply`, with the node's own settings, keeping a failure to be shown and tried again."""
        try:
            await self.apply(self._device.ctx.settings)
        except (MeshError, Unavailable) as error:
            self.fault = str(error)

    def announce(self) -> None:
        """A port that is busy for now keeps its place in the roster."""
        if not self.fault:
            self._device.announce(*self._place())

    def contact(self) -> Contact | None:
        return codes.contact(*self._place()) if self.bound else None

    async def tunnel(self) -> str:
        if not self._tunnel or not self._socket.exists():
            old, self._tunnel = self._tunnel, Listener(self._reception)
            if old:
                await old.stop()
            await self._tunnel.bind_socket(self._socket)
            self.since = time.monotonic()
        return os.fspath(self._socket)

    async def stop(self) -> None:
        for listener in filter(None, (self._port, self._tunnel)):
            await listener.stop()

    def _place(self) -> tuple[list[str], bytes]:
        if not self.bound:
            return [], b""
        return advertised(self.bound, self._given), self._device.tables.certificate().published

    async def _move(self, wanted: Address | None) -> None:
        old, was = self._port, self.bound
        if old and was and wanted and wanted.port == was.port:
            await old.stop()
            self._port = self.bound = self._wanted = None
            try:
                await self._bind(wanted)
            except Unreachable:
                await self.attempt()
                raise
            return
        if wanted:
            await self._bind(wanted)
        else:
            self._port = self.bound = None
        if old:
            await old.stop()

    async def _bind(self, address: Address) -> None:
        """Port 0 means any, and the same again if it is free, as the other machines know no other."""
        store, certificate = self._device.ctx.store, self._device.tables.certificate()
        listener, bound = Listener(self._reception), None
        if not address.port and (last := store.meta("listen_port")):
            with suppress(Unreachable):
                bound = await listener.bind(Address(address.host, last), certificate)
        self.bound = bound or await listener.bind(address, certificate)
        self._port, self.since = listener, time.monotonic()
        if not address.port and not bound:
            with store.transaction():
                store.set_meta("listen_port", self.bound.port)
