"""GitHub Copilot CLI. Hooks follow its turns. An extension wakes it, and reports Esc and errors."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import (
    HOOK_TIMEOUT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    halt_of_status,
    lacks_a_terminal,
    options,
    patched_files,
    script,
    shared_skill,
)
from tieline.harness.events import HookEvent
from tieline.harness.install.additions import Default, Server
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.hooks import Hooks, handler
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first, stopped
from tieline.rules.tasks import Halt

_EXTENSIONS = ("enabledFeatureFlags", "EXTENSIONS")
_PERMISSION = "PermissionRequest"
_OF_THE_EXTENSION = {"opened": Moment.START, "aborted": Moment.IDLE, "failed": Moment.IDLE}


class Copilot(Adapter):
    name, title = "copilot", "Copilot CLI"
    acp = Acp()
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PreToolUse": Moment.BEFORE_TOOL,
            "PostToolUse": Moment.AFTER_TOOL,
            "PostToolUseFailure": Moment.AFTER_TOOL,
            _PERMISSION: Moment.PERMISSION,
            "Notification": Moment.DIALOG,
            "Stop": Moment.TURN_END,
            **_OF_THE_EXTENSION,
        }
    )
    wait_limit = 50
    edit_tools = MappingProxyType({"Write": "path", "Edit": "path"})
    one_session_a_process = has_background_sessions = True
    reports_compaction = False
    rewrite_key, shell_tool, source_after_clear = "modifiedArgs", "Bash", "new"

    def folder(self) -> Path:
        return folder_from("COPILOT_HOME", Path.home() / ".copilot")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        """Hooks in a `hooks` folder would also be run by VS Code, and by the agent on GitHub's machines."""
        folder = scope.project / ".github" if scope.project else self.folder()
        server = Server("mcpServers", [scope.program, "mcp", self.name], {"type": "stdio", "tools": ["*"]})
        hooks, extension = self._hooks(scope), script("copilot.mjs", scope)
        return [
            SettingsFile(
                folder / ("mcp.json" if scope.project else "mcp-config.json"), "MCP server", [server]
            ),
            SettingsFile(
                self._settings(scope.project),
                "hooks, and permission to use tieline's tools",
                [hooks] if scope.project else [Default(_EXTENSIONS, True, hooks), hooks],
            ),
            OwnFile(
                folder / "extensions" / "tieline" / "extension.mjs", "extension", extension, is_needed=True
            ),
            shared_skill(scope),
        ]

    def _settings(self, project: Path | None) -> Path:
        return (project / ".github" / "copilot" if project else self.folder()) / "settings.json"

    def _hooks(self, scope: Scope) -> Hooks:
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        groups: dict[str, dict[str, Any]] = {
            event: {"hooks": [hook]} for event in self.moments if event not in _OF_THE_EXTENSION
        }
        # It refuses a tool whose hook fails, as this one does for a colleague who has no tieline.
        groups["PreToolUse"] = {
            "matcher": "Bash|Write|Edit|tieline-inbox|tieline-wait",
            "hooks": [hook | {"command": f"{hook['command']} || true"}],
        }
        groups[_PERMISSION]["matcher"] = "tieline/.*"
        groups["Notification"]["matcher"] = "permission_prompt|elicitation_dialog"
        return Hooks(self.name, groups, revocable=(_PERMISSION,))

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        shared, users = self._settings(folder), self._settings(None)
        state = self.folder() / "config.json"
        settings = Layers(shared.with_name("settings.local.json"), shared, users, state)
        yield from settings.switched(True, "disableAllHooks", stops="hooks")
        yield from settings.listing("disabledMcpServers", among=("tieline",), stops="tools")
        for path, tools in Layers(self.files(scope)[0].path).each("mcpServers", "tieline", "tools"):
            if isinstance(tools, list) and "*" not in tools and "inbox" not in tools:
                yield stopped(path, ("mcpServers", "tieline", "tools"), "`inbox` tool")
        own = Layers(users, state)
        flag, mode = own.value(*_EXTENSIONS), own.value("extensions", "mode")
        is_off = "tieline" in str(own.value("extensions", "disabledExtensions")) or mode == "disabled"
        if is_off or not (own.value("experimental") if flag is None else flag):
            cause = "Copilot CLI does not load tieline's extension, so it cannot be woken."
            fix = "Use /extensions in it." if is_off else f"Set `{'.'.join(_EXTENSIONS)}` to true in {users}."
            yield Obstacle(cause, fix, "warning")
        trusted = own.value("trustedFolders")
        places = [str(each) for each in (folder, *folder.parents)]
        if scope.project and not (isinstance(trusted, list) and any(place in trusted for place in places)):
            cause = f"Copilot CLI reads the settings in {folder} only if you trust that folder."
            yield Obstacle(cause, "Start it there, and it asks.", "warning")
        if "tieline" not in str(list(settings.each("hooks", _PERMISSION))):
            yield asks_first(self.title)

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """Two of its events spell their keys another way, and a subagent has a session id of its own."""
        is_permission = given.get("hookName") == "permissionRequest"
        arguments = given.get("tool_input")
        return given | {
            "session_id": given.get("parent_agent_id") or given.get("session_id") or given.get("sessionId"),
            "hook_event_name": _PERMISSION if is_permission else given.get("hook_event_name"),
            "tool_name": given.get("toolName") or given.get("tool_name"),
            "tool_input": {"input": arguments} if isinstance(arguments, str) else arguments,
            "details": {"type": given.get("title"), "message": given.get("message")},
        }

    def printed(self, output: dict[str, Any]) -> dict[str, Any]:
        fields = dict(output.get("hookSpecificOutput", output))
        event = fields.pop("hookEventName", "")
        return dict(fields["decision"]) if event == _PERMISSION else fields

    def runs_this_hook(
        self, session_id: str, variables: Mapping[str, str], parent: Callable[[], int]
    ) -> bool:
        return self.variables.folder in variables

    def asks_needlessly(self, event: HookEvent, folder: str, command: Sequence[str]) -> bool:
        """It has no setting that allows a tool. A hook's yes would also overrule `--deny-tool`."""
        is_denied = "--deny-tool" in options(command) and any(
            "tieline" in word and not os.path.isabs(word) for word in command
        )
        return event.tool_name.startswith("tieline/") and not is_denied

    def takes_verdict(self, event: HookEvent) -> bool:
        """The hook that could answer runs for every tool, whether or not a dialog would follow."""
        return False

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        patch = arguments.get("input") or arguments.get("patch")
        return patched_files(patch) if tool == "Edit" and patch else super().edited(tool, arguments)

    def halt(self, event: HookEvent) -> Halt | None:
        return halt_of_status(event.error) if event.hook_event_name == "failed" else None

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        given = options(command)
        is_driven = bool(given & {"--acp", "--server", "--headless"})
        return bool(given & {"-p", "--prompt"}) or (not is_driven and lacks_a_terminal(pid))
