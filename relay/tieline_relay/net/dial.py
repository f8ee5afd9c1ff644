"""Opening a stream to a listener: pinned or CA-checked TLS, through a proxy if the environment has one."""

import asyncio
import codecs
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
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
from tieline_relay.net.probe import WrongCertificate, certificate_at, proxy_for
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
        proxy = proxy_for(address)
        options: list[tuple[str, int | str]] = [*CHANNEL_OPTIONS]
        options.append(("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0))
        certificate = self.certificate
        if self.pin or self.trusting:
            certificate = await asyncio.to_thread(certificate_at, address, proxy)
            if not self.trusting and digest(certificate) != self.pin:
                raise Unreachable("its certificate is not the one in the code")
        if certificate:
            options.append(("grpc.ssl_target_name_override", PINNED_NAME))
        roots = ssl.DER_cert_to_PEM_cert(certificate).encode() if certificate else authorities(self.ca_file)
        credentials = grpc.ssl_channel_credentials(roots)
        async with grpc.aio.secure_channel(f"dns:///{address}", credentials, options) as channel:
            try:
                yield channel
            except Unreachable:
                # Only a dial that got no answer comes here. The probe raises the cause, if it meets it too.
                probe = asyncio.to_thread(certificate_at, address, proxy, None if certificate else roots)
                shown = await asyncio.wait_for(probe, limits.DIAL_TIME)
                if certificate and shown != certificate:
                    raise WrongCertificate("its certificate is not the expected one") from None
                raise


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
async def dial(
    routes: Sequence[Route], opening: Frame, due: str, *, queues: bool = False
) -> AsyncIterator[tuple[Wire, Frame]]:
    """Sends `opening` down each route, a moment apart, and keeps the first that answers.

    With `queues` it waits its turn at a listener that took the opening. To dial again would only add to a
    busy one's work, and go to the end of its queue.
    """
    stacks = [AsyncExitStack() for _ in routes]
    attempts = [
        asyncio.create_task(_open(route, opening, due, stack, place * _HEAD_START, queues))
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
            raise _together(failures)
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
    route: Route, opening: Frame, due: str, keep: AsyncExitStack, delay: float, queues: bool
) -> tuple[Wire, Frame]:
    await asyncio.sleep(delay)
    seconds = limits.DIAL_TIME
    try:
        async with AsyncExitStack() as stack, asyncio.timeout(seconds) as deadline:
            call = MeshStub(await stack.enter_async_context(route.channel())).Link()
            wire = Wire(call, route.address)
            # A write that fails says nothing of why, and the read that follows does.
            with suppress(Unreachable):
                await wire.write(opening)
                if queues:
                    deadline.reschedule(asyncio.get_running_loop().time() + (seconds := limits.QUEUE_TIME))
            answer = await wire.expect(due)
            keep.push_async_exit(stack.pop_all())
            return wire, answer
    except TimeoutError as error:
        raise Unreachable(f"{route.address} (no answer in {seconds} s)") from error
    except Unreachable as error:
        raise type(error)(f"{route.address} ({error})") from error


def _together(failures: list[MeshError]) -> MeshError:
    """An answer from any route, or else all the causes."""
    if answers := [error for error in failures if not isinstance(error, Unreachable)]:
        return answers[0]
    replaced = any(isinstance(error, WrongCertificate) for error in failures)
    causes = ", ".join(map(str, failures)) or "it has no address"
    return WrongCertificate(causes) if replaced else Unreachable(causes)
