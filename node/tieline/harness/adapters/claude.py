"""Claude Code. It is woken two ways: the bridge posts to its inbox socket, and an `asyncRewake` hook exits 2.

The socket's line format is undocumented and some providers have no socket, so both stay armed.
"""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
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
from tieline.harness.events import HookEvent
from tieline.harness.install.additions import Permission, Server
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.hooks import Hooks, handler, waiting_handler
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first, stopped, unless_plain_json
from tieline.rules import containers
from tieline.rules.tasks import Halt

_TOOLS = "mcp__tieline"
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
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
    one_session_a_process = True
    shell_tool = "Bash"

    def folder(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".claude" if scope.project else self.folder()
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        waiter = waiting_handler(scope.program, self.name, timeout=WAITER_TIMEOUT, asyncRewake=True)
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        groups["SessionStart"] = groups["Stop"] = {"hooks": [hook, waiter]}
        asker = waiting_handler(scope.program, self.name, "--dialog", timeout=WAITER_TIMEOUT)
        groups["PermissionRequest"] = {"hooks": [hook, asker]}
        groups["PreToolUse"]["matcher"] = (
            f"^({'|'.join([self.shell_tool, *self.edit_tools])})$|{_TOOLS}__(inbox|wait)"
        )
        groups["Notification"]["matcher"] = "idle_prompt"
        server = Server("mcpServers", [scope.program, "mcp", self.name], {"type": "stdio"})
        hooks = Hooks(self.name, groups)
        return [
            SettingsFile(self._servers(scope.project), "MCP server", [server]),
            SettingsFile(
                folder / "settings.json",
                "hooks, and permission to use tieline's tools",
                [Permission(_TOOLS, hooks), hooks],
            ),
            skill(folder),
        ]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        for file in self.files(scope):
            if isinstance(file, SettingsFile):
                yield from unless_plain_json(self.title, file.path, "utf-8-sig")
        settings = _settings(self.folder(), folder)
        yield from settings.switched(True, "disableAllHooks", stops="hooks")
        yield from Layers(_MANAGED / "managed-settings.json").switched(
            True, "allowManagedHooksOnly", stops="hooks"
        )
        yield from settings.listing(
            "permissions", "deny", among=(_TOOLS, f"{_TOOLS}__*", "mcp__*"), stops="tools"
        )
        yield from settings.listing("deniedMcpServers", among=({"serverName": "tieline"},), stops="tools")
        for path, allowed in settings.each("allowedMcpServers"):
            if "tieline" not in json.dumps(allowed):
                yield stopped(path, ("allowedMcpServers",), "tools")
        if scope.project:
            yield from settings.listing("disabledMcpjsonServers", among=("tieline",), stops="tools")
        switched_off = ("projects", str(folder), "disabledMcpServers")
        yield from Layers(self._servers(None)).listing(*switched_off, among=("tieline",), stops="tools")
        if not all(_is_allowed(settings, f"{_TOOLS}__{tool}") for tool in ("inbox", "send")):
            yield asks_first(self.title)

    def _servers(self, project: Path | None) -> Path:
        if project:
            return project / ".mcp.json"
        return folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"

    def steps(self, scope: Scope) -> list[str]:
        return ["Approve this project's tieline MCP server when Claude Code asks."] if scope.project else []

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return variables.get(self.variables.pid) == str(pid)

    def runs_this_hook(
        self, session_id: str, variables: Mapping[str, str], parent: Callable[[], int]
    ) -> bool:
        """Cursor and VS Code set neither variable, but inherit both if a session's shell started them."""
        pid, session = variables.get(self.variables.pid), self.session_id(variables)
        return session == session_id or bool(pid and (not session or pid == str(parent())))

    def asks_needlessly(self, event: HookEvent, folder: str, command: Sequence[str]) -> bool:
        """Plan mode asks despite `permissions.allow`. It still should before a file is saved."""
        if event.permission_mode != "plan" or not event.tool_name.startswith(f"{_TOOLS}__"):
            return False
        if containers.of(folder):  # Its settings are out of sight.
            return False
        settings = _settings(_folder_of(event.transcript_path) or self.folder(), Path(folder))
        saves = str(event.tool_input.get("action")).strip().lower() == "save"
        return _is_allowed(settings, event.tool_name) and not saves

    def takes_verdict(self, event: HookEvent) -> bool:
        """These two ask for more than a yes."""
        return event.tool_name not in ("AskUserQuestion", "ExitPlanMode")

    def may_hide_dialog(self, event: HookEvent) -> bool:
        """For a subagent in the background it waits for the hooks first."""
        return bool(event.agent_id)

    def halt(self, event: HookEvent) -> Halt | None:
        if event.hook_event_name != "StopFailure":
            return None
        return Halt.LIMIT if event.error in ("rate_limit", "billing_error") else Halt.ERROR

    def inbox_lines(self, doorbell: str) -> list[dict[str, Any]]:
        return [
            {"type": "auth", "token": {"variable": "CLAUDE_CODE_MESSAGING_TOKEN"}},
            {"type": "user", "message": {"role": "user", "content": doorbell}},
        ]

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return variables.get("CLAUDE_CODE_SESSION_ATTENDED") == "0" or not {"-p", "--print"}.isdisjoint(
            command
        )

    def status_file(self, pid: int, transcript: str) -> Path | None:
        """No hook follows Esc or a refused dialog."""
        folder = _folder_of(transcript)
        return folder and folder / "sessions" / f"{pid}.json"

    def status(self, file: Path) -> tuple[str, float]:
        try:
            told = json.loads(file.read_bytes())
            return _ACTIVITIES[told["status"]], told["statusUpdatedAt"] / 1000
        except (OSError, ValueError, LookupError, TypeError):
            return "", 0


def _folder_of(transcript: str) -> Path | None:
    """A transcript lies in FOLDER/projects/PROJECT/, and the node may not know the session's FOLDER."""
    folders = Path(transcript).parents
    return folders[2] if len(folders) > 2 and transcript.isprintable() else None


def _settings(user: Path, project: Path) -> Layers:
    shared = project / ".claude" / "settings.json"
    local = shared.with_name("settings.local.json")
    return Layers(_MANAGED / "managed-settings.json", local, shared, user / "settings.json")


def _is_allowed(settings: Layers, tool: str) -> bool:
    def is_in(kind: str) -> bool:
        lists = (rules for _, rules in settings.each("permissions", kind) if isinstance(rules, list))
        return any(rule == _TOOLS or fnmatchcase(tool, str(rule)) for rules in lists for rule in rules)

    return is_in("allow") and not (is_in("ask") or is_in("deny"))
