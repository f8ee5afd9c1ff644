"""What the page's scripts ask for. Whatever they send goes out under the name `operator`."""

import inspect
import time
from collections.abc import Awaitable, Callable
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
from tieline_proto.node_pb2 import Dialog, Empty

_PULSE = 4.0  # Seconds between two states when nothing is signalled. A link may come or go meanwhile.
_ACTS = {name.lower(): METHODS[name] for name in ("Send", "Reply", "Say", "Approve", "Deny")}


class Requests:
    def __init__(self, node: Node, api: Api) -> None:
        self._node, self._api, self._overview = node, api, node.core.overview
        self._write = node.core.ctx.store.write
        self._reads: dict[str, Callable[..., Awaitable[Json]]] = {
            "state": self._state,
            "rows": self._rows,
            "entry": self._entry,
            "dismiss": self._dismiss,
        }

    async def answer(self, name: str, fields: Json) -> Json:
        if method := _ACTS.get(name):
            if "attach" in fields:
                raise Invalid("The page sends no files. Use `tieline send --operator --attach`.")
            request = messages.from_json(fields, method.request_type())
            return messages.to_json(await self._api.call(method, callers.of_operator(self._node), request))
        if name == "flow":
            return await self._overview.flow.page(Query(**_checked(fields, Query)))
        if name not in self._reads:
            raise NotFound("The page has no such request. Reload it.")
        return await self._reads[name](**_checked(fields, self._reads[name]))

    async def _state(self, seen: str = "") -> Json:
        """Waits for a change from the version seen. `cost` lets the page pace itself under heavy traffic."""
        node, overview = self._node, self._overview

        async def change() -> None:
            if seen == overview.version:
                await overview.changed.wait(_PULSE)

        await refusals.while_running(node, change())
        began = time.process_time()
        mesh = messages.to_json(await node.mesh.peers(Empty()))
        state: Json = overview.state() | {
            "mesh": mesh,
            "build": node.machine.build,
            "tldr": limits.TLDR_REQUIRED,
        }
        state["waiting"] = _with_dialogs(state["waiting"], node.core.on_call.dialogs.waiting())
        return state | {"cost": time.process_time() - began}

    async def _rows(self, ids: str = "") -> Json:
        return {"rows": self._overview.flow.again(ids.split())}

    async def _entry(self, id: str = "", pages: int = 1) -> Json:
        return self._overview.detail.of(id, THREAD * min(max(pages, 1), 1_000))

    async def _dismiss(self, key: str = "") -> Json:
        await self._write(lambda: self._overview.attention.dismiss(key))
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


def _checked(fields: Json, taker: Callable[..., Any]) -> Json:
    """Each field is a parameter of `taker`, and has the type of its default."""
    parameters = inspect.signature(taker).parameters
    for name, value in fields.items():
        fits = name in parameters and type(value) is type(parameters[name].default)
        if isinstance(value, str):
            fits = fits and value == value.encode(errors="replace").decode()
        if not fits or (isinstance(value, int) and not 0 <= value <= 2**62):
            raise Invalid(f"The field {name[: limits.NAME]!r} is malformed. Reload the page.")
    return fields
