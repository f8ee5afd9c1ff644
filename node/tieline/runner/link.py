"""The runner's calls to its node. Each is safe to repeat, and is repeated for as long as the node is away."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from tieline import errors, local
from tieline.home import Home
from tieline.rules.runs import State, Step
from tieline.runner import threads
from tieline_proto import node_pb2 as api

M = TypeVar("M", bound=Message)
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class Link:
    def __init__(self, home: Home, key: str, launch: int, seating: Mapping[str, str] | None = None) -> None:
        """A runner that a person started has `seating`: the variables that choose its seat."""
        self.home, self.key, self.launch = home, key, launch
        self.identity = {"TIELINE_HOME": home.path, "TIELINE_SESSION_ID": key}  # Acts as the run's seat.
        if seating is not None:
            self.identity["TIELINE_SESSION_PID"] = str(os.getpid())  # No other runner would take it over.
        described = local.describe({**(seating or {}), **self.identity}, parent=os.getpid())
        self._node = local.Local(home, described)
        self._numbers = itertools.count(1)

    async def report(self, step: Step, **fields: Any) -> api.Orders:
        number = next(self._numbers)
        report = api.RunReport(
            key=self.key, launch=self.launch, number=number, step=step, pid=os.getpid(), **fields
        )
        return await self.call("Report", report, api.Orders())

    async def until(self, states: Iterable[State]) -> api.Orders:
        request = api.AwaitOrdersRequest(key=self.key, launch=self.launch, states=list(states))
        return await self.call("AwaitOrders", request, api.Orders())

    async def permit(self, tool: str, given: str) -> api.Verdict:
        """Waits for the person."""
        request = api.PermitRequest(
            key=self.key, launch=self.launch, id=os.urandom(8).hex(), tool=tool, input=given
        )
        return await self.call("Permit", request, api.Verdict())

    async def call(self, method: str, request: Message, answer: M) -> M:
        told = await threads.abandonable(lambda: self._insist(method, request))
        return json_format.ParseDict(told, answer, ignore_unknown_fields=True)

    def _insist(self, method: str, request: Message) -> dict[str, Any]:
        body, pause = json_format.MessageToJson(request, indent=None).encode(), _SHORTEST_PAUSE
        while True:
            try:
                start = not self._node.was_stopped()
                with self._node.post(f"/v1/{method}", body, start=start, timeout=None) as response:
                    told: dict[str, Any] = json.loads(response.read())
                if response.status != 200:
                    raise errors.named(told["kind"], told["error"])
                return told
            except errors.Unavailable:
                if not os.path.isdir(self.home.path):
                    raise
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)
            if not os.path.isdir(self.home.path):
                raise errors.Unavailable(f"The state folder {self.home.path} was removed.")
