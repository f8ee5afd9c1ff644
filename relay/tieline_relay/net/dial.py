"""Opening a stream to a listener: pinned or CA-checked TLS, through a proxy if the environment has one."""

import asyncio
import base64
import codecs
import http.client
import ssl
import urllib.parse
import urllib.request
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import grpc

from tieline_proto.link_pb2 import Frame
from tieline_proto.link_pb2_grpc import MeshStub
from tieline_relay import limits
from tieline_relay.errors import MeshError, Refused, Unreachable
from tieline_relay.keys import digest
from tieline_relay.net.addresses import Address
from tieline_relay.net.tls import PINNED_NAME
from tieline_relay.net.wire import OPTIONS, Wire

# A channel serves one attempt, so none may inherit another's backoff.
CHANNEL_OPTIONS = [*OPTIONS, ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
_HEAD_START = 0.25


class Route(Protocol):
    """One way to reach a listener."""

    @property
    def address(self) -> str: ...

    def channel(self) -> AbstractAsyncContextManager[grpc.aio.Channel]: ...


@dataclass(frozen=True)
class Direct:
    """TLS to an address. It trusts `certificate`, else the one that hashes to `pin`, else a CA.

    `trusting` takes any listener's own certificate, for an exchange that may be overheard or forged.
    """

    address: str
    certificate: bytes = b""
    pin: bytes = b""
    ca_file: str = ""
    trusting: bool = False

    @asynccontextmanager
    async def channel(self) -> AsyncIterator[grpc.aio.Channel]:
        address = Address.parse(self.address)
        proxy = _proxy_for(address)
        options: list[tuple[str, int | str]] = [*CHANNEL_OPTIONS]
        options.append(("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0))
        certificate = self.certificate
        if self.pin or self.trusting:
            certificate = await asyncio.to_thread(_fetch_certificate, address, proxy)
            if not self.trusting and digest(certificate) != self.pin:
                raise Unreachable("its certificate is not the one in the code")
        if certificate:
            options.append(("grpc.ssl_target_name_override", PINNED_NAME))
        roots = ssl.DER_cert_to_PEM_cert(certificate).encode() if certificate else authorities(self.ca_file)
        credentials = grpc.ssl_channel_credentials(roots)
        async with grpc.aio.secure_channel(f"dns:///{address}", credentials, options) as channel:
            yield channel


def authorities(ca_file: str) -> bytes | None:
    """The CAs to trust, in PEM: those in the file, else the system's, else None for gRPC's own."""
    path = ca_file or ssl.get_default_verify_paths().cafile
    try:
        roots = Path(path).expanduser().read_bytes() if path else None
    except OSError as error:
        raise Refused(f"Cannot read the CA file {path}: {error.strerror}. Mend `ca_file`.") from error
    if roots is not None and b"-----BEGIN CERTIFICATE-----" not in roots:
        raise Refused(f"The CA file {path} holds no PEM certificate. Mend `ca_file`.")
    return roots and roots.removeprefix(codecs.BOM_UTF8)


@asynccontextmanager
async def dial(routes: Sequence[Route], opening: Frame, due: str) -> AsyncIterator[tuple[Wire, Frame]]:
    """Sends `opening` down each route, a moment apart, and keeps the first that answers."""
    stacks = [AsyncExitStack() for _ in routes]
    attempts = [
        asyncio.create_task(_open(route, opening, due, stack, place * _HEAD_START))
        for place, (route, stack) in enumerate(zip(routes, stacks, strict=True))
    ]
    try:
        failures: list[MeshError] = []
        for finished in asyncio.as_completed(attempts):
            try:
                opened = await finished
                break
            except MeshError as error:
                failures.append(error)
        else:
            answers = [error for error in failures if not isinstance(error, Unreachable)]
            raise answers[0] if answers else Unreachable(", ".join(map(str, failures)) or "it has no address")
        for attempt in attempts:
            attempt.cancel()
        yield opened
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)
        for stack in stacks:
            await stack.aclose()


async def _open(
    route: Route, opening: Frame, due: str, keep: AsyncExitStack, delay: float
) -> tuple[Wire, Frame]:
    await asyncio.sleep(delay)
    try:
        async with AsyncExitStack() as stack, asyncio.timeout(limits.DIAL_TIME):
            call = MeshStub(await stack.enter_async_context(route.channel())).Link()
            wire = Wire(call, route.address)
            # A write that fails says nothing of why, and the read that follows does.
            with suppress(Unreachable):
                await wire.write(opening)
            answer = await wire.expect(due)
            keep.push_async_exit(stack.pop_all())
            return wire, answer
    except TimeoutError as error:
        raise Unreachable(f"{route.address} (no answer in {limits.DIAL_TIME} s)") from error
    except Unreachable as error:
        raise Unreachable(f"{route.address} ({error})") from error


def _proxy_for(address: Address) -> str:
    proxy = urllib.request.getproxies().get("https", "")
    if not proxy or address.loopback or urllib.request.proxy_bypass(str(address)):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _fetch_certificate(address: Address, proxy: str) -> bytes:
    """gRPC can pin only a whole certificate, and a code has room only for its hash. Nothing is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    try:
        via = urllib.parse.urlsplit(proxy)
        host, port = (via.hostname or "", via.port or 80) if proxy else (address.host, address.port)
        connection = http.client.HTTPSConnection(host, port, timeout=limits.DIAL_TIME, context=context)
        if proxy:
            login = urllib.parse.unquote(f"{via.username}:{via.password or ''}").encode()
            headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}
            connection.set_tunnel(address.host, address.port, headers if via.username else None)
        with closing(connection):
            connection.connect()
            return connection.sock.getpeercert(binary_form=True) or b""
    except ssl.SSLError as error:
        raise Unreachable("it does not speak TLS") from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = str(getattr(error, "strerror", None) or "no answer").lower()
        raise Unreachable(f"{cause}, through the proxy" if proxy else cause) from error
