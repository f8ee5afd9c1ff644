"""The door for the hook that waits at a permission dialog, to carry in an answer from elsewhere."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from tieline.doors import web
from tieline.doors.node import Node
from tieline.errors import TielineError
from tieline.harness.session.dialogs import Hold, Next, TerminalDialogs, terminals
from tieline.harness.session.turns import Report

_PAUSE = 0.5  # Seconds between two looks at the keyboard.


class Verdicts:
    def __init__(self, node: Node, dialogs: TerminalDialogs) -> None:
        self._node, self._dialogs, self._write = node, dialogs, node.core.ctx.store.write

    async def wait(self, dialog_id: str, report: Report) -> Response:
        hold = Hold(dialog_id, report, await asyncio.to_thread(terminals, report))
        return web.Lines(self._node, self._orders(hold))

    async def taken(self, request: Request) -> Response:
        dialog_id, verdict = request.path_params["dialog"], request.path_params["verdict"]
        await self._write(lambda: self._dialogs.taken(dialog_id, allow=verdict == "allow"))
        return Response()

    async def _orders(self, hold: Hold) -> AsyncGenerator[dict[str, Any]]:
        service, order = self._dialogs.dialogs, None
        if not await self._write(lambda: self._dialogs.begin(hold)):
            return
        service.held.add(hold.id)
        try:
            yield {"may_hide": hold.may_hide}
            while order is None:
                if self._dialogs.look(hold) is Next.WAIT:
                    await service.changed.wait(_PAUSE)
                else:
                    order = await self._write(lambda: self._dialogs.step(hold))
            yield order
        finally:
            service.held.discard(hold.id)
            # A harness ends the hook when its dialog closes. One that loses the node comes back.
            if order is None and not self._node.machine.stopping.is_set():
                with suppress(TielineError):
                    await self._write(lambda: service.close(hold.id))
