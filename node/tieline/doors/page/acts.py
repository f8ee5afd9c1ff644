"""What the person does from the page. Whatever they send goes out under the name `operator`."""

from collections.abc import Sequence
from dataclasses import replace

from tieline.doors import callers, messages
from tieline.doors.api import Api
from tieline.doors.methods import METHODS
from tieline.doors.node import Node
from tieline.errors import Invalid
from tieline.services.operator.rows import Json
from tieline.services.operator.sent import Sent
from tieline_proto import node_pb2

_NAMES = ("Send", "Reply", "Say", "Withdraw", "Stop", "Approve", "Deny", "Digest")
ACTS = {name.lower(): METHODS[name] for name in _NAMES}


class Acts:
    def __init__(self, node: Node, api: Api) -> None:
        self._node, self._api, self._sent = node, api, Sent(node.core.status)

    async def do(self, name: str, fields: Json, files: Sequence[str] = ()) -> Json:
        """With the same `key`, it is done once however often it is tried."""
        method, caller = ACTS[name], replace(callers.of_operator(self._node), key=str(fields.pop("key", "")))
        if fields.keys() & {"attach", "branch", "folder"}:
            raise Invalid("The page sends only files that were chosen in the browser.")
        request = messages.from_json(fields | ({"attach": files} if files else {}), method.request_type())
        was_awaited = self._sent.is_awaited(getattr(request, "re", ""))
        result = await self._api.call(method, caller, request)
        if isinstance(result, node_pb2.Sent):
            return {"id": result.id, "told": self._sent.sentence(result, was_awaited=was_awaited)}
        return messages.to_json(result)
