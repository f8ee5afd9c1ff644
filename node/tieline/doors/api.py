"""Runs a method of the Node service as its row says. The gRPC, HTTP and MCP doors all go through here."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from google.protobuf.message import Message

from tieline.doors.callers import Caller
from tieline.doors.methods.row import Invocation, Method, Runs, Who
from tieline.doors.node import Node
from tieline.errors import Conflict, Forbidden, TielineError, Unavailable


class Api:
    def __init__(self, node: Node) -> None:
        self._node, self._core, self._store = node, node.core, node.core.ctx.store

    async def call(self, method: Method, caller: Caller, request: Any) -> Any:
        on = self.admit(method, caller, request)
        try:
            result = await self._run(method, on, request)
        except Unavailable:
            raise
        except TielineError as error:
            await self._refused(method, caller, request, error)
            raise
        if self._core.seats.outdated:
            with suppress(Unavailable):
                await self._store.write(self._core.attendance.catch_up)
        return await method.then(on, result) if method.then else result

    async def stream(self, method: Method, caller: Caller, request: Any) -> AsyncGenerator[Message]:
        on = self.admit(method, caller, request)
        await self._take_seat(method, on)
        async with aclosing(method.handler(on, request)) as messages:
            async for message in messages:
                yield message

    def admit(self, method: Method, caller: Caller, request: Any) -> Invocation:
        if not caller.is_user and (method.who is Who.USER or getattr(request, "attach", None)):
            what = method.name if method.who is Who.USER else "An attachment"
            raise Forbidden(f"{what} is not open to a seat's token. Use the tieline command.")
        if method.once and caller.is_retry:
            raise Conflict(
                "The node restarted during this request. Check whether it took effect before you repeat it."
            )
        return Invocation(self._node, caller, getattr(request, method.about) if method.about else "")

    def view(self, method: Method, on: Invocation, request: Any) -> Any:
        with self._store.reading():
            return method.handler(on, request)

    def change(self, method: Method, on: Invocation, request: Any) -> Any:
        """Runs inside a write."""
        key = getattr(request, "request_id", "") or on.caller.key
        return self._core.replays.once(
            on.seat, key, method.name, request, method.result_type, lambda: method.handler(on, request)
        )

    async def _run(self, method: Method, on: Invocation, request: Any) -> Any:
        if method.runs is Runs.CHANGE:
            return await self._store.write(lambda: self.change(method, on, request))
        await self._take_seat(method, on)
        return (
            self.view(method, on, request) if method.runs is Runs.VIEW else await method.handler(on, request)
        )

    async def _take_seat(self, method: Method, on: Invocation) -> None:
        if method.runs is not Runs.MACHINE:
            await self._store.write(lambda: on.seat)

    async def _refused(self, method: Method, caller: Caller, request: Any, error: TielineError) -> None:
        if note := method.on_refusal:
            with suppress(TielineError):
                await self._store.write(lambda: note(Invocation(self._node, caller), request, error))
