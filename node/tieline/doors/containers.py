"""The sockets that containers mount: one for a project, each in a folder of its own.

A restart makes a new socket in the same folder, so a mount of the folder outlives it. Every request that
comes in is rewritten as `harness/session/contained.py` says, and from then on it is known by its folder.
"""

import hashlib
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tieline import afar
from tieline.errors import Invalid, NotFound, Unavailable, describe
from tieline.harness.session import contained
from tieline.home import Home
from tieline.local import PROCESS_HEADER
from tieline.services.seats.sessions import Process
from tieline.store.database import Store

Serve = Callable[[str, socket.socket, AsyncExitStack], Awaitable[None]]
_OPEN = "container_projects"

log = logging.getLogger(__name__)


class Containers:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._serve: Serve | None = None
        self._serving: dict[str, AsyncExitStack] = {}

    async def start(self, serve: Serve) -> None:
        self._serve = serve
        for project in self.projects():
            try:
                await self._listen(project)
            except Unavailable as error:
                log.warning("%s", error)

    async def stop(self) -> None:
        while self._serving:
            await self._serving.popitem()[1].aclose()

    def projects(self) -> list[str]:
        return str(self._store.meta(_OPEN) or "").split()

    async def open(self, project: str) -> Path:
        """The same path every time."""
        if project not in self._serving or not self._path(project).is_socket():
            await self._listen(project)
        await self._store.write(lambda: self._keep({*self.projects(), project}))
        return self._path(project)

    async def close(self, project: str) -> None:
        """Its folder stays, so a container that still has it works again once it is opened."""
        if project not in self.projects():
            others = ", ".join(self.projects()) or "none"
            raise NotFound(f"{project} has no socket for containers. Projects that have one: {others}.")
        await self._store.write(lambda: self._keep(set(self.projects()) - {project}))
        with suppress(OSError):
            self._path(project).unlink()
        if serving := self._serving.pop(project, None):
            await serving.aclose()

    def _keep(self, projects: set[str]) -> None:
        self._store.set_meta(_OPEN, " ".join(sorted(projects)))

    def _path(self, project: str) -> Path:
        return Path(
            self._home.sockets, f"c{hashlib.sha256(project.encode()).hexdigest()[:8]}", afar.SOCKET_NAME
        )

    async def _listen(self, project: str) -> None:
        """Any user of a container may connect. Here, the folder above keeps other users out.

        A container may be able to write to the folder, so the socket is made outside it, and moved in.
        """
        if not self._serve:
            raise Unavailable("The node is still starting. Try again.")
        path, listener = self._path(project), socket.socket(socket.AF_UNIX)
        draft = path.parent.with_suffix(".new")
        try:
            path.parent.mkdir(exist_ok=True)
            path.parent.chmod(0o755)
            draft.unlink(missing_ok=True)
            listener.bind(str(draft))
            draft.chmod(0o666)
            listener.listen()
            os.replace(draft, path)
        except OSError as error:
            listener.close()
            raise Unavailable(f"Cannot make {path} for the containers of {project}: {error}.") from error
        former, self._serving[project] = self._serving.get(project), (stack := AsyncExitStack())
        await self._serve(project, listener, stack)
        if former:
            await former.aclose()


def door(project: str, app: ASGIApp) -> ASGIApp:
    """The client's port is the id of its process. No build that it names makes the node give way."""

    async def rewritten(scope: Scope, receive: Receive, send: Send) -> None:
        told = Headers(scope=scope).get(PROCESS_HEADER, "")
        try:
            process = Process.parse(told) if told else Process("/", 0, 0)
        except Invalid as error:
            return await JSONResponse(describe(error), 400)(scope, receive, send)
        here = contained.as_seen_here(process, project, scope["client"][1])
        others = [pair for pair in scope["headers"] if pair[0] != PROCESS_HEADER.encode()]
        scope["headers"] = [*others, (PROCESS_HEADER.encode(), here.header().encode())]
        return await app(scope, receive, send)

    return rewritten
