"""The protocol session, against the scripted agent and with no node."""

import asyncio
import os
import sys

import pytest

from tests.oncall.boxes import AGENT
from tieline import limits
from tieline.harness.adapters import acp_of
from tieline.harness.adapters.acp import Launch
from tieline.runner.faults import Failed, GaveUp
from tieline.runner.log import Log
from tieline.runner.session import Session
from tieline.runner.transcript import Transcript
from tieline_proto import node_pb2 as api

SILENT_IN_A_TURN = """
import json, sys
for message in map(json.loads, sys.stdin):
    if "id" in message and message["method"] != "session/prompt":
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"sessionId": "s"}}), flush=True)
"""


def transcript(agent="any"):
    return Transcript(acp_of(agent), Log(os.devnull), api.Usage())


def play(folder, command, work, agent="any", **terms):
    async def run():
        session = Session(acp_of(agent), api.Terms(command=map(str, command), **terms), transcript())
        try:
            await session.open(Launch(), str(folder), {"HOME": str(folder)}, "", None)
            await work(session)
        finally:
            await session.program.hang_up("")

    asyncio.run(run())


def test_an_agent_that_never_greets_or_falls_silent_is_taken_to_hang(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RUN_SILENCE", 0.2)
    with pytest.raises(Failed, match="hangs: it said nothing"):
        play(tmp_path, [sys.executable, "-c", SILENT_IN_A_TURN], lambda session: session.turn("Go"))
    monkeypatch.setattr(limits, "HANDSHAKE_TIME", 0.2)
    with pytest.raises(Failed, match="hangs: it did not open"):
        play(tmp_path, [sys.executable, "-c", "import sys; sys.stdin.read()"], None)


def test_a_mode_that_skips_permissions_is_set_only_if_the_owner_named_it_and_never_for_a_question(tmp_path):
    command, modes = [sys.executable, AGENT, tmp_path / "script.json"], []

    async def both(session):
        request = session.program.request

        async def noting(method, **params):
            modes.append(params["modeId"])
            return await request(method, **params)

        session.program.request = noting
        await session.set_mode(read_only=False)
        await session.set_mode(read_only=True)

    play(tmp_path, command, both)
    play(tmp_path, command, both, mode="yolo")
    assert modes == ["default", "default", "yolo", "default"]
    with pytest.raises(GaveUp, match="no mode that is known to ask"):
        play(tmp_path, command, both, agent="codex")


def test_usage_adds_up_over_restarts_and_a_reported_zero_stays_unknown():
    heard = transcript()
    heard.update({"sessionUpdate": "usage_update", "cost": {"amount": 0, "currency": "USD"}})
    heard.end_turn({"usage": {"totalTokens": 0}})
    assert heard.usage == api.Usage()
    for total in (1, 3, 0.5):
        heard.update({"sessionUpdate": "usage_update", "cost": {"amount": total, "currency": "USD"}})
        heard.end_turn({"usage": {"totalTokens": 10}})
    assert heard.usage == api.Usage(tokens=30, cost=3.5, currency="USD")


def test_neither_a_replay_nor_a_harnesss_warning_is_a_closing_message():
    heard = transcript("codex")

    def say(words, **more):
        heard.update({"sessionUpdate": "agent_message_chunk", "content": {"text": words}, **more})

    say("Yesterday's words.", messageId="0")
    heard.begin_turn()
    say("Fixed ", messageId="1"), say("it.", messageId="1"), say("Warning: no metadata.")
    assert heard.end_turn({}) == "Fixed it."
