"""The running node itself: its settings, and when it stops."""

import asyncio
import dataclasses
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tieline import settings, version
from tieline.home import Home
from tieline.services.context import Context
from tieline.services.mesh.device import host_name
from tieline.services.mesh.mesh import Mesh
from tieline.services.wake.triage import Triage
from tieline_proto import node_pb2 as api


class Machine:
    def __init__(
        self, home: Home, ctx: Context, triage: Triage, mesh: Mesh, environment: Mapping[str, str]
    ) -> None:
        self._home, self._ctx, self._triage, self._mesh = home, ctx, triage, mesh
        self._environment = dict(environment)
        self._changing = asyncio.Lock()
        self.build = ctx.build
        self.stopping = asyncio.Event()

    def yields_to(self, build: str) -> bool:
        """A newer client replaces this node."""
        if newer := build != self.build and version.is_newer(build, self.build):
            self.stopping.set()
        return newer

    async def up(self, request: api.UpRequest) -> api.NodeInfo:
        changes: dict[str, object] = {}
        if request.HasField("host"):
            changes["host"] = host_name(request.host)
        if request.HasField("listen"):
            changes["listen"] = "" if request.listen.strip().lower() == "off" else request.listen.strip()
        if request.addresses:
            changes["addresses"] = tuple(filter(None, map(str.strip, request.addresses)))
        async with self._changing:
            kept = {} if request.whole_environment else self._environment
            environment = kept | dict(request.environment)
            wanted = settings.load(self._home.config, environment)
            wanted = dataclasses.replace(wanted, **changes)  # type: ignore[arg-type]
            await self._mesh.configure(wanted)
            self._ctx.settings, self._environment = wanted, environment
            self._remember(**changes)
            self._ctx.card_is_stale()
        return self.info()

    def _remember(self, **changes: object) -> None:
        """Changes settings for good. Each then outranks the variable that the node found at its start."""
        if changes:
            settings.remember(self._home.config, changes)
            for name in changes:
                self._environment.pop(f"TIELINE_{name.upper()}", None)

    async def down(self, _: api.Empty) -> api.NodeInfo:
        with suppress(OSError):  # A full disk must not keep the node from stopping.
            Path(self._home.stopped).touch()
        self.stopping.set()
        return self.info()

    def info(self) -> api.NodeInfo:
        return api.NodeInfo(
            host=self._mesh.me().name,
            pid=os.getpid(),
            version=version.__version__,
            home=self._home.path,
            listen=self._mesh.listening,
            running=not self.stopping.is_set(),
            triage=self._ctx.settings.triage,
            triage_fault=self._triage.last_fault,
            notices=filter(None, (self._mesh.listen_fault, self._ctx.store.fault)),
        )
