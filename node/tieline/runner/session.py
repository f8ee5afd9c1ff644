"""One conversation with an agent: opening or resuming it, its mode, and its turns."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from tieline import durations, limits, version
from tieline.harness.adapters.acp import Acp, Launch, at
from tieline.harnesses import RUN_VARIABLE
from tieline.runner.faults import Failed, GaveUp, Limited
from tieline.runner.program import Json, Program, Refused
from tieline.runner.transcript import Transcript
from tieline_proto import node_pb2 as api

_NO_LOGIN = -32000


@dataclass(frozen=True)
class Turn:
    closing: str
    stop_reason: str


class Session:
    def __init__(self, acp: Acp, terms: api.Terms, transcript: Transcript) -> None:
        self._acp, self._terms, self._transcript = acp, terms, transcript
        self.program: Program | None = None
        self.id = ""
        self._able: Json = {}
        self._offer: Json = {}

    async def open(
        self,
        launch: Launch,
        folder: str,
        variables: Mapping[str, str],
        earlier: str,
        permit: Callable[[Json], Awaitable[Json]],
    ) -> None:
        """Carries on the `earlier` conversation if the agent can, and else begins one."""
        command = [*(self._terms.command or self._acp.command), *launch.flags]
        if not shutil.which(command[0], path=variables.get("PATH")):
            raise GaveUp(self._acp.missing(command[0]))
        self.program = await Program.start(command, folder, {**variables, **launch.variables})
        self.program.connect(self._transcript.update, permit)
        place = {"cwd": folder, "mcpServers": [_server(variables)], "_meta": launch.meta}
        try:
            async with asyncio.timeout(limits.HANDSHAKE_TIME):
                client = {"name": "tieline", "version": version.__version__}
                hello = await self.program.request(
                    "initialize", protocolVersion=1, clientCapabilities={}, clientInfo=client
                )
                self._able = hello.get("agentCapabilities") or {}
                if earlier and await self._resume(earlier, place):
                    self.id = earlier
                else:
                    self._offer = await self.program.request("session/new", **place)
                    self.id = str(self._offer.get("sessionId", ""))
        except TimeoutError:
            waited = durations.spoken(limits.HANDSHAKE_TIME)
            raise Failed(f"The agent hangs: it did not open a session in {waited}.") from None
        except Refused as refusal:
            raise self._fault(refusal) from None
        if not self.id:
            raise GaveUp(f"{command[0]} does not speak the Agent Client Protocol: it opened no session.")
        if self.id != earlier:
            self._transcript.reported_cost = 0.0

    async def check_login(self) -> None:
        """Some agents open a session without one, and fail only at the first prompt."""
        assert self.program
        if at(self._able, "auth", "status") is not None:
            with suppress(Refused, TimeoutError):
                status = await asyncio.wait_for(self.program.request("auth/status"), limits.LOGIN_TIME)
                if status.get("state") == "unauthenticated":
                    raise GaveUp(f"The agent is not logged in. {self._acp.login}")

    async def set_mode(self, *, read_only: bool) -> None:
        """An agent comes up in whatever mode its settings name, also when it resumes."""
        assert self.program
        modes = self._offer.get("modes") or {}
        options = self._offer.get("configOptions") or []
        option: Json = next((one for one in options if "mode" in (one.get("category"), one.get("id"))), {})
        offered = [mode.get("id") for mode in modes.get("availableModes", [])]
        offered = offered or [choice.get("value") for choice in option.get("options", [])]
        named = "" if read_only else self._terms.mode
        if not (offered or named):
            return
        mode = named or self._acp.mode([str(one) for one in offered], read_only=read_only)
        if mode not in offered:
            wanted = f"no mode {mode!r}" if mode else "no mode that is known to ask for permission"
            raise GaveUp(f"The agent has {wanted}. It offers: {', '.join(map(str, offered)) or 'none'}.")
        try:
            async with asyncio.timeout(limits.HANDSHAKE_TIME):
                if modes:
                    await self.program.request("session/set_mode", sessionId=self.id, modeId=mode)
                else:
                    choice = {"configId": option["id"], "value": mode}
                    await self.program.request("session/set_config_option", sessionId=self.id, **choice)
        except (Refused, TimeoutError) as error:
            raise Failed(f"The agent did not take the mode {mode}: {error}") from None

    async def turn(self, prompt: str) -> Turn:
        assert self.program
        self._transcript.begin_turn()
        words = [{"type": "text", "text": prompt}]
        asking = asyncio.create_task(self.program.request("session/prompt", sessionId=self.id, prompt=words))
        result: Json = {}
        try:
            while not (await asyncio.wait([asking], timeout=limits.RUN_SILENCE / 10))[0]:
                silence = time.monotonic() - self._transcript.heard_at
                if silence > limits.RUN_SILENCE and not self._transcript.is_in_tool:
                    raise Failed(f"The agent hangs: it said nothing for {durations.spoken(silence)}.")
            result = asking.result()
        except Refused as refusal:
            raise self._fault(refusal) from None
        finally:
            asking.cancel()
            closing = self._transcript.end_turn(result)
        if self._transcript.turn_failed:
            raise Failed(f"The agent reported an error: {self._transcript.last_words[: limits.LINE]}")
        return Turn(closing, str(result.get("stopReason", "end_turn")))

    async def _resume(self, earlier: str, place: Json) -> bool:
        assert self.program
        if at(self._able, "sessionCapabilities", "resume") is not None:
            method = "session/resume"
        elif self._able.get("loadSession"):
            method = "session/load"
        else:
            return False
        try:
            self._offer = await self.program.request(method, sessionId=earlier, **place)
        except Refused:
            return False  # One that died before its first word was never saved.
        return True

    def _fault(self, refusal: Refused) -> Exception:
        if self._acp.is_limit(refusal.code, refusal.data):
            return Limited(str(refusal), _seconds_until(refusal.data.get("resetsAt")))
        if refusal.code == _NO_LOGIN:
            return GaveUp(f"The agent is not logged in ({refusal}). {self._acp.login}")
        return Failed(f"The agent reported an error: {refusal}")


def _server(variables: Mapping[str, str]) -> Json:
    """Some harnesses hand an MCP server only the variables that are listed for it."""
    names = ("TIELINE_HOME", "TIELINE_SESSION_ID", "TIELINE_SESSION_PID", RUN_VARIABLE)
    beside = os.path.join(os.path.dirname(sys.executable), "tieline")
    command = [beside] if os.path.exists(beside) else [sys.executable, "-P", "-m", "tieline"]
    return {
        "name": "tieline",
        "command": command[0],
        "args": [*command[1:], "mcp"],
        "env": [{"name": name, "value": variables[name]} for name in names if name in variables],
    }


def _seconds_until(when: object) -> float:
    try:
        return max(1.0, datetime.fromisoformat(str(when)).timestamp() - time.time())
    except ValueError:
        return 0.0
