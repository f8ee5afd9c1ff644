"""Runs a method of the Node service as its row says. The gRPC, HTTP and MCP doors all go through here."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any
from weakref import WeakValueDictionary

from google.protobuf.message import Message

from tieline import limits
from tieline.doors.callers import Caller
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.node import Node
from tieline.errors import Conflict, Forbidden, TielineError, Unavailable
from tieline.rules import text
from tieline.rules.authority import Kind
from tieline.store import steps


class Api:
    def __init__(self, node: Node) -> None:
        self._node, self._core, self._store = node, node.core, node.core.ctx.store
        self._under_way = WeakValueDictionary[str, asyncio.Lock]()  # Long changes, by their requests' keys.

    async def call(self, method: Method, caller: Caller, request: Any) -> Any:
        try:
            on = self.admit(method, caller, request)
        except Forbidden:
            if method.logged and not caller.is_afar:
                await self._log(caller, "refused", f"was refused {method.name}, which is the person's alone")
            raise
        try:
            result = await self._run(method, on, request)
        except Unavailable:
            raise
        except TielineError as error:
            await self._refused(method, caller, request, error)
            raise
        if method.logged and (deed := method.logged(request)):
            await self._log(caller, "person" if caller.is_person() else "agent", deed)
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
        if isinstance(method.who, Kind):
            caller.check(method.who, method.name)
        else:
            caller.check(method.who(request), f"{method.name}, on those terms,")
        if method.once and caller.is_retry:
            raise Conflict(
                "The node restarted during this request. Check whether it took effect before you repeat it."
            )
        return Invocation(self._node, caller, getattr(request, method.about) if method.about else "")

    def view(self, method: Method, on: Invocation, request: Any) -> Any:
        """Whole, for a caller with no event loop."""
        with self._store.reading():
            return method.handler(on, request)

    def change(self, method: Method, on: Invocation, request: Any) -> Any:
        """Runs inside a write."""
        on.start_again()
        key = _key(on, request)
        return self._core.replays.once(
            on.seat, key, method.name, request, method.result_type, lambda: method.handler(on, request)
        )

    async def _run(self, method: Method, on: Invocation, request: Any) -> Any:
        if method.runs is Runs.CHANGE:
            try:
                return await self._change(method, on, request)
            finally:
                for tidy in on.once.tidying:
                    with suppress(Unavailable):
                        await steps.write(self._store, tidy)
        await self._take_seat(method, on)
        if method.runs is not Runs.VIEW:
            return await method.handler(on, request)
        return await steps.view(self._store, lambda: method.handler(on, request))

    async def _change(self, method: Method, on: Invocation, request: Any) -> Any:
        if not (method.long(request) if callable(method.long) else method.long):
            return await self._store.write(lambda: self.change(method, on, request))
        # A repeat must find the first result, which only the last step stores.
        lock, key = asyncio.Lock(), _key(on, request)
        async with self._under_way.setdefault(key, lock) if key else lock:
            return await steps.write(self._store, lambda: self.change(method, on, request))

    async def _take_seat(self, method: Method, on: Invocation) -> None:
        if method.runs is not Runs.MACHINE:
            await self._store.write(lambda: on.seat)

    async def _log(self, caller: Caller, kind: str, deed: str) -> None:
        who, seat = "The person", ""
        if not caller.is_person():
            who = "An agent"
            with suppress(TielineError):
                who = seat = (await self._store.write(caller.seat)).name
        words = f"{who} {text.opening(deed, limits.LINE)}."
        with suppress(Unavailable):
            await self._store.write(lambda: self._core.journal.note(kind, words, seat=seat))

    async def _refused(self, method: Method, caller: Caller, request: Any, error: TielineError) -> None:
        if note := method.on_refusal:
            with suppress(TielineError):
                await self._store.write(lambda: note(Invocation(self._node, caller), request, error))


def _key(on: Invocation, request: Any) -> str:
    return getattr(request, "request_id", "") or on.caller.key
