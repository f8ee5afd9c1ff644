"""A scripted model that speaks the harnesses' APIs. Nothing else in these tests stands in."""

import collections
import contextlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Use:
    """A tool call: one of tieline's MCP tools, or with `own` one of the harness's."""

    tool: str
    arguments: dict = field(default_factory=dict)
    own: bool = False
    namespace: str = ""


@dataclass
class Failure:
    """The model's API refuses the request."""

    status: int = 400


@dataclass
class Request:
    body: dict

    @property
    def whole(self):
        """Every string that the model was sent, tool definitions aside."""
        return "\n".join(_strings({key: value for key, value in self.body.items() if key != "tools"}))

    @property
    def opening(self):
        """What came before the model first spoke."""
        return "\n".join(_strings(list(itertools.takewhile(_not_the_models, self._messages))))

    @property
    def news(self):
        """What was added since the model last spoke."""
        return "\n".join(_strings(list(itertools.takewhile(_not_the_models, self._messages[::-1]))[::-1]))

    @property
    def _messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body["contents"]


def _not_the_models(message):
    return message.get("role") not in ("assistant", "model") and message.get("type") != "function_call"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


class Script:
    """One session's replies, in order: a text, a `Use`, or a function from the request to either."""

    def __init__(self):
        self.steps = collections.deque()
        self.requests = []
        self.subagents = {}

    def will(self, *steps):
        self.steps.extend(steps)

    def subagent(self, task, *steps):
        """The script of the conversation that opens with this task."""
        self.subagents[task] = Script()
        self.subagents[task].will(*steps)
        return self.subagents[task]

    def reply(self, body):
        if not _is_a_turn(body):
            return "Title"
        request = Request(body)
        if "create a detailed summary" in request.news:
            return "<summary>Some work.</summary>"
        for task, script in self.subagents.items():
            if task in request.opening:
                return script.reply(body)
        step = self.steps.popleft() if self.steps else "Nothing to do."
        self.requests.append(request)
        return step(request) if callable(step) else step


def _is_a_turn(body):
    """Harnesses also ask for titles and summaries, with no tools on offer or with a set form of reply."""
    return "tieline" in json.dumps(body.get("tools", [])) and "format" not in body.get("text", {})


def _anthropic(reply):
    if isinstance(reply, Use):
        name = reply.tool if reply.own else f"mcp__tieline__{reply.tool}"
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "scripted"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(reply):
    if isinstance(reply, Use):
        item = {"type": "function_call", "call_id": f"call_{next(_ids)}", "name": reply.tool}
        item["arguments"] = json.dumps(reply.arguments)
        if namespace := reply.namespace if reply.own else "mcp__tieline":
            item["namespace"] = namespace
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    response = {"id": f"resp_{next(_ids)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _gemini(reply):
    part = {"text": reply}
    if isinstance(reply, Use):
        name = reply.tool if reply.own else f"mcp_tieline_{reply.tool}"
        part = {"functionCall": {"name": name, "args": reply.arguments}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def _chat(reply, prefix="tieline_"):
    delta, stop = {"content": reply}, "stop"
    if isinstance(reply, Use):
        name = reply.tool if reply.own else f"{prefix}{reply.tool}"
        function = {"name": name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{next(_ids)}", "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    return [
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
    ]


APIS = {
    "/v1/messages": _anthropic,
    "/v1/responses": _responses,
    ":streamGenerateContent": _gemini,
    "/v1/chat/completions": _chat,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        reply = self.server.scripts[path.split("/")[1]].reply(json.loads(body))
        if isinstance(reply, Failure):
            self._fail(reply.status)
            return
        # Each harness that speaks the chat API has its own way to name an MCP tool.
        named = api is _chat and re.search(rb'"name": ?"([\w-]*tieline[_-]+)inbox"', body)
        events = _chat(reply, named[1].decode()) if named else api(reply)
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write((stream + ("data: [DONE]\n\n" if api is _chat else "")).encode())

    def _fail(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"code": status, "message": "Scripted failure"}}).encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Serves each session's script under its own path, on a socket that is already listening."""

    def __init__(self, listening):
        super().__init__(listening.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listening
        self.scripts = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def add(self):
        """A new script, and the base URL that plays it."""
        name = f"session{next(_ids)}"
        self.scripts[name] = Script()
        return self.scripts[name], f"http://127.0.0.1:{self.server_address[1]}/{name}"
