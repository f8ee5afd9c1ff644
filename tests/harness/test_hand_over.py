"""A wake-up counts only once the session's side has handed it over."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.harness.clients import Bridge, Session
from tests.support.machines import TIELINE, until


@pytest.fixture
def desk(lab):
    return lab.machine()


@pytest.fixture
def peer(desk):
    return desk.seat("web#peer")


def test_a_stop_hook_that_gave_up_on_a_stalled_node_woke_nobody_and_the_waiter_does(desk, peer):
    session = Session(desk, "first")
    session.hook("UserPromptSubmit", prompt="Work")
    sent = peer.send("QUESTION", "Which port?", to=[session.name])
    os.kill(desk.pid, signal.SIGSTOP)
    assert session.hook("Stop") is None
    os.kill(desk.pid, signal.SIGCONT)
    until(lambda: session.seat()["activity"] == "idle", "the turn's end")
    assert peer.states(sent["id"]) == {session.name: "delivered"}
    woken = desk.run("hook", "claude", "--wait", stdin=session.event("Stop"), env=session.env, code=2)
    assert sent["id"] in woken.stderr
    until(lambda: peer.states(sent["id"]) == {session.name: "woken"}, "the record")


def test_a_hook_whose_output_goes_nowhere_woke_nobody(desk, peer):
    session = Session(desk, "first")
    sent = peer.send("QUESTION", "Which port?", to=[session.name])
    hook = desk.spawn("hook", "claude", env=session.env, stdin=subprocess.PIPE)
    hook.stdout.close()
    with hook.stdin:
        hook.stdin.write(session.event("Stop"))
    assert hook.wait(60) == 0
    until(lambda: session.seat()["activity"] == "idle", "the turn's end")
    assert peer.states(sent["id"]) == {session.name: "delivered"}
    assert sent["id"] in session.hook("Stop")["reason"]
    assert peer.states(sent["id"]) == {session.name: "woken"}


def test_an_inbox_socket_that_fails_woke_nobody(desk, peer):
    session = Session(desk, "first")
    Bridge(desk, "claude", **session.env, CLAUDE_CODE_MESSAGING_SOCKET=str(desk.root / "nothing"))
    session.hook("Stop")
    # The test starts the server, so the server takes the test for the session's process.
    desk.run(
        "hook", "claude", stdin=session.event("Stop"), env=session.env | {"CLAUDE_PID": str(os.getpid())}
    )
    until(lambda: peer.seats()[session.name]["wakeable"], "the server's waiter")
    sent = peer.send("QUESTION", "Which port?", to=[session.name])
    until(lambda: not peer.seats()[session.name]["wakeable"], "the server to give up")
    assert peer.states(sent["id"]) == {session.name: "delivered"}


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_codex_that_is_upgraded_under_a_waiting_hook_is_woken_or_not_said_to_be(desk, peer, is_replaced):
    old, new = desk.root / "old/codex", desk.root / "new/codex"
    for program in (old, new):
        program.parent.mkdir()
    shutil.copy(shutil.which("bash"), old)
    start = json.dumps({"session_id": "s", "hook_event_name": "Stop"})
    script = '"$0" hook codex <<<"$1"; "$0" hook codex --wait <<<"$1"; sleep 600; exit'
    environment = desk.env | {"PATH": f"{new.parent}:/usr/bin:/bin"}
    desk.lab.start([old, "-c", script, TIELINE, start], env=environment, cwd=desk.cwd)
    [name] = until(lambda: [name for name, seat in peer.seats().items() if seat["wakeable"]], "the waiter")
    old.unlink()
    new.write_text(f'#!/bin/sh\necho "$@" > {desk.root}/queued\nexit {0 if is_replaced else 1}\n')
    new.chmod(0o755)
    sent = peer.send("QUESTION", "Which port?", to=[name])
    if is_replaced:
        until(lambda: peer.states(sent["id"]) == {name: "woken"}, "the wake-up")
        assert sent["id"] in (desk.root / "queued").read_text()
    else:
        until(lambda: not peer.seats()[name]["wakeable"], "the waiter to give up")
        assert peer.states(sent["id"]) == {name: "delivered"}
