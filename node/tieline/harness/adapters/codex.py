"""Codex. A background hook waits, and wakes it with `codex queue`.

Interactive sessions share one daemon, so only the ids in hook input and on MCP calls tell them apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import psutil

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
    subcommand,
)
from tieline.harness.install import files
from tieline.harness.install.additions import Server
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.hooks import Hooks, handler, waiting_handler
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first, unless_plain_json
from tieline.harness.install.trust import Trust

# Codex hands an MCP server only the variables that it is told to.
_FORWARDED = ["TIELINE_HOME", "TIELINE_PROJECT", "TIELINE_SEAT", "TIELINE_ROOMS"]
# Codex warns about a longer time-out on the hooks that run while it stops.
_LAST_HOOK_TIMEOUT = 3
_WHILE_HELD = "Waiting for `tieline approve`. Type anything to answer here"
_APPROVAL = "default_tools_approval_mode"
_VALUED_OPTIONS = (
    *("-a", "--ask-for-approval", "-c", "--config", "-C", "--cd", "-i", "--image", "-m", "--model"),
    *("-p", "--profile", "-s", "--sandbox", "--add-dir", "--enable", "--disable", "--env"),
    *("--local-provider", "--remote", "--remote-auth-token-env"),
)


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

    def is_warning(self, chunk: Json) -> bool:
        return "messageId" not in chunk and str(at(chunk, "content", "text")).startswith("Warning:")

    def resume_command(self, session: str) -> list[str]:
        return ["codex", "resume", session]


class Codex(Adapter):
    name, title = "codex", "Codex"
    acp = CodexAcp()
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "UserPromptSubmit": Moment.PROMPT,
            "PreToolUse": Moment.BEFORE_TOOL,
            "PostToolUse": Moment.AFTER_TOOL,
            "PermissionRequest": Moment.DIALOG,
            "Stop": Moment.TURN_END,
            "Interrupt": Moment.IDLE,
            "SessionEnd": Moment.END,
        }
    )
    wait_limit = 280
    edit_tools = MappingProxyType({"apply_patch": "command"})
    one_session_a_process = False
    starts_with_a_turn = True
    waits_for_servers = False
    deafening_event = "Interrupt"
    hides_dialog = True

    def folder(self) -> Path:
        return folder_from("CODEX_HOME", Path.home() / ".codex")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        trust = self._trust(scope)
        words = [scope.program, "mcp", self.name]
        server = Server("mcp_servers", words, {_APPROVAL: "approve"}, {"env_vars": _FORWARDED})
        config, users = trust.path.with_name("config.toml"), self.folder() / "config.toml"
        purpose = "MCP server, and permission to use its tools"
        configs = [SettingsFile(config, purpose, [server, trust] if config == users else [server])]
        if config != users:
            configs.append(SettingsFile(users, "which hooks are trusted", [trust], is_incidental=True))
        return [*configs, SettingsFile(trust.path, "hooks", [trust.hooks]), shared_skill(scope)]

    def _trust(self, scope: Scope) -> Trust:
        folder = scope.project / ".codex" if scope.project else self.folder()
        hook = handler(scope.program, self.name, timeout=HOOK_TIMEOUT)
        waiter = waiting_handler(scope.program, self.name, timeout=WAITER_TIMEOUT) | {"async": True}
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        groups["SessionStart"] = groups["Stop"] = {"hooks": [hook, waiter]}
        asker = waiting_handler(scope.program, self.name, "--dialog", timeout=WAITER_TIMEOUT)
        # It shows a message only if all the hooks that run together have the same.
        groups["PermissionRequest"] = {
            "hooks": [one | {"statusMessage": _WHILE_HELD} for one in (hook, asker)]
        }
        groups["PreToolUse"]["matcher"] = "^apply_patch$"
        groups["Interrupt"] = groups["SessionEnd"] = {"hooks": [hook | {"timeout": _LAST_HOOK_TIMEOUT}]}
        return Trust(folder / "hooks.json", Hooks(self.name, groups, optional=("PreToolUse",)))

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        users = self.folder() / "config.toml"
        settings, server = Layers(folder / ".codex" / "config.toml", users), ("mcp_servers", "tieline")
        yield from unless_plain_json(self.title, self._trust(scope).path)
        if events := self._trust(scope).untrusted(files.settings(users)):
            some = "" if len(events) == len(self.moments) else f" for {', '.join(events)}"
            cause = f"Codex skips tieline's hooks{some} until you trust them, so it cannot be woken yet."
            yield Obstacle(cause, "Trust tieline's hooks when it next starts, or in /hooks.")
        own = Layers(users)
        levels = (own.value("projects", str(each), "trust_level") for each in (folder, *folder.parents))
        if scope.project and next(filter(None, levels), None) != "trusted":
            cause = f"Codex reads the settings in {folder} only if you trust that folder."
            yield Obstacle(cause, "Start it there, and it asks.", "warning")
        for feature in ("hooks", "codex_hooks"):
            yield from settings.switched(False, "features", feature, stops="hooks")
        managed = Layers(Path("/etc/codex/requirements.toml"))
        yield from managed.switched(True, "allow_managed_hooks_only", stops="hooks")
        yield from settings.switched(False, *server, "enabled", stops="tools")
        yield from settings.listing(*server, "disabled_tools", among=("inbox",), stops="`inbox` tool")
        yield from settings.omitting(*server, "enabled_tools", item="inbox", stops="`inbox` tool")
        if settings.value(*server, _APPROVAL) != "approve":
            yield asks_first(self.title)

    def windows(self, command: Sequence[str], folder: str) -> int:
        if subcommand(command, _VALUED_OPTIONS) != "app-server":
            return 0
        return sum(_is_a_window(process, folder) for process in psutil.process_iter())

    def window_pids(self, pid: int, command: Sequence[str], folder: str) -> list[int]:
        if subcommand(command, _VALUED_OPTIONS) != "app-server":
            return [pid]
        return [process.pid for process in psutil.process_iter() if _is_a_window(process, folder)]

    def is_subagents_shell(self, variables: Mapping[str, str]) -> bool:
        session = self.session_id(variables)
        return variables.get("CODEX_THREAD_ID", session) != session

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return subcommand(command, _VALUED_OPTIONS) in ("exec", "e", "review")

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        return [path for patch in super().edited(tool, arguments) for path in patched_files(patch)]

    def caller(self, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[str | None, bool]:
        session = meta.get("sessionId")
        return session, meta.get("threadId", session) != session

    def wake_command(self, executable: str, session_id: str, doorbell: str) -> list[str]:
        return [executable, "queue", f"--thread={session_id}", f"--message={doorbell}"]


def _is_a_window(process: psutil.Process, folder: str) -> bool:
    try:
        if process.name() != "codex":
            return False
        is_helper = subcommand(process.cmdline(), _VALUED_OPTIONS) in (
            "app-server",
            "exec",
            "e",
            "review",
            "queue",
        )
        return not is_helper and Path(process.cwd()).is_relative_to(folder)
    except psutil.Error:
        return False
