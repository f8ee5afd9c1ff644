"""Gemini CLI. Nothing outside it can start a turn, so an idle seat sees its mail with the next prompt."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp, Json, Launch, at
from tieline.harness.adapters.base import HOOK_TIMEOUT, Adapter, Moment, Scope, folder_from, shared_skill
from tieline.harness.install.files import Hooks, OwnFile, Server, SettingsFile, handler

_READING_POLICY = """[[rule]]
toolName = ["write_file", "replace", "run_shell_command"]
decision = "deny"
priority = 999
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
    rewrite_key, delegating_tool = "tool_input", "invoke_agent"
    # Its PreCompress event comes before every model request, whether or not anything is then compacted.
    reports_compaction = False

    def folder(self) -> Path:
        return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".gemini" if scope.project else self.folder()
        hook = handler(scope.program, self.name, name="tieline", timeout=HOOK_TIMEOUT * 1000)
        server = Server("mcpServers", {"command": scope.program, "args": ["mcp", self.name], "trust": True})
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        groups["BeforeTool"]["matcher"] = f"{self.delegating_tool}|mcp_tieline_(inbox|wait)"
        hooks = Hooks(groups)
        return [
            SettingsFile(
                folder / "settings.json", "MCP server, leave to use its tools, hooks", [server, hooks]
            ),
            shared_skill(scope),
        ]

    def steps(self, scope: Scope) -> list[str]:
        return [
            "Gemini CLI joins only in trusted folders. It cannot be woken, and sees mail at its next turn."
        ]

    def session_id(self, variables: Mapping[str, str]) -> str:
        return ""

    def is_headless(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return any(word.partition("=")[0] in ("-p", "--prompt") for word in command)
