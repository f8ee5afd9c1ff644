"""Huge and awkward input, at a real node whose memory and processor time are capped."""

import json
import os
import resource
import socket
from contextlib import suppress

import psutil
import pytest

from tests.support.machines import Lab
from tieline import limits, local

MORE_MEMORY = 400 << 20
MORE_SECONDS = 30  # A case takes under one. Work that grows as the square of its input takes minutes.
BIG = limits.REQUEST_BYTES - 1_000
ACCENTS = "a" + "\u0301" * 65_000 + "\u0316" * 65_000

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux caps another process")


@pytest.fixture(scope="module")
def desk():
    with Lab() as lab:
        yield lab.machine(send_budget=0)
        assert not lab.faults(), "\n".join(lab.faults())


@pytest.fixture
def post(desk):
    desk.up()
    node = psutil.Process(desk.pid)
    for kind, most in (
        (resource.RLIMIT_DATA, node.memory_info().data + MORE_MEMORY),
        (resource.RLIMIT_CPU, int(sum(node.cpu_times()[:2])) + MORE_SECONDS),
    ):
        resource.prlimit(node.pid, kind, (most, resource.RLIM_INFINITY))

    def post(path, body):
        body = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        as_claude = desk.env | {"CLAUDE_PID": str(os.getpid())}
        caller = local.Local(desk.home, local.describe(as_claude, str(desk.cwd)))
        with caller.post(path, body, {}, start=False) as response:
            return response.status, response.read().decode()

    yield post
    assert desk.seat("web#lead").name and desk.pid == node.pid


def send(**fields):
    return "/v1/Send", {"type": "FACT", "text": "a"} | fields


def hook(**fields):
    return "/hook/claude", {"session_id": "one", "hook_event_name": "UserPromptSubmit"} | fields


def edit(path):
    return hook(hook_event_name="PostToolUse", tool_name="Edit", tool_input={"file_path": path})


REFUSED = {
    "text": lambda: send(text="a" * BIG, tldr="a"),
    "tldr": lambda: send(tldr="a" * BIG),
    "type": lambda: send(type="a" * BIG),
    "addressees": lambda: send(to=["a"] * (BIG // 5)),
    "addressee": lambda: send(to=[ACCENTS * 7]),
    "room": lambda: send(room=ACCENTS * 7),
    "id": lambda: send(re="a" * BIG),
    "request id": lambda: send(request_id="a" * BIG),
    "attachments": lambda: send(attach=["/"] * (BIG // 5)),
    "key": lambda: send(**{"a" * BIG: 1}),
    "nesting": lambda: ("/v1/Send", b"[" * BIG),
    "number": lambda: ("/v1/Send", b'{"expires": ' + b"9" * BIG + b"}"),
    "focus": lambda: ("/v1/Focus", {"text": "a" * BIG}),
    "files": lambda: ("/v1/Focus", {"files": [f"{n}" for n in range(BIG // 11)]}),
    "file": lambda: ("/v1/Focus", {"files": ["a/" * (BIG // 2)]}),
    "search words": lambda: ("/v1/Search", {"words": " ".join(f"w{n}" for n in range(BIG // 9))}),
    "code": lambda: ("/v1/Join", {"code": "invite" + "1" * BIG}),
    "host": lambda: ("/v1/Up", {"host": ACCENTS * 7}),
    "address": lambda: ("/v1/Up", {"listen": "a" * BIG}),
    "setting": lambda: ("/v1/Up", {"environment": {"TIELINE_LOOP_WINDOW": "1" * BIG}}),
    "hook nesting": lambda: ("/hook/claude", b"[" * BIG),
}
SURVIVED = {
    "accents": lambda: send(text=ACCENTS, tldr="a"),
    "paths": lambda: send(text="+~/" * 87_000, tldr="a"),
    "controls": lambda: send(text="\x1b" * limits.TEXT_BYTES, tldr="a"),
    "search word": lambda: ("/v1/Search", {"words": ACCENTS * 7}),
    "prompt": lambda: hook(prompt=" " * (15 << 20) + "a"),
    "session": lambda: hook(session_id="a" * (15 << 20)),
    "deep folder": lambda: hook(session_id="deep", cwd="/a" * (1 << 20)),
    "long folder": lambda: hook(session_id="long", cwd="/" + ACCENTS * 7),
    "deep edit": lambda: edit("a/" * (1 << 20)),
    "tool result": lambda: hook(tool_response=[[]] * (1 << 20)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_input_past_a_limit_is_refused_in_one_short_line(post, case):
    status, answer = post(*REFUSED[case]())
    assert status in (400, 404, 413) and len(json.loads(answer)["error"]) <= 1_000


@pytest.mark.parametrize("case", SURVIVED)
def test_awkward_input_costs_no_more_than_its_size(post, case):
    assert post(*SURVIVED[case]())[0] in (200, 400, 413)


@pytest.mark.parametrize(
    "start",
    [
        b"POST /v1/Send HTTP/1.1\r\nx-filler: ",
        b"POST /",
        b"POST /hook/claude HTTP/1.1\r\n{process}transfer-encoding: chunked\r\n\r\nffffffffff\r\n",
        b"POST /v1/Send HTTP/1.1\r\n{process}content-length: 1000000000000\r\n\r\n",
    ],
    ids=["header", "path", "chunk", "body"],
)
def test_a_request_with_no_end_is_refused_or_cut_off(desk, post, start):
    process = f"{local.PROCESS_HEADER}: {local.describe(desk.env, str(desk.cwd))}\r\n"
    with socket.socket(socket.AF_UNIX) as door, suppress(ConnectionError):
        door.connect(desk.home.http_socket)
        door.sendall(start.replace(b"{process}", process.encode()))
        for _ in range(32):
            door.sendall(b"a" * (1 << 20))
        door.settimeout(30)
        assert door.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 413", b"HTTP/1.1 431", b"")


def test_stdin_with_no_end_is_refused(desk):
    with open("/dev/zero", "rb") as endless:
        sender = desk.spawn("send", "FACT", "-", stdin=endless)
        assert "past the limit" in sender.communicate(timeout=120)[1] and sender.returncode == 1
