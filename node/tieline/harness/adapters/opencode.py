"""OpenCode. A plugin turns its events into hook input, and wakes it with `promptAsync`."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch
from tieline.harness.adapters.base import (
    SESSION_ARGUMENT,
    SUBAGENT_ARGUMENT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    halt_of_status,
    patched_files,
    script,
    shared_skill,
    subcommand,
)
from tieline.harness.events import HookEvent
from tieline.harness.install import files
from tieline.harness.install.additions import Server, lookup
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first, stopped
from tieline.rules.tasks import Halt

_READING_TOOLS = ("read", "grep", "glob", "list", "todowrite", "skill")

_VALUED_OPTIONS = (
    *("-m", "--model", "-s", "--session", "--agent", "--prompt", "--log-level", "--port", "--hostname"),
    *("--mdns-domain", "--cors", "--replay-limit"),
)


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
        for path in reversed(_settings(place)):
            found = files.settings(path).get("permission") or {}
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
            "edit": Moment.BEFORE_TOOL,
            "tool": Moment.AFTER_TOOL,
            "dialog": Moment.DIALOG,
            "question": Moment.DIALOG,
            "dialog_closed": Moment.DIALOG_CLOSED,
            "idle": Moment.IDLE,
            "failed": Moment.IDLE,
            "end": Moment.END,
        }
    )
    wait_limit = 50
    edit_tools = MappingProxyType({"edit": "filePath", "write": "filePath"})
    one_session_a_process = False
    starts_with_a_turn = True
    source_after_clear = "startup"  # Its `/clear` only leaves for a new session.

    def folder(self) -> Path:
        return folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        paths = _settings(scope.project or self.folder())
        # It reads both. A user may add the second after an install, which stays in the first.
        ours = [path for path in paths if lookup(files.settings(path), "mcp", "tieline", "command")]
        settings = next((path for path in (*ours, *paths) if path.exists()), paths[-1])
        plugins = (scope.project / ".opencode" if scope.project else self.folder()) / "plugins"
        server = Server("mcp", [scope.program, "mcp", self.name], {"type": "local"}, splits_command=False)
        return [
            SettingsFile(settings, "MCP server", [server]),
            OwnFile(plugins / "tieline.js", "plugin", script("opencode.js", scope), is_needed=True),
            shared_skill(scope),
        ]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        settings = Layers(*_settings(folder), *_settings(self.folder()))
        yield from settings.switched(False, "mcp", "tieline", "enabled", stops="tools")
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield Obstacle("OPENCODE_PURE keeps OpenCode from loading tieline's plugin.", "Unset it.")
        for key in ("permission", "tools"):
            for path, rules in settings.each(key):
                if (verdict := _verdict(rules, "tieline_inbox")) is not None:
                    if verdict in ("deny", False):
                        yield stopped(path, (key,), "tools")
                    elif verdict == "ask":
                        yield asks_first(self.title)
                    return

    def windows(self, command: Sequence[str], folder: str) -> int:
        """A server has any number of clients."""
        return sys.maxsize if subcommand(command, _VALUED_OPTIONS) in ("serve", "web", "acp", "run") else 1

    def takes_verdict(self, event: HookEvent) -> bool:
        return event.hook_event_name == "dialog"

    def is_subagents_shell(self, variables: Mapping[str, str]) -> bool:
        return "OPENCODE_SUBAGENT" in variables

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return subcommand(command, _VALUED_OPTIONS) == "run"

    def halt(self, event: HookEvent) -> Halt | None:
        return halt_of_status(event.error) if event.hook_event_name == "failed" else None

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        if tool == "apply_patch":
            return patched_files(arguments.get("patchText"))
        return super().edited(tool, arguments)

    def caller(self, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[str | None, bool]:
        """The plugin writes both arguments over anything that the model put there."""
        return arguments.get(SESSION_ARGUMENT), bool(arguments.get(SUBAGENT_ARGUMENT))


def _settings(folder: Path) -> list[Path]:
    return [folder / "opencode.jsonc", folder / "opencode.json"]


def _verdict(rules: Any, tool: str) -> Any:
    """Of the patterns that match, the last counts. A bare word stands for all tools."""
    patterns = rules if isinstance(rules, dict) else {"*": rules}
    return next((patterns[pattern] for pattern in reversed(patterns) if fnmatchcase(tool, pattern)), None)
