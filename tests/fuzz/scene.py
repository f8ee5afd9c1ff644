"""A whole node in this process, behind its real HTTP doors. It cannot listen, dial or start a program."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from tests.fuzz.choices import resolved
from tests.fuzz.fence import fenced
from tests.fuzz.watch import assert_harmless, no_logged_fault
from tieline import limits, local
from tieline.daemon import assembly
from tieline.doors import hooks, http, mcp
from tieline.doors.api import Api
from tieline.doors.port import Port
from tieline.home import Home
from tieline.services.mesh import listening
from tieline.services.mesh.mesh import Mesh
from tieline.services.wake.triage.command import Command
from tieline_relay.errors import Unreachable
from tieline_relay.net.addresses import Address
from tieline_relay.net.dial import Direct
from tieline_relay.net.ssh import Tunnel

_TURNS = 30  # Of the event loop, after which a request that still waits finds that its client has left.
_PATIENCE = 0.02


async def _rules_out_nobody(*_):
    return frozenset()


async def _nothing(*_, **__):
    pass


def _no_channel(route):
    if isinstance(route, Direct):
        Address.parse(route.address)
    raise Unreachable("no route to it")


class _NoListener:
    bind_socket = report = stop = _nothing

    def __init__(self, reception):
        pass

    async def bind(self, address, certificate):
        return Address(address.host, address.port or 7447)


class _ConfinedApi(Api):
    """Moves every absolute path in a request into the scene's folder."""

    folder: str

    async def call(self, method, caller, request):
        for name in {"file", "folder"} & set(request.DESCRIPTOR.fields_by_name):
            setattr(request, name, self._confined(getattr(request, name)))
        if paths := getattr(request, "attach", None):
            paths[:] = map(self._confined, list(paths))
        return await super().call(method, caller, request)

    def _confined(self, path):
        inside = path.removeprefix(self.folder).replace("..", "__")
        return self.folder + inside if os.path.isabs(path) else path


class Scene:
    def __init__(self, node, folder):
        self.node, self.core, self.folder = node, node.core, folder
        self.known = {}
        api = _ConfinedApi(node)
        api.folder = folder
        self.tools = mcp.Door(node, api)
        self._app = http.socket_app(node, api, [*hooks.routes(node), *self.tools.on_socket()])

    def process(self, **variables):
        return local.describe(variables, self.folder, os.getpid())

    async def call(self, method, seat="lead", **fields):
        """The result of a request that the command line would make, or None if it is refused."""
        who = {"TIELINE_OPERATOR": "1"} if seat == "operator" else {"TIELINE_SEAT": seat}
        headers = {local.PROCESS_HEADER: self.process(TIELINE_PROJECT="web", **who), http.TEXT_HEADER: "1"}
        answers = await self.post(
            f"/v1/{method}", fields, headers, patience=0 if method in ("Ring", "Save") else 60
        )
        return answers[0].get("result") if answers else None

    async def post(self, path, body, headers, patience=0):
        """The JSON objects in the answer. No text in them may be one that a terminal obeys."""
        path, body, headers = resolved((path, body, headers), self.known)
        unread = [body if isinstance(body, bytes) else json.dumps(body).encode()]
        sent = []

        async def receive():
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            if patience and path == "/v1/Log":
                await asyncio.Event().wait()  # It ends by itself, after as many turns as its slices take.
            for _ in range(_TURNS):
                await asyncio.sleep(0)
            return {"type": "http.disconnect"}

        async def send(message):
            sent.append(message.get("body", b""))

        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": pairs}
        serving = asyncio.create_task(self._app(scope, receive, send))
        if (await asyncio.wait([serving], timeout=patience or _PATIENCE))[0]:
            serving.result()
        else:
            serving.cancel()
            await asyncio.wait([serving])
        answers = [json.loads(line) for line in b"".join(sent).split(b"\n") if line]
        for answer in answers:
            words = answer.get("error", answer.get("text", ""))
            assert_harmless(words if isinstance(words, str) else "")
            for content in answer.get("result", {}).get("content", []):
                assert_harmless(content["text"])
        return answers


@asynccontextmanager
async def staged(core, *, with_mesh=False):
    """Puts doors and a mesh service around a core. Its peers stay those of its bus, unless `with_mesh`."""
    async with AsyncExitStack() as stack:
        for manager in (
            no_logged_fault(),
            fenced(),
            patch.object(psutil.Process, "parent", lambda _: None),  # Whoever runs the fuzzer is no caller.
            patch.object(limits, "RING_VERDICT", 0),
            patch.object(Direct, "channel", _no_channel),
            patch.object(Tunnel, "channel", _no_channel),
            patch.object(listening, "Listener", _NoListener),
            patch.object(Command, "rule_out", _rules_out_nobody),
        ):
            stack.enter_context(manager)
        root = Path(stack.enter_context(TemporaryDirectory())).resolve()
        stack.enter_context(patch.dict(os.environ, {"HOME": str(root)}, clear=True))
        (folder := root / "web").mkdir()
        (folder / "file").write_text("attached")
        (home := Home(str(root / "state"))).make()
        mesh = Mesh(home, core.mailroom)
        if with_mesh:
            core.ctx.peers = mesh
        await mesh.start()
        stack.push_async_callback(mesh.close)
        scene = Scene(assembly.node(home, core, mesh, Port(1), {}), str(folder))
        stack.push_async_callback(scene.tools.close)
        yield scene
