"""Cases that once showed a fault, by target."""

from tests.fuzz.office import NOW
from tests.fuzz.requests import LEAD
from tieline.rules.entries import LAST_RANK


def event(**body):
    return "event", "box", {"version": 1, "at": NOW, **body}, {}


def entry(**fields):
    return event(entry={"seat": "api#dev", "type": "REQUEST", "text": "a", "room": "main"} | fields)


def _token(**fields):
    token = {"keys": {"signing": "$signing", "sealing": "$sealing"}, "host": "new", "role": 2} | fields
    return [("admin", [("signed", {"token": token})])]


_EDIT = {
    "session_id": "one",
    "hook_event_name": "PostToolUse",
    "tool_name": "Edit",
    "tool_input": {"file_path": "a.py"},
}
_BEFORE = _EDIT | {"hook_event_name": "PreToolUse", "tool_name": "inbox", "agent_id": "sub"}
FOUND = {
    "config": {
        "deep nesting": [(b"rooms = " + b"[" * 2_000, {})],
        "a long number": [(b"send_budget = " + b"9" * 5_000, {})],
        "a long hex number": [(b"host = 0x" + b"f" * 5_000, {})],
        "a long value": [(b"", {"TIELINE_LOOP_WINDOW": "long " * 600})],
    },
    "events": {
        "an escape as a device": [entry(to=[{"device": "\x1b[2J", "seat": "a#b"}])],
        "an escape as a withdrawn id": [event(withdrawal={"entry": "\x1b[2J"})],
        "a ring to a project": [
            entry(room="", to=[{"device": "desk", "seat": "web#"}], call={"step": "ring"})
        ],
        "a reply to the last rank": [entry(rank=LAST_RANK)],
    },
    "requests": {
        "a long tldr with no text": [("post", "/v1/Answer", {"tldr": "long " * 600}, LEAD, {})],
        "a NUL in a hook's folder": [("post", "/hook/claude", _EDIT | {"cwd": "/a\0"}, {}, {})],
        "a subagent's tool in Codex": [
            ("post", "/hook/codex", _BEFORE | {"tool_name": "apply_patch"}, {}, {})
        ],
        "a NaN that is handed back": [
            ("post", "/hook/claude", _BEFORE | {"tool_input": {"limit": float("nan")}}, {}, {})
        ],
    },
    "links": {
        "a refusal for an unknown reason": [("stranger", [("frame", {"refusal": {"reason": 99}})])],
        "an expiry before the year 1": _token(expires_ms=-(2**63)),
        "a job's token for a machine whose own has expired": _token(expires_ms=1) + _token(role=5),
    },
}
