"""Keeps a link open to every listener in the roster."""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from tieline_proto import link_pb2
from tieline_relay import limits
from tieline_relay.errors import MeshError
from tieline_relay.keys import DeviceId
from tieline_relay.log import logger
from tieline_relay.membership import Standing
from tieline_relay.net.dial import Direct, Route
from tieline_relay.net.enquiry import enquire
from tieline_relay.net.hub import Hub
from tieline_relay.net.probe import WrongCertificate
from tieline_relay.net.wire import OtherVersion, TurnedAway
from tieline_relay.retry import pause
from tieline_relay.sync.hitches import Trouble


@dataclass
class Dialling:
    """The dialling of one listener."""

    routes: list[Route]
    down_since: float = field(default_factory=time.monotonic)
    tried_at: float = -math.inf
    enquired_at: float = -math.inf
    attempt: asyncio.Task[None] | None = None
    overtaken: bool = False  # a fresh attempt was asked for during this one, which may fail for an old reason
    redial: asyncio.TimerHandle | None = None
    problem: str = ""


class Dialler:
    def __init__(self, hub: Hub, ca_file: str = "", tunnels: Mapping[DeviceId, Route] | None = None) -> None:
        self.lines: dict[DeviceId, Dialling] = {}
        self.tunnels = dict(tunnels or {})
        self.ca_file = ca_file
        self._hub = hub
        self._attempts: set[asyncio.Task[None]] = set()
        self._stopped = False

    def review(self) -> None:
        """Follows the roster. A new listener, or one with a new address, is dialled at once."""
        members = self._hub.view().members
        me = members[self._hub.keys.device]
        # A device that only fell with its admin goes on dialling, as it may yet be kept.
        fallen = me.standing is Standing.REVOKED and me.token.id not in self._hub.roster.facts.revokers
        out = me.standing is not Standing.MEMBER and not fallen
        for device, member in members.items():
            routes = [self.tunnels[device]] if device in self.tunnels else []
            if member.listener:
                addresses = member.listener.addresses[: limits.MAX_ADDRESSES]
                routes += [Direct(at, member.listener.certificate, ca_file=self.ca_file) for at in addresses]
            line = self.lines.get(device)
            if out or not routes or device == self._hub.keys.device or member.standing is not Standing.MEMBER:
                self.lines.pop(device, None)
            elif not line:
                self.lines[device] = Dialling(routes)
                self._dial(device)
            elif line.routes != routes:
                line.routes, line.down_since = routes, time.monotonic()
                self._unstick(device, line)
                self._dial(device)

    def hurry(self, rested: float = 0) -> None:
        """Dials now whatever is unlinked and was last tried at least `rested` seconds ago."""
        for device, line in self.lines.items():
            if device not in self._hub.links and time.monotonic() - line.tried_at >= rested:
                self._dial(device)

    def restart(self) -> None:
        """Dials now whatever is unlinked, in place of any attempt that has been getting no answer."""
        for device, line in list(self.lines.items()):
            line.enquired_at, line.overtaken = -math.inf, device not in self._hub.links
            self._unstick(device, line)
        self.hurry()

    @property
    def dialling(self) -> bool:
        """Whether any listener has neither a link nor a failure to show."""
        unlinked = (line for device, line in self.lines.items() if device not in self._hub.links)
        return any(line.attempt or not line.problem for line in unlinked)

    def halt(self) -> None:
        self._stopped = True
        for attempt in self._attempts:
            attempt.cancel()

    async def stop(self) -> None:
        self.halt()
        await asyncio.gather(*self._attempts, return_exceptions=True)

    def _unstick(self, device: DeviceId, line: Dialling) -> None:
        """Gives up an attempt that has been getting no answer."""
        stuck = time.monotonic() - line.tried_at > limits.QUICK_REDIAL
        if line.attempt and stuck and device not in self._hub.links:
            line.attempt.cancel()
            self.lines[device] = Dialling(line.routes, problem=line.problem)

    def _dial(self, device: DeviceId) -> None:
        line = self.lines.get(device)
        if line and not line.attempt and not self._stopped:
            if line.redial:
                line.redial.cancel()
            line.tried_at, line.overtaken = time.monotonic(), False
            line.attempt = asyncio.create_task(self._attempt(device, line))
            self._attempts.add(line.attempt)
            line.attempt.add_done_callback(self._attempts.discard)

    async def _enquire(self, line: Dialling) -> None:
        if time.monotonic() - line.enquired_at >= limits.ENQUIRY_PAUSE:
            line.enquired_at = time.monotonic()
            addresses = [route.address for route in line.routes if isinstance(route, Direct)]
            with suppress(MeshError):
                self._hub.learn(await enquire(self._hub.keys, self._hub.roster, addresses, self.ca_file))

    async def _attempt(self, device: DeviceId, line: Dialling) -> None:
        linked_for, routes = 0.0, line.routes
        try:
            if link := self._hub.links.get(device):
                await link.ended.wait()
            else:
                link = await self._hub.connect(device, routes)
            linked_for = time.monotonic() - link.opened
            line.problem, line.overtaken = "", False
        except MeshError as error:
            line.problem = str(error)
            if isinstance(error, WrongCertificate):
                line.problem += ". If it was wiped, adopt it again."
            if isinstance(error, OtherVersion):
                self._hub.cannot_link(device, error.trouble)
            stranger = isinstance(error, TurnedAway) and error.reason == link_pb2.REASON_STRANGER
            if stranger or isinstance(error, WrongCertificate):
                self._hub.cannot_link(device, Trouble.WIPED)
                await self._enquire(line)
        except Exception:
            logger.exception("link_failed")
            line.problem = "an internal error, which is in the log"
        line.attempt = None
        if line.routes is not routes:
            line.problem = ""
        # A link that keeps dying young, as one of a cloned machine's does, is still an outage.
        if linked_for > limits.QUICK_REDIAL:
            line.down_since = time.monotonic()
        self._hub.changed()
        if line.overtaken:
            self._dial(device)
        elif not self._stopped:
            wait = pause(time.monotonic() - line.down_since)
            line.redial = asyncio.get_running_loop().call_later(wait, self._dial, device)
