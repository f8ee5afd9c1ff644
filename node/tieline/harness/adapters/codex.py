"""Codex. A background hook waits, and wakes it with `codex queue`.

Interactive sessions share one daemon, so only the ids in hook input and on MCP calls tell them apart.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch, at, own_program
from tieline.harness.adapters.base import (
    HOOK_TIMEOUT,
    WAITER_TIMEOUT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    patched_files,
    shared_skill,
)
from tieline.harness.install.files import Hooks, OwnFile, Server, SettingsFile, handler, waiting_handler

# Codex hands an MCP server only the variables that it is told to.
_FORWARDED = ["TIELINE_HOME", "TIELINE_PROJECT", "TIELINE_SEAT", "TIELINE_ROOMS"]
# Codex warns about a longer time-out on the hooks that run while it stops.
_LAST_HOOK_TIMEOUT = 3


class CodexAcp(Acp):
    command, package = ("codex-acp",), "@agentclientprotocol/codex-acp"
    login = "Run `codex login` on that machine."
    settings = frozenset({".codex"})
    working_modes, reading_modes = ("workspace-write",), ("read-only",)

    def launch(self, variables: Mapping[str, str], folder: str, scratch: str, *, read_only: bool) -> Launch:
        # Without this it prefers the MCP server that `install` added, which knows nothing of the run.
        ours = {"DISABLE_MCP_CONFIG_FILTERING": "true"}
        return Launch(variables=ours | own_program("CODEX_PATH", "codex", variables))

    def is_tieline_tool(self, call: Json) -> bool:
        return bool(at(call, "_meta", "is_mcp_tool_call")) and at(call, "rawInput", "server") == "tieline"

    def is_limit(self, code: int, data: Json) -> bool:
        return super().is_limit(code, data) or data.get("codexErrorInfo") == "usageLimitExceeded"

    def is_turn_error(self, update: Json) -> bool:
        return at(update, "_meta", "codex", "threadStatus", "type") == "systemError"

    def resume_command(self, session: str) -> list[str]:
        return ["codex", "resume", session]


class Codex(Adapter):
    name, title = "codex", "Codex"
    acp = CodexAcp()
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PostToolUse": Moment.AFTER_TOOL,
            "PermissionRequest": Moment.DIALOG,
            "Stop": Moment.TURN_END,
            "Interrupt": Moment.IDLE,
            "SessionEnd": Moment.END,
        }
    )
    wait_limit = 280
    one_session_a_process = False
    starts_with_a_turn = True
    deafening_event = "Interrupt"

    def folder(self) -> Path:
        return folder_from("CODEX_HOME", Path.home() / ".codex")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".codex" if scope.project else self.folder()
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        waiter = waiting_handler(scope.program, self.name, timeout=WAITER_TIMEOUT) | {"async": True}
        groups = {event: {"hooks": [hook]} for event in self.moments}
        groups["SessionStart"] = groups["Stop"] = {"hooks": [hook, waiter]}
        groups["Interrupt"] = groups["SessionEnd"] = {"hooks": [hook | {"timeout": _LAST_HOOK_TIMEOUT}]}
        entry = {
            "command": scope.program,
            "args": ["mcp", self.name],
            "env_vars": _FORWARDED,
            "default_tools_approval_mode": "approve",
        }
        return [
            SettingsFile(
                folder / "config.toml",
                "MCP server, and leave to use its tools",
                [Server("mcp_servers", entry)],
            ),
            SettingsFile(folder / "hooks.json", "hooks", [Hooks(groups)]),
            shared_skill(scope),
        ]

    def steps(self, scope: Scope) -> list[str]:
        return ["Codex cannot be woken yet. Trust tieline's hooks when it next starts, or in /hooks."]

    def obstacle(self, scope: Scope) -> str:
        """Codex skips hooks in silence until it has recorded the user's trust, under the hook file's name."""
        settings = self.folder() / "config.toml"
        record = f"{self.files(scope)[1].path}:session_start:"
        trusted = settings.exists() and record.encode() in settings.read_bytes()
        return "" if trusted else self.steps(scope)[0]

    def is_headless(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return not {"exec", "e", "review"}.isdisjoint(command)

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        return patched_files(arguments.get("command")) if tool == "apply_patch" else []

    def caller(self, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[str | None, bool]:
        session = meta.get("sessionId")
        return session, meta.get("threadId", session) != session

    def wake_command(self, executable: str, session_id: str, doorbell: str) -> list[str]:
        return [executable, "queue", f"--thread={session_id}", f"--message={doorbell}"]
