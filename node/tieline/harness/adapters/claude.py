"""Claude Code. It is woken two ways: the bridge posts to its inbox socket, and an `asyncRewake` hook exits 2.

The socket's line format is undocumented and some providers have no socket, so both stay armed.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch, own_program
from tieline.harness.adapters.base import (
    HOOK_TIMEOUT,
    WAITER_TIMEOUT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    skill,
)
from tieline.harness.install.files import (
    Addition,
    Hooks,
    OwnFile,
    Permission,
    Server,
    SettingsFile,
    handler,
    waiting_handler,
)

_ACTIVITIES = {"idle": "idle", "busy": "busy", "waiting": "needs_user"}


class ClaudeAcp(Acp):
    command, package = ("claude-agent-acp",), "@agentclientprotocol/claude-agent-acp"
    login = "Run `claude` on that machine and log in, or put ANTHROPIC_API_KEY in the env file."
    settings = frozenset({".claude"})
    working_modes = reading_modes = ("default",)  # It comes up in `auto`, which asks nobody.

    def launch(self, variables: Mapping[str, str], folder: str, scratch: str, *, read_only: bool) -> Launch:
        reading = {"tools": ["Read", "Grep", "Glob"], "strictMcpConfig": True}
        return Launch(
            variables=own_program("CLAUDE_CODE_EXECUTABLE", "claude", variables),
            meta={"claudeCode": {"options": reading}} if read_only else {},
        )

    def is_tieline_tool(self, call: Json) -> bool:
        return str(call.get("name")).startswith("mcp__tieline__")

    def is_limit(self, code: int, data: Json) -> bool:
        return super().is_limit(code, data) or data.get("errorKind") == "rate_limit"

    def resume_command(self, session: str) -> list[str]:
        return ["claude", "--resume", session]


class Claude(Adapter):
    name, title = "claude", "Claude Code"
    acp = ClaudeAcp()
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PreToolUse": Moment.BEFORE_TOOL,
            "PostToolUse": Moment.AFTER_TOOL,
            "PostToolUseFailure": Moment.AFTER_TOOL,
            "PermissionRequest": Moment.DIALOG,
            "Stop": Moment.TURN_END,
            "StopFailure": Moment.IDLE,
            "Notification": Moment.IDLE,
            "SessionEnd": Moment.END,
        }
    )
    wait_limit = 110
    edit_tools = MappingProxyType(
        {"Edit": "file_path", "Write": "file_path", "NotebookEdit": "notebook_path"}
    )
    one_session_a_process = woken_by_bridge = True

    def folder(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        if scope.project:
            folder, servers = scope.project / ".claude", scope.project / ".mcp.json"
        else:
            folder = self.folder()
            servers = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        waiter = waiting_handler(scope.program, self.name, timeout=WAITER_TIMEOUT, asyncRewake=True)
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        groups["SessionStart"] = groups["Stop"] = {"hooks": [hook, waiter]}
        groups["PreToolUse"]["matcher"] = "mcp__tieline__(inbox|wait)"
        groups["Notification"]["matcher"] = "idle_prompt"
        server = Server("mcpServers", {"type": "stdio", "command": scope.program, "args": ["mcp", self.name]})
        additions: list[Addition] = [Hooks(groups), Permission("mcp__tieline")]
        return [
            SettingsFile(servers, "MCP server", [server]),
            SettingsFile(folder / "settings.json", "hooks, and leave to use tieline's tools", additions),
            skill(folder),
        ]

    def steps(self, scope: Scope) -> list[str]:
        return ["Approve this project's tieline MCP server when Claude Code asks."] if scope.project else []

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return variables.get(self.variables.pid) == str(pid)

    def is_headless(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return variables.get("CLAUDE_CODE_SESSION_ATTENDED") == "0" or not {"-p", "--print"}.isdisjoint(
            command
        )

    def status_file(self, pid: int, transcript: str) -> Path | None:
        """No hook follows Esc or a refused dialog. A transcript lies in FOLDER/projects/PROJECT/."""
        folders = Path(transcript).parents
        return folders[2] / "sessions" / f"{pid}.json" if len(folders) > 2 else None

    def status(self, file: Path) -> tuple[str, float]:
        try:
            told = json.loads(file.read_bytes())
            return _ACTIVITIES[told["status"]], told["statusUpdatedAt"] / 1000
        except (OSError, ValueError, LookupError, TypeError):
            return "", 0
