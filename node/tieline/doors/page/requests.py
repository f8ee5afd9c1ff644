"""What the page's scripts ask to see."""

import inspect
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

from tieline import limits
from tieline.doors import callers, messages, refusals
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.node import Node
from tieline.errors import Invalid, NotFound
from tieline.rules.text import safe
from tieline.services.operator.detail import THREAD
from tieline.services.operator.flow import Query
from tieline.services.operator.rows import Json
from tieline.store import steps
from tieline_proto.node_pb2 import Dialog, Empty, LogsRequest

_PULSE = 4.0  # Seconds between two states when nothing is signalled. A link may come or go meanwhile.
_LIMITS = {
    "unsummed": limits.TLDR_REQUIRED,
    "summary": limits.TLDR,
    "files": limits.ATTACHMENTS,
    "file": limits.ATTACHMENT,
}


class Requests:
    def __init__(self, node: Node, api: Api) -> None:
        self._node, self._api, self._overview = node, api, node.core.overview
        self._store = node.core.ctx.store
        self._reads: dict[str, Callable[..., Awaitable[Json]]] = {
            "state": self._state,
            "rows": self._rows,
            "entry": self._entry,
            "board": self._board,
            "preview": self._preview,
            "diff": self._diff,
            "log": self._log,
            "dismiss": self._dismiss,
        }

    async def answer(self, name: str, fields: Json) -> Json:
        if name == "flow":
            return await self._overview.flow.page(Query(**checked(fields, Query)))
        if name not in self._reads:
            raise NotFound("The page has no such request. Reload it.")
        return await self._reads[name](**checked(fields, self._reads[name]))

    async def _state(self, seen: str = "") -> Json:
        """Waits for a change from the version seen. `cost` lets the page pace itself under heavy traffic."""
        node, overview = self._node, self._overview

        async def change() -> None:
            if seen == overview.version:
                await overview.changed.wait(_PULSE)

        await refusals.while_running(node, change())
        began = time.process_time()
        mesh = messages.to_json(await node.mesh.peers(Empty()))
        version = overview.version  # Taken first, so that a change during the view is not passed over.
        state: Json = await steps.view(self._store, overview.state) | {
            "version": version,
            "mesh": mesh,
            "build": node.machine.build,
            "limits": _LIMITS,
        }
        state["waiting"] = _with_dialogs(state["waiting"], node.core.on_call.dialogs.waiting())
        return state | {"cost": time.process_time() - began}

    async def _rows(self, ids: str = "") -> Json:
        return {"rows": await steps.view(self._store, lambda: self._overview.flow.again(ids.split()))}

    async def _entry(self, id: str = "", pages: int = 1) -> Json:
        most = THREAD * min(max(pages, 1), 1_000)
        return await steps.view(self._store, lambda: self._overview.detail.of(id, most))

    async def _board(self) -> Json:
        return await steps.view(self._store, self._overview.board.all)

    async def _preview(self, id: str = "", number: int = 0) -> Json:
        return await self._overview.contents.preview(id, number)

    async def _diff(self, id: str = "") -> Json:
        return await self._overview.contents.diff(id)

    async def _log(self, seat: str = "", after: int = 0) -> Json:
        """The next piece of a run's log."""
        asked = LogsRequest(seat=seat, after=after)
        async with aclosing(self._api.stream(METHODS["Logs"], callers.of_operator(self._node), asked)) as log:
            piece = messages.to_json(await anext(log))
        return {"text": safe(piece["text"]), "position": int(piece["position"])}

    async def _dismiss(self, key: str = "") -> Json:
        await self._store.write(lambda: self._overview.attention.dismissed.add(key))
        self._overview.touch()
        return {}


def _with_dialogs(items: list[Json], dialogs: list[Dialog]) -> list[Json]:
    """A dialog that is known here takes the place of the bare word that its seat is stuck."""
    known = {f"dialog {dialog.seat}" for dialog in dialogs}
    whole = [
        {
            "key": f"permit {one.id}",
            "kind": "permit",
            "dialog": messages.to_json(one) | {"input": safe(one.input)},
        }
        for one in dialogs
    ]
    return [*whole, *(item for item in items if item["key"] not in known)]


def checked(fields: Json, taker: Callable[..., Any]) -> Json:
    """Each field is a parameter of `taker`, and has the type of its default."""
    parameters = inspect.signature(taker).parameters
    for name, value in fields.items():
        fits = name in parameters and type(value) is type(parameters[name].default)
        if isinstance(value, str):
            fits = fits and value == value.encode(errors="replace").decode()
        if not fits or (isinstance(value, int) and not 0 <= value <= 2**62):
            raise Invalid(f"The field {name[: limits.NAME]!r} is malformed. Reload the page.")
    return fields
