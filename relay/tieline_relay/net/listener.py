"""A listening socket, and the reception that each stream passes before it is a link."""

import asyncio
import logging
import socket
import time
import urllib.parse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc

from tieline_proto import link_pb2, link_pb2_grpc
from tieline_relay import limits
from tieline_relay.errors import MeshError, PeerFault, Unreachable
from tieline_relay.keys import DeviceId, MeshId
from tieline_relay.log import note
from tieline_relay.net import handshake
from tieline_relay.net.addresses import Address
from tieline_relay.net.enquiry import introduce
from tieline_relay.net.gate import Gate
from tieline_relay.net.health import Health
from tieline_relay.net.hub import Hub
from tieline_relay.net.tls import Certificate
from tieline_relay.net.wire import OPTIONS, OtherVersion, TurnedAway, Wire, check_version
from tieline_relay.pairing.offers import Offers, be_adopted

_SERVER_OPTIONS = [
    *OPTIONS,
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", limits.KEEPALIVE * 500),
    ("grpc.server_handshake_timeout_ms", limits.STRANGER_TIME * 1000),
    ("grpc.max_connection_idle_ms", limits.STRANGER_TIME * 1000),
    ("grpc.server_max_unrequested_time_in_server", limits.QUEUE_TIME),
    ("grpc.max_allowed_incoming_connections", limits.MAX_CONNECTIONS),
    ("grpc.max_concurrent_streams", limits.MAX_STREAMS),
    # Nothing of ours is compressed, so a stranger gets no way to make a small frame large.
    ("grpc.compression_enabled_algorithms_bitset", 1),
]


class Reception(link_pb2_grpc.MeshServicer):
    def __init__(
        self, hub_of: Callable[[MeshId], Hub | None], offers: Offers, by_source: bool = True
    ) -> None:
        self.gate = Gate(by_source)
        self._hub_of = hub_of
        self._offers = offers
        self._strangers: set[Wire] = set()

    async def Link(self, request_iterator: Any, context: Any) -> None:  # type: ignore[override]
        where = urllib.parse.unquote(context.peer()).partition(":")[2] or "ssh"
        wire = Wire(context, where)
        try:
            async with self.gate.stranger(where.rpartition(":")[0]):
                with wire.among(self._strangers):
                    proved = await self._receive(wire)
            if proved:
                await proved[0].accept(wire, *proved[1:])
        except TurnedAway as refusal:
            note("turned_away", logging.DEBUG, source=where, reason=link_pb2.Reason.Name(refusal.reason))
            with suppress(MeshError, TimeoutError):
                await asyncio.wait_for(wire.write(refusal.frame()), limits.FAREWELL_TIME)
        except (MeshError, TimeoutError) as error:
            note("dropped", logging.DEBUG, source=where, reason=str(error) or "too slow")

    async def _receive(self, wire: Wire) -> tuple[Hub, DeviceId, bytes] | None:
        """Serves a newcomer or a job to the end, or a dialler until it has proved to be a member."""
        frame = await wire.read()
        match frame.WhichOneof("kind"):
            case "hello":
                return await self._identify(wire, frame.hello)
            case "enquiry":
                check_version(frame.enquiry.version)
                if not (hub := self._hub_of(MeshId(frame.enquiry.mesh))):
                    raise TurnedAway(link_pb2.REASON_STRANGER)
                start = time.monotonic()
                introduction = introduce(hub.roster, hub.keys.device, frame.enquiry)
                hub.let_in(DeviceId(frame.enquiry.device), start)
                await wire.write(introduction)
            case "join":
                check_version(frame.join.version)
                if not (hub := self._hub_of(MeshId(frame.join.mesh))):
                    raise TurnedAway(link_pb2.REASON_WRONG_CODE)
                await wire.write(link_pb2.Frame(answer=await hub.desk.ask(frame.join, time.time())))
            case "slip":
                check_version(frame.slip.version)
                if not (hub := self._hub_of(MeshId(frame.slip.mesh))):
                    raise TurnedAway(link_pb2.REASON_STRANGER)
                await wire.write(link_pb2.Frame(slip_answer=await hub.slips.ask(frame.slip, time.time())))
            case "meet":
                await be_adopted(wire, frame.meet, self._offers)
            case _:
                raise PeerFault("its first frame is not an opening")
        return None

    async def _identify(self, wire: Wire, hello: link_pb2.Hello) -> tuple[Hub, DeviceId, bytes]:
        mesh, peer = MeshId(hello.mesh), DeviceId(hello.dialler)
        try:
            signed, proof = await handshake.challenge(wire, hello)
        except OtherVersion as refusal:
            if hub := self._hub_of(mesh):
                hub.cannot_link(peer, refusal.trouble)
            raise
        hub = self._hub_of(mesh)
        if not hub or hello.listener != hub.keys.device or peer == hub.keys.device:
            raise TurnedAway(link_pb2.REASON_STRANGER)
        start = time.monotonic()
        hub.learn(handshake.check(hub.roster, peer, handshake.DIALLER, signed, proof))
        hub.let_in(peer, start)
        return hub, peer, signed


class Listener:
    """A gRPC server with the link service and standard health checks."""

    def __init__(self, reception: Reception) -> None:
        self._server = grpc.aio.server(options=_SERVER_OPTIONS)
        self._health = Health(self._server)
        link_pb2_grpc.add_MeshServicer_to_server(reception, self._server)

    async def bind(self, address: Address, certificate: Certificate | None) -> Address:
        """Starts on a TCP port, without TLS if a proxy in front supplies it. Returns the port taken."""
        try:
            _try_port(address)
            if certificate:
                credentials = grpc.ssl_server_credentials([(certificate.key, certificate.chain)])
                port = self._server.add_secure_port(str(address), credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", "the port is not free").partition(" (")[0].lower()
            raise Unreachable(
                f"Cannot listen on {address}: {cause}. Choose another with --listen."
            ) from error
        await self._server.start()
        return Address(address.host, port)

    async def bind_socket(self, path: Path) -> None:
        """Starts on a Unix socket, for links that come through SSH."""
        self._server.add_insecure_port(f"unix:{path}")
        await self._server.start()

    async def report(self, *, healthy: bool) -> None:
        self._health.serving = healthy

    async def stop(self) -> None:
        self._health.serving = False
        await self._server.stop(limits.FAREWELL_TIME)


def _try_port(address: Address) -> None:
    """gRPC does not say why it cannot bind, and counts half of a dual-stack address as success."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    socket.create_server((address.host, address.port), family=family).close()
