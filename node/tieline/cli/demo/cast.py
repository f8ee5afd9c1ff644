"""The demo's agents. Their words are scripted, and all that happens to those words is real."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tieline import local
from tieline.cli.demo import stage
from tieline.cli.frame import Answer, Json
from tieline.errors import TielineError

_TO_OPERATOR = "That woke me, and I have read it. I follow a script here, so this is all I can say."


class Actor:
    """A named seat, whose turns are reported through its harness's hooks."""

    def __init__(self, machine: stage.Machine, seat: str, harness: str, focus: str) -> None:
        self._seat, self._harness = seat, harness
        self.address = seat.replace("#", f"@{machine.name}#")
        environment = machine.environment(seat) | {"TIELINE_SESSION_ID": seat}
        self._node = local.Local(machine.home, local.describe(environment, str(machine.folder), os.getpid()))
        self._woken_by: set[str] = set()
        self.hook("SessionStart")
        self.hook("Stop")
        self.call("Focus", text=focus)
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, method: str, **request: Any) -> Json:
        with self._post(f"/v1/{method}", request) as response:
            return Answer(json.loads(response.read())).result

    def hook(self, event: str, **fields: str) -> None:
        told = {"session_id": self._seat, "hook_event_name": event, "stop_hook_active": True, **fields}
        self._post(f"/hook/{self._harness}", told).close()

    def send(self, kind: str, text: str, to: "Actor | str" = "", **request: Any) -> str:
        names = [to.address] if isinstance(to, Actor) else [to] if to else []
        request = {"room": "" if request.get("direct") else "main"} | request
        return str(self.call("Send", type=kind, text=text, to=names, **request)["id"])

    def reply(self, entry: str, text: str) -> str:
        return str(self.call("Reply", re=entry, text=text)["id"])

    def take(self, entry: str) -> None:
        """Reads the inbox once the entry is on this machine and any wake-up for it has come."""

        def is_ready() -> bool:
            found = [
                each for each in self.call("Inbox", peek=True, limit=500)["entries"] if each["id"] == entry
            ]
            if found:
                return not found[0]["wakes"] or entry in self._woken_by
            return entry in self._woken_by

        stage.until(is_ready, f"mail for {self.address}")
        self.call("Inbox", limit=500)

    @contextmanager
    def turn(self, prompt: str) -> Iterator[None]:
        self.hook("UserPromptSubmit", prompt=prompt)
        yield
        self.hook("Stop")

    def _listen(self) -> None:
        with suppress(TielineError, OSError), self._post("/v1/Wait", {}) as response:
            for line in iter(response.chunk, b""):
                for entry in Answer(json.loads(line)).result["entries"]:
                    self._woken_by.add(entry["id"])
                    if entry["from"].startswith("operator") and entry["kind"] == "message":
                        self.call("Inbox", limit=500)
                        self.reply(entry["id"], _TO_OPERATOR)

    def _post(self, path: str, request: Json) -> local.Response:
        body = json.dumps(request).encode()
        return self._node.post(path, body, {"x-tieline-text": "1"}, start=False, timeout=None)
