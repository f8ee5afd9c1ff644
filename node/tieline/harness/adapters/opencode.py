"""OpenCode. A plugin turns its events into hook input, and wakes it with `promptAsync`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch, at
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
from tieline.harness.install import jsonc
from tieline.harness.install.files import OwnFile, Server, SettingsFile, packaged

_READING_TOOLS = ("read", "grep", "glob", "list", "todowrite", "skill")


class OpenCodeAcp(Acp):
    command, package = ("opencode", "acp"), "opencode-ai"
    login = "Run `opencode auth login` on that machine."
    settings = frozenset({".opencode", "opencode.json", "opencode.jsonc"})
    working_modes = reading_modes = ("build",)

    def launch(self, variables: Mapping[str, str], folder: str, scratch: str, *, read_only: bool) -> Launch:
        """It allows whatever has no rule, and the last rule that matches wins.

        So everything is made to ask, and the owner's own rules are repeated after that. A name ends in stars,
        which match the same tool, because a name that is there already would keep its earlier place.
        """
        rules: Json = {"****": "ask", "tieline_***": "allow"}
        rules |= {f"{tool}***": "allow" for tool in _READING_TOOLS}
        rules["read***"] = {"*": "allow", "*.env": "ask", "*.env.*": "ask"}
        for tool, rule in _owners_rules(variables, folder).items():
            if not read_only or tool in _READING_TOOLS or rule == "deny":
                rules[f"{tool}**"] = rule
        return Launch(variables={"OPENCODE_PERMISSION": json.dumps(rules)})

    def resume_command(self, session: str) -> list[str]:
        return ["opencode", "--session", session]


def _owners_rules(variables: Mapping[str, str], folder: str) -> Json:
    settings = Path(variables.get("XDG_CONFIG_HOME") or Path(variables.get("HOME", "/"), ".config"))
    rules: Json = {}
    for place in (settings / "opencode", Path(folder), Path(folder, ".opencode")):
        for name in ("opencode.json", "opencode.jsonc"):
            with suppress(OSError, ValueError):  # OpenCode itself reports a file that it cannot read.
                found = at(jsonc.loads((place / name).read_text("utf-8")), "permission") or {}
                for tool, rule in (found if isinstance(found, dict) else {"*": found}).items():
                    both = isinstance(rule, dict) and isinstance(rules.get(tool), dict)
                    rules[tool] = rules[tool] | rule if both else rule
    return rules


class OpenCode(Adapter):
    name, title = "opencode", "OpenCode"
    acp = OpenCodeAcp()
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
