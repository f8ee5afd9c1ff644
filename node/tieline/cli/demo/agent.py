"""A scripted agent that speaks the Agent Client Protocol: `python -m tieline.cli.demo.agent SCRIPT`.

SCRIPT is a JSON file that gives, for some words of an ask, the steps to take: each the name of a method below
and its arguments. Only its decisions are scripted. It reads its mail through the MCP server that it is given,
asks before it edits or runs anything, and keeps its conversation for a later process.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

_OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
_MODES = {"currentModeId": "yolo", "availableModes": [{"id": m, "name": m} for m in ("yolo", "default")]}


class Refusal(Exception):
    """Its argument is the error with which a request is answered."""


class Scripted:
    def __init__(self, script: str) -> None:
        self._script = Path(script)
        self.session = self.ask = self.mode = ""
        self.memory: list[str] = []  # The asks of this conversation.

    def serve(self) -> None:
        for line in sys.stdin:
            message = json.loads(line)
            if "id" in message and "method" in message:
                try:
                    answer = {"result": self.handle(message["method"], message["params"])}
                except Refusal as refusal:
                    answer = {"error": refusal.args[0]}
                _write(sys.stdout, id=message["id"], **answer)

    def handle(self, method: str, params: Json) -> Json:
        if method == "initialize":
            return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        if method in ("session/new", "session/load"):
            self.session, self.mode = params.get("sessionId", os.urandom(8).hex()), "yolo"
            if method == "session/load":
                self.memory = json.loads(self._saved().read_bytes()) if self._saved().exists() else []
            self._server = params["mcpServers"][0]
            return {"sessionId": self.session, "modes": _MODES}
        if method == "session/set_mode":
            self.mode = params["modeId"]
            return {}
        if method == "session/prompt":
            return self.turn(params["prompt"][0]["text"])
        raise Refusal({"code": -32601, "message": "Method not found"})

    def turn(self, prompt: str) -> Json:
        for self.ask in dict.fromkeys(re.findall(r"\b[0-9a-f]{16}\b", prompt)):
            self.memory.append(self.ask)
            self._saved().write_text(json.dumps(self.memory))
            words = self.tool("entry", {"action": "show", "id": self.ask})
            script = json.loads(self._script.read_bytes())
            for name, *arguments in next((steps for cue, steps in script.items() if cue in words), []):
                getattr(self, name)(*arguments)
        self.tool("inbox", {})
        return {"stopReason": "end_turn"}

    def say(self, words: str) -> None:
        self.update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": words})

    def answer(self, words: str, outcome: str = "") -> None:
        given = {"outcome": outcome} if outcome else {}
        self.tool("send", {"type": "ANSWER", "re": self.ask, "text": words, **given})

    def write(self, name: str, content: str) -> None:
        path = os.path.abspath(name)
        call = self._begin("edit", f"Write {name}", locations=[{"path": path}], rawInput={"content": content})
        if allowed := self._may(call):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            Path(path).write_text(content)
        self._end(call, allowed)

    def run(self, command: str) -> None:
        call = self._begin("execute", command, rawInput={"command": command})
        if allowed := self._may(call):
            subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        self._end(call, allowed)

    def tool(self, name: str, arguments: Json) -> str:
        """A server for each call, which is slow and simple."""
        call = self._begin("other", f"tieline: {name}", rawInput=arguments)
        if not self._may(call):
            raise Refusal({"code": -32603, "message": "tieline's own tool was denied"})
        variables = os.environ | {pair["name"]: pair["value"] for pair in self._server["env"]}
        command, pipe = [self._server["command"], *self._server["args"]], subprocess.PIPE
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, encoding="utf-8") as server:
            assert server.stdin and server.stdout
            _write(server.stdin, id=1, method="tools/call", params={"name": name, "arguments": arguments})
            told = json.loads(server.stdout.readline())
        if "error" in told:
            raise Refusal(told["error"])
        words = str(told["result"]["content"][0]["text"])
        self._end(call, not told["result"].get("isError"), words)
        return words

    def update(self, **update: Any) -> None:
        _write(sys.stdout, method="session/update", params={"sessionId": self.session, "update": update})

    def _begin(self, kind: str, title: str, **fields: Any) -> str:
        call = os.urandom(4).hex()
        self.update(sessionUpdate="tool_call", toolCallId=call, kind=kind, title=title, **fields)
        return call

    def _end(self, call: str, went_well: bool, output: str = "") -> None:
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        status = "completed" if went_well else "failed"
        self.update(sessionUpdate="tool_call_update", toolCallId=call, status=status, content=content)

    def _may(self, call: str) -> bool:
        if self.mode == "yolo":
            return True
        params = {"sessionId": self.session, "toolCall": {"toolCallId": call}, "options": _OPTIONS}
        _write(sys.stdout, id=call, method="session/request_permission", params=params)
        for message in map(json.loads, sys.stdin):
            if message.get("id") == call:
                return bool(message.get("result", {}).get("outcome", {}).get("optionId") == "allow_once")
        sys.exit()

    def _saved(self) -> Path:
        return self._script.with_name(f"session-{self.session}.json")


def _write(stream: IO[str], **message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), file=stream, flush=True)


if __name__ == "__main__":
    Scripted(sys.argv[1]).serve()
