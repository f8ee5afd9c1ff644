"""OpenCode. A plugin turns its events into hook input, and wakes it with `promptAsync`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.base import (
    SESSION_ARGUMENT,
    SUBAGENT_ARGUMENT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    patched_files,
    shared_skill,
)
from tieline.harness.install.files import OwnFile, Server, SettingsFile, packaged


class OpenCode(Adapter):
    name, title = "opencode", "OpenCode"
    moments = MappingProxyType(
        {
            "start": Moment.START,
            "prompt": Moment.PROMPT,
            "tool": Moment.AFTER_TOOL,
            "dialog": Moment.DIALOG,
            "dialog_closed": Moment.DIALOG_CLOSED,
            "idle": Moment.IDLE,
            "end": Moment.END,
        }
    )
    wait_limit = 50
    edit_tools = MappingProxyType({"edit": "filePath", "write": "filePath"})
    one_session_a_process = False
    starts_with_a_turn = True

    def folder(self) -> Path:
        return folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        settings = (scope.project or self.folder()) / "opencode.jsonc"
        if not settings.exists():
            settings = settings.with_suffix(".json")
        plugins = (scope.project / ".opencode" if scope.project else self.folder()) / "plugins"
        plugin = packaged("opencode.js").replace(
            'PROGRAM = "tieline"', f"PROGRAM = {json.dumps(scope.program)}"
        )
        server = Server("mcp", {"type": "local", "command": [scope.program, "mcp", self.name]})
        return [
            SettingsFile(settings, "MCP server", [server]),
            OwnFile(plugins / "tieline.js", "plugin", plugin),
            shared_skill(scope),
        ]

    def steps(self, scope: Scope) -> list[str]:
        return []

    def is_headless(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return "run" in command

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        if tool == "apply_patch":
            return patched_files(arguments.get("patchText"))
        return super().edited(tool, arguments)

    def caller(self, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[str | None, bool]:
        """The plugin writes both arguments over anything that the model put there."""
        return arguments.get(SESSION_ARGUMENT), bool(arguments.get(SUBAGENT_ARGUMENT))
