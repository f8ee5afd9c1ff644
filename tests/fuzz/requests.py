"""HTTP requests: every method of the API, the routes for curl, hooks and MCP."""

from tests.fuzz.office import IDS, ROUND, stage
from tieline.doors.mcp.tools import TOOLS
from tieline.doors.methods import METHODS
from tieline.harness.adapters import ADAPTERS
from tieline.rules import entries
from tieline_proto.link_pb2 import Code
from tieline_relay.pairing import codes

__all__ = ["ROUND", "draw", "stage"]

_WORDS = ("Plain words.", "ok", "a\x1b[2J\r\nb\u202e", "see /home/me/a.py", "port OR (")
_SEATS = ("api@box#dev", "web#other", "web", "api@box", "operator", "web#lead", "api@guest", "Nobody")
_PATHS = ("/file", "/new", "/", "file", "/a\0b", "/file/x", "/" + "n" * 300)
_LIKELY = {
    **dict.fromkeys(("text", "note", "reason", "subject", "opening", "words", "search"), _WORDS),
    **dict.fromkeys(("re", "replaces", "thread", "before", "call", "answer_to"), (None,) * 8 + IDS),
    **dict.fromkeys(("expires", "timeout", "duration", "valid", "token_expires"), (None, None, 0.001, 60)),
    **dict.fromkeys(("limit", "part", "count", "after", "older_than"), (None, None, 0, 1, 2)),
    **dict.fromkeys(("file", "folder"), _PATHS),
    **dict.fromkeys(("ssh", "remote_command", "ssh_agent", "recovery_key", "keep"), (None,)),
    "SpeakRequest.text": (None, *_WORDS),
    "id": IDS[:3],
    "type": (*entries.TYPES, "fact", None),
    "to": (None, *([seat] for seat in _SEATS), list(_SEATS[:3])),
    "RingRequest.to": _SEATS,
    "room": (None, None, None, "main", "New Room"),
    "rooms": (None, ["main"]),
    "tldr": (None, "long " * 600, *_WORDS),
    "request_id": (None, "again"),
    "attach": (None,) * 8 + tuple([path] for path in _PATHS),
    "files": (None, ["a.py"], ["/", "*", "["], ["../x", "a\0"]),
    "action": ("", "create", "join", "leave", "archive"),
    "host": ("box", "Café", None),
    "role": (None, "admin", "guest"),
    "listen": (None, "127.0.0.1:0", "off"),
    "addresses": (None, ["127.0.0.1"]),
    "environment": (None, {"TIELINE_LOOP_LIMIT": "1"}, {"TIELINE_CA_FILE": "a\0"}, {"TIELINE_HOST": "\x1b"}),
}
_CODE = {"expires": (2**33,), "secret": (bytes(16),), "addresses": (["127.0.0.1:1"],)}
# Doctor takes no input, and examines a real state folder.
_METHODS = (*(name for name in METHODS if name != "Doctor"), *["Send"] * 10)
LEAD = {"TIELINE_PROJECT": "web", "TIELINE_SEAT": "lead"}
_VARIABLES = "TIELINE_PROJECT", "TIELINE_SEAT", "TIELINE_SESSION_ID", "TIELINE_ROOMS", "TIELINE_OPERATOR"


def draw(choices):
    kinds = _method, _method, _method, _curl, _hook, _tool
    return [("post", *choices.pick(kinds)(choices))]


def _caller(choices):
    if choices.one_in(8):
        return dict(choices.some(lambda: (choices.pick(_VARIABLES), choices.text().replace("\0", "")), 3))
    return choices.pick((LEAD, LEAD, LEAD, LEAD | {"TIELINE_SEAT": "other"}, {"TIELINE_OPERATOR": "1"}))


def _header(choices):
    return "".join(filter(str.isprintable, choices.text()))


def _method(choices):
    method = choices.pick(_METHODS)
    fields = choices.message(METHODS[method].request_type.DESCRIPTOR, _LIKELY)
    if "code" in fields and not choices.one_in(4):
        code = Code(**choices.message(Code.DESCRIPTOR, _CODE)).SerializeToString()
        fields["code"] = codes._write(codes.Kind.INVITE if method == "Join" else codes.Kind.OFFER, code)
    return f"/v1/{method}", choices.spoiled(fields), _caller(choices), {}


def _curl(choices):
    name = choices.text() if choices.one_in(4) else choices.pick((*_SEATS, "main", "lead"))
    path = choices.pick(("/sessions/{}/peer-message", "/session/{}/queue", "/rooms/{}/broadcast"))
    keys = "text", *choices.some(lambda: choices.pick(("tldr", "type", "re")), 3)
    fields = {key: choices.pick(_LIKELY[key]) for key in keys}
    fields |= dict.fromkeys(
        choices.some(lambda: choices.pick(("confirmInterruptTurn", "queueIfLimited")), 1), True
    )
    headers = {"authorization": "$token"}
    if choices.one_in(3):
        headers[choices.pick(("x-client-request-id", "x-amc-source-session-id", *headers))] = _header(choices)
    return path.format(name), choices.spoiled(fields), {}, headers


def _hook(choices):
    adapter = choices.pick(list(ADAPTERS.values()))
    path = choices.text() if choices.one_in(3) else "a.py"
    patch = f"*** Begin Patch\n*** Update File: {path}\n*** End Patch"
    given = {"file_path": path, "filePath": path, "command": patch, "patchText": patch}
    fields = {
        "session_id": choices.pick(("one", "one", "two", choices.text())),
        "hook_event_name": choices.pick(list(adapter.moments)),
        "cwd": choices.text() if choices.one_in(4) else "",
        "source": choices.pick(("startup", "resume", "clear", "compact")),
        "reason": choices.pick(("clear", "other")),
        "prompt": choices.text(),
        "tool_name": choices.pick((*getattr(adapter, "edit_tools", ()), "apply_patch")),
        "tool_input": given | ({choices.pick([*given]): choices.json()} if choices.one_in(4) else {}),
        "agent_id": choices.pick(("", "", "", "sub")),
    }
    route = f"/hook/{adapter.name}{'/wait' if choices.one_in(8) else ''}"
    # Without its variable, a hook of Claude Code's is taken for another program's.
    marked = {} if choices.one_in(8) else {adapter.variables.shell: fields["session_id"].replace("\0", "")}
    return route, choices.spoiled(fields), _caller(choices) | marked, {}


def _tool(choices):
    name = choices.pick(list(TOOLS))
    arguments = {
        key: choices.json()
        if choices.one_in(12)
        else choices.pick(it.choices or _LIKELY.get(key, (None, True)))
        for key, it in TOOLS[name].arguments.items()
    }
    meta = {choices.pick(("sessionId", "threadId")): choices.json()} if choices.one_in(4) else {}
    params = {"name": name, "arguments": arguments, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"x-tieline-harness": choices.pick(list(ADAPTERS))} if choices.one_in(3) else {}
    return "/mcp", choices.spoiled(message), _caller(choices), headers
