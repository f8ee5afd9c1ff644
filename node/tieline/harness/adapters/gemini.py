"""Gemini CLI. Nothing outside it can start a turn, so an idle seat sees its mail with the next prompt."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch, at
from tieline.harness.adapters.base import (
    HOOK_TIMEOUT,
    Adapter,
    Moment,
    Scope,
    folder_from,
    lacks_a_terminal,
    options,
    shared_skill,
)
from tieline.harness.events import HookEvent
from tieline.harness.install import files
from tieline.harness.install.additions import Server
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.hooks import Hooks, handler
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first

_READING_POLICY = """[[rule]]
toolName = ["write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
"""

_SYSTEM = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")
# Before it asks, Gemini CLI checks a rule again under another server name, so a rule must name each tool.
TOOLS = ("agents", "call", "entry", "focus", "history", "inbox", "rooms", "send", "status", "wait")
_PLAN_POLICY = f"""\
# Plan mode hides every MCP tool that writes, so an agent could neither read its mail nor answer it.
# This shows tieline's. They ask first unless the server has "trust", and any rule of yours comes before this.
[[rule]]
toolName = {[f"mcp_tieline_{tool}" for tool in TOOLS]}
decision = "ask_user"
priority = 0
modes = ["plan"]
"""


class GeminiAcp(Acp):
    command, package = ("gemini", "--acp"), "@google/gemini-cli"
    login = "Run `gemini` on that machine and log in, or put GEMINI_API_KEY in the env file."
    settings = frozenset({".gemini"})
    working_modes = reading_modes = ("default",)  # `plan` would hide tieline's tools.

    def launch(self, variables: Mapping[str, str], folder: str, scratch: str, *, read_only: bool) -> Launch:
        trusted = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}  # In a new folder it would start no MCP server.
        if not read_only:
            return Launch(variables=trusted)
        (policy := Path(scratch, "reading.toml")).write_text(_READING_POLICY)
        return Launch(("--admin-policy", str(policy)), trusted)

    def is_tieline_tool(self, call: Json) -> bool:
        return at(call, "_meta", "gemini-cli", "mcp", "server_name") == "tieline"

    def resume_command(self, session: str) -> list[str]:
        return ["gemini", "--resume", session]


class Gemini(Adapter):
    name, title = "gemini", "Gemini CLI"
    acp = GeminiAcp()
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "BeforeAgent": Moment.PROMPT,
            "BeforeTool": Moment.BEFORE_TOOL,
            "AfterTool": Moment.AFTER_TOOL,
            "Notification": Moment.DIALOG,
            "AfterAgent": Moment.TURN_END,
            "SessionEnd": Moment.END,
        }
    )
    wait_limit = 570
    edit_tools = MappingProxyType({"write_file": "file_path", "replace": "file_path"})
    one_session_a_process = True
    own_arguments = ("wait_for_previous",)
    rewrite_key, delegating_tool = "tool_input", "invoke_agent"
    # Its PreCompress event comes before every model request, whether or not anything is then compacted.
    reports_compaction = False

    def folder(self) -> Path:
        return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".gemini" if scope.project else self.folder()
        hook = handler(scope.program, self.name, name="tieline", timeout=HOOK_TIMEOUT * 1000)
        server = Server("mcpServers", [scope.program, "mcp", self.name], {"trust": True})
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        groups["BeforeTool"]["matcher"] = (
            f"^({'|'.join(self.edit_tools)})$|{self.delegating_tool}|mcp_tieline_(inbox|wait)"
        )
        purpose = "MCP server, permission to use its tools, hooks"
        settings = SettingsFile(folder / "settings.json", purpose, [server, Hooks(self.name, groups)])
        if scope.project:
            return [settings, shared_skill(scope)]  # It reads no policy from a project.
        policy = OwnFile(folder / "policies" / "tieline.toml", "tools in plan mode", _PLAN_POLICY)
        return [settings, policy, shared_skill(scope)]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        settings = Layers(*(each / "settings.json" for each in (_SYSTEM, folder / ".gemini", self.folder())))
        yield from settings.switched(False, "hooksConfig", "enabled", stops="hooks")
        yield from settings.listing("hooksConfig", "disabled", among=("tieline",), stops="hooks")
        yield from settings.listing("mcp", "excluded", among=("tieline",), stops="tools")
        yield from settings.omitting("mcp", "allowed", item="tieline", stops="tools")
        server = ("mcpServers", "tieline")
        yield from settings.listing(*server, "excludeTools", among=("inbox",), stops="`inbox` tool")
        yield from settings.omitting(*server, "includeTools", item="inbox", stops="`inbox` tool")
        enablement = Layers(self.folder() / "mcp-server-enablement.json")
        yield from enablement.switched(False, "tieline", "enabled", stops="tools")
        trust = files.settings(self.folder() / "trustedFolders.json")
        nearest = next((trust[str(each)] for each in (folder, *folder.parents) if str(each) in trust), None)
        if nearest == "DO_NOT_TRUST" and settings.value("security", "folderTrust", "enabled") is not False:
            cause = f"Gemini CLI does not trust {folder}, so a session here stays off the bus."
            yield Obstacle(cause, "Use /permissions in it if you want it on.", "warning")
        if settings.value(*server, "trust") is not True:
            yield asks_first(self.title)

    def steps(self, scope: Scope) -> list[str]:
        steps = [
            "Gemini CLI joins only in trusted folders. It cannot be woken, and sees mail at its next turn."
        ]
        if scope.project:
            steps.append("In plan mode it has the tools only after an install without --project.")
        return steps

    def takes_verdict(self, event: HookEvent) -> bool:
        return False

    def session_id(self, variables: Mapping[str, str]) -> str:
        return ""

    def refusal(self, event: HookEvent, reason: str) -> dict[str, Any]:
        return {"decision": "deny", "reason": reason}

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """With no terminal to read from or draw on it runs one prompt, unless an editor drives it."""
        given = options(command)
        is_driven = bool(given & {"--acp", "--experimental-acp"})
        return bool(given & {"-p", "--prompt"}) or (not is_driven and lacks_a_terminal(pid))
