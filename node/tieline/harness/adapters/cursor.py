"""Cursor, the editor and its `agent` command. Built from its documentation: no test runs it.

Nothing outside it can start a turn. One MCP server serves all its conversations, and a call does not say
whose it is, so the hook before each call does.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import HOOK_TIMEOUT, Adapter, Moment, Scope, options, shared_skill
from tieline.harness.events import HookEvent
from tieline.harness.install.additions import Default, Server, Table, found
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.hooks import FlatHooks, handler
from tieline.harness.install.obstacles import Layers, Obstacle, unless_plain_json
from tieline.rules.tasks import Halt

_CALL = "beforeMCPExecution"
# Its `stop` with one of these as its status.
_STOPS = {"aborted": Moment.IDLE, "error": Moment.IDLE}
_ALL_TOOLS = ("Mcp(tieline:*)", "Mcp(tieline:inbox)", "Mcp(*:*)")


class _Version(Default):
    """Cursor ignores a file without it. So it stays with the hooks that a user has added."""

    def remove(self, settings: Table, original: Table | None) -> None:
        hooks = sum(len(each) for each in found(settings, "hooks", dict).values() if isinstance(each, list))
        had_none = not (original or {}).get("hooks")
        if hooks == len(self.beside.runs(settings)) or not had_none:
            super().remove(settings, original)


class Cursor(Adapter):
    name, title = "cursor", "Cursor"
    acp = Acp()
    moments = MappingProxyType(
        {
            "sessionStart": Moment.START,
            "beforeSubmitPrompt": Moment.PROMPT,
            "preToolUse": Moment.BEFORE_TOOL,
            _CALL: Moment.BEFORE_TOOL,
            "postToolUse": Moment.AFTER_TOOL,
            "postToolUseFailure": Moment.AFTER_TOOL,
            "stop": Moment.TURN_END,
            "sessionEnd": Moment.END,
            **_STOPS,
        }
    )
    wait_limit = 50
    edit_tools = MappingProxyType({"Write": "file_path"})
    one_session_a_process = reports_compaction = hears_at_a_prompt = marks_subagents = False
    is_an_editor = True
    announcing_event = _CALL

    def folder(self) -> Path:
        return Path.home() / ".cursor"

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".cursor" if scope.project else self.folder()
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        handlers = {event: hook for event in self.moments if event not in _STOPS}
        handlers["preToolUse"] = hook | {"matcher": "Write"}
        handlers["stop"] = hook | {"loop_limit": None}  # Else a conversation gets five doorbells in all.
        hooks = FlatHooks(self.name, handlers)
        # The folder decides the server's profile, and Cursor may start it anywhere.
        defaults = {"type": "stdio", "env": {self.variables.folder: "${workspaceFolder}"}}
        server = Server("mcpServers", [scope.program, "mcp", self.name], defaults)
        return [
            SettingsFile(folder / "mcp.json", "MCP server", [server]),
            SettingsFile(folder / "hooks.json", "hooks", [_Version(("version",), 1, hooks), hooks]),
            shared_skill(scope),
        ]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        for file in self.files(scope):
            if isinstance(file, SettingsFile):
                yield from unless_plain_json(self.title, file.path, "utf-8-sig")
        settings = Layers(folder / ".cursor" / "cli.json", self.folder() / "cli-config.json")
        yield from settings.listing("permissions", "deny", among=_ALL_TOOLS, stops="tools")

    def steps(self, scope: Scope) -> list[str]:
        """A list in `permissions.json` would replace the one in Cursor's own settings, so none is written."""
        return [
            "Cursor asks before it uses tieline's tools, until you allow them.",
            "Cursor cannot be woken when idle: it sees its mail at the end of its next turn.",
        ]

    def is_present(self) -> bool:
        return super().is_present() or shutil.which("cursor-agent") is not None

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """A hook of the user's runs in `~/.cursor`, and only some events have a `cwd`."""
        name, roots, arguments = (
            given.get("hook_event_name"),
            given.get("workspace_roots"),
            given.get("tool_input"),
        )
        if name == "stop" and str(given.get("status")) in _STOPS:
            name = given["status"]
        if name == _CALL and "tieline" not in str(given.get("mcp_server_name", "tieline")):
            name = ""
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments)
        return given | {
            "session_id": given.get("conversation_id") or given.get("session_id"),
            "hook_event_name": name,
            "cwd": roots[0] if isinstance(roots, list) and roots else given.get("cwd"),
            "source": "startup",
            "tool_input": arguments,
            "error": given.get("error_message"),
        }

    def printed(self, output: dict[str, Any]) -> dict[str, Any]:
        if output.get("decision") == "block":
            return {"followup_message": output["reason"]}
        context = output.get("hookSpecificOutput", {}).get("additionalContext")
        return {"additional_context": context} if context else output

    def refusal(self, event: HookEvent, reason: str) -> dict[str, Any]:
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        """Its documentation does not name the argument."""
        return super().edited(tool, {"file_path": arguments.get("path"), **arguments})

    def halt(self, event: HookEvent) -> Halt | None:
        return Halt.ERROR if event.hook_event_name == "error" else None

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """The editor, its server on another machine, or the command, which brings a Node.js of its own."""
        places = ("/.cursor-server/bin/", "/cursor-agent/")
        is_named = Path("".join(command[:1])).name.casefold().startswith(self.name)
        return is_named or any(place in word for word in command[:3] for place in places)

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return bool(options(command) & {"-p", "--print"})
