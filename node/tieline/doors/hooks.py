"""The door for `tieline hook`: a harness's event goes in, and what the hook must print comes out."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

import psutil
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from tieline.doors import mcp, refusals, web
from tieline.doors.node import Node
from tieline.errors import TielineError
from tieline.harness import adapters
from tieline.harness.adapters.base import Adapter
from tieline.harness.session import callers
from tieline.harness.session.bells import Bells
from tieline.harness.session.events import HookEvent
from tieline.harness.session.seating import Seating
from tieline.harness.session.turns import Turns
from tieline.harness.session.watching import Watching
from tieline.local import PROCESS_HEADER
from tieline.services.seats.sessions import Process

_EVENT_BYTES = 16 * 1024 * 1024  # An event holds a tool's whole result.


def routes(node: Node) -> list[BaseRoute]:
    core = node.core
    seating = Seating(core.ctx, core.attendance)
    turns = Turns(core.ctx, core.seats, seating, core.presence, core.waking, core.focus)
    bells = Bells(core.ctx, seating, core.waking)

    watching, watches = Watching(core.ctx, seating, core.presence), dict[str, asyncio.Task[None]]()

    async def follow(adapter: Adapter, caller: callers.Caller, file: Path) -> None:
        try:
            with suppress(TielineError):
                await refusals.while_running(node, watching.until_idle(adapter, caller, file))
        finally:
            del watches[caller.session.key]

    def watch(adapter: Adapter, caller: callers.Caller, told: HookEvent) -> None:
        key = caller.session.key
        if key not in watches and (file := adapter.status_file(caller.session.pid, told.transcript_path)):
            watches[key] = asyncio.create_task(follow(adapter, caller, file))

    async def event(request: Request) -> Response:
        adapter, caller, told = await _read(request)
        if told.hook_event_name == adapter.deafening_event and not told.agent_id:
            await bells.dismiss(caller, "hook")
        output = await core.ctx.store.write(lambda: turns.react(adapter, caller, told))
        watch(adapter, caller, told)
        return JSONResponse(output) if output else Response()

    async def wait(request: Request) -> Response:
        adapter, caller, told = await _read(request)
        watch(adapter, caller, told)
        await mcp.load_sdk()
        return web.Lines(node, _orders(adapter, caller, bells.rung(caller, "hook")))

    return [
        Route("/hook/{harness}", event, methods=["POST"]),
        Route("/hook/{harness}/wait", wait, methods=["POST"]),
    ]


async def _read(request: Request) -> tuple[Adapter, callers.Caller, HookEvent]:
    adapter = adapters.named(request.path_params["harness"])
    process = Process.parse(request.headers.get(PROCESS_HEADER, ""))
    told = HookEvent.parse(await web.body(request, _EVENT_BYTES))
    return adapter, callers.of_hook(adapter, process, told.session_id, told.cwd), told


async def _orders(
    adapter: Adapter, caller: callers.Caller, doorbells: AsyncGenerator[str]
) -> AsyncGenerator[dict[str, Any]]:
    """A hook that wakes its harness by exiting takes one doorbell, so that none is lost with it."""
    program = adapter.name
    if caller.session.pid_is_session:
        with suppress(psutil.Error):
            program = psutil.Process(caller.session.pid).exe()
    async with aclosing(doorbells):
        async for doorbell in doorbells:
            command = adapter.wake_command(program, caller.session.key, doorbell)
            yield {"doorbell": doorbell, "command": command}
            if not command:
                return
