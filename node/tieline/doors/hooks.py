"""The door for `tieline hook`: a harness's event goes in, and what the hook must print comes out.

The hooks and servers that wait to wake a session get their orders here too.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from tieline import limits
from tieline.doors import mcp, refusals, web
from tieline.doors.node import Node
from tieline.doors.tickets import Tickets
from tieline.doors.verdicts import Verdicts
from tieline.errors import Interrupted, TielineError
from tieline.harness import adapters
from tieline.harness.events import HookEvent
from tieline.harness.session import origins
from tieline.harness.session.bells import Bells
from tieline.harness.session.dialogs import TerminalDialogs
from tieline.harness.session.seating import Seating
from tieline.harness.session.turns import Output, Report, Turns
from tieline.harness.session.watching import Watching
from tieline.local import PROCESS_HEADER
from tieline.rules import containers
from tieline.services.seats.sessions import Process
from tieline.services.wake.waking import Bell

Order = dict[str, Any]


def routes(node: Node) -> list[BaseRoute]:
    door = _Door(node)
    return [
        Route("/hook/{harness}", door.event, methods=["POST"]),
        Route("/hook/{harness}/wait", door.wait, methods=["POST"]),
        Route("/hook/{harness}/inbox", door.inbox, methods=["POST"]),
        Route("/hook/{harness}/dialog/{dialog}", door.dialog, methods=["POST"]),
        Route("/taken/{dialog}/{verdict}", door.verdicts.taken, methods=["POST"]),
        Route("/handed/{ticket}", door.tickets.take_back, methods=["POST"]),
    ]


class _Door:
    def __init__(self, node: Node) -> None:
        core = node.core
        seating = Seating(core.ctx, core.attendance)
        self._node, self._write, self.tickets = node, core.ctx.store.write, Tickets()
        self._turns = Turns(
            core.ctx, core.seats, seating, core.presence, core.waking, core.collisions, core.asks.workers
        )
        self._dialogs = TerminalDialogs(core.ctx, seating, core.presence, core.on_call.dialogs)
        self.verdicts = Verdicts(node, self._dialogs)
        self._bells = Bells(core.ctx, seating, core.waking)
        self._watching = Watching(core.ctx, seating, core.presence)
        self._watches: dict[str, asyncio.Task[None]] = {}

    async def event(self, request: Request) -> Response:
        if not (report := await _read(request)):
            return Response()
        adapter, origin = report.adapter, report.origin
        if origin.session.pid_is_session and not adapter.is_an_editor:
            self._node.harnesses.add(origin.session.pid)
        report.event = self._node.subagents.attributed(adapter, origin, report.event)
        self._node.announcements.note(adapter, origin, report.event)
        if report.event.hook_event_name == adapter.deafening_event and not report.event.agent_id:
            await self._bells.dismiss(origin, "hook")
        try:
            output = await self._write(lambda: self._react(report))
        except BaseException:
            if report.bell:
                self._node.core.waking.release(report.bell)
            raise
        self._watch(report)
        if report.bell:
            return _Streamed(partial(self._hand_over, report, report.bell, output))
        return JSONResponse(output) if output else Response()

    def _react(self, report: Report) -> Output:
        output = self._turns.react(report)
        self._dialogs.note(report)
        return output and report.adapter.printed(output)

    async def dialog(self, request: Request) -> Response:
        if not (report := await _read(request)):
            return Response(status_code=HTTPStatus.NO_CONTENT)
        self._watch(report)
        return await self.verdicts.wait(request.path_params["dialog"], report)

    async def wait(self, request: Request) -> Response:
        """A hook that wakes its harness by exiting takes one doorbell."""
        if not (report := await _read(request)):
            return Response(status_code=HTTPStatus.NO_CONTENT)
        adapter, session = report.adapter, report.origin.session
        self._watch(report)

        def order(doorbell: str) -> Order:
            program, session_id = origins.program(adapter, session), containers.session_id(session.key)
            command = adapter.wake_command(program, session_id, doorbell)
            return {"doorbell": doorbell, "command": command}

        return await self._orders(self._bells.of_session(report.origin, "hook"), order)

    async def inbox(self, request: Request) -> Response:
        """For an MCP server that can reach its harness's inbox socket."""
        await web.body(request)
        adapter = adapters.named(request.path_params["harness"])
        origin = origins.of_bridge(adapter, _process(request))
        if origin.adapter is not adapter:  # The socket is that of an outer harness.
            return Response(status_code=HTTPStatus.NO_CONTENT)
        bells = self._bells.of_process(origin, "bridge")
        return await self._orders(bells, lambda doorbell: {"lines": adapter.inbox_lines(doorbell)})

    async def _orders(self, bells: AsyncGenerator[Bell], order: Callable[[str], Order]) -> Response:
        async def orders() -> AsyncGenerator[Order]:
            async with aclosing(bells):
                async for bell in bells:
                    with self.tickets.issued(bell) as ticket:
                        yield order(bell.wakeup.doorbell) | {"ticket": ticket.id}
                        await ticket.wait()
                    if not bell.is_handed_over:
                        return

        await mcp.load_sdk()
        return web.Lines(self._node, orders())

    async def _hand_over(
        self, report: Report, bell: Bell, output: Output, receive: Receive, send: Send
    ) -> None:
        """The answer stays open until the hook has printed it, or has hung up."""
        try:
            with self.tickets.issued(bell) as ticket, suppress(Interrupted):
                headers = [(b"x-tieline-ticket", ticket.id.encode())]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                await send(
                    {"type": "http.response.body", "body": json.dumps(output).encode(), "more_body": True}
                )
                await refusals.while_running(self._node, ticket.wait(), web.hung_up(receive))
            with suppress(TielineError):
                await self._write(lambda: self._turns.settle(report, bell))
        finally:
            self._node.core.waking.release(bell)
        await send({"type": "http.response.body"})

    def _watch(self, report: Report) -> None:
        session = report.origin.session
        if session.key not in self._watches and (
            file := report.adapter.status_file(session.pid, report.event.transcript_path)
        ):
            self._watches[session.key] = asyncio.create_task(self._follow(report, file))

    async def _follow(self, report: Report, file: Path) -> None:
        try:
            with suppress(TielineError):
                watching = self._watching.until_idle(report.adapter, report.origin, file)
                await refusals.while_running(self._node, watching)
        finally:
            del self._watches[report.origin.session.key]


class _Streamed(Response):
    def __init__(self, answer: Callable[[Receive, Send], Any]) -> None:
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._answer(receive, send)


async def _read(request: Request) -> Report | None:
    """None if another program runs the harness's hooks."""
    adapter, process = adapters.named(request.path_params["harness"]), _process(request)
    event = HookEvent.parse(await web.body(request, limits.STDIN_BYTES), adapter.read)
    if containers.of(process.cwd):
        event = replace(event, cwd=containers.beside(process.cwd, event.cwd), transcript_path="")
    origin = origins.of_hook(adapter, process, event.session_id, event.cwd)
    return Report(adapter, origin, event) if origin else None


def _process(request: Request) -> Process:
    return Process.parse(request.headers.get(PROCESS_HEADER, ""))
