"""Qwen Code. Its hooks are Claude Code's in most ways, and the bridge wakes it through its inbox socket."""

import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile
from pathlib import Path
from types import MappingProxyType
from typing import Any

from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import (
    HOOK_TIMEOUT,
    WAITER_TIMEOUT,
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
from tieline.harness.install.hooks import Hooks, handler, waiting_handler
from tieline.harness.install.obstacles import Layers, Obstacle, asks_first, stopped
from tieline.rules.tasks import Halt

_TOOLS = "mcp__tieline"
_SYSTEM = Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")
_WHILE_HELD = "Waiting for `tieline approve`. Type anything to answer here"
_ONLY_PEEKS = (
    "You are a subagent: this mail is your parent's, and stays unread for it. "
    "Call `inbox` with advance=false, and `wait` only with answer_to."
)
# The options after which a word is a prompt. Any other may take a value.
_SWITCHES = ("-y", "--yolo", "-d", "--debug", "-c", "--continue", "-s", "--sandbox", "--")
_LISTS = (
    *("-e", "--extensions", "--allowed-tools", "--core-tools", "--exclude-tools", "--fallback-model"),
    *("--allowed-mcp-server-names", "--include-directories", "--add-dir", "--disabled-slash-commands"),
)


class Qwen(Adapter):
    name, title = "qwen", "Qwen Code"
    acp = Acp()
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
    wait_limit = 570
    edit_tools = MappingProxyType(
        {"write_file": "file_path", "edit": "file_path", "notebook_edit": "notebook_path"}
    )
    one_session_a_process = True
    hides_dialog = True

    def folder(self) -> Path:
        return folder_from("QWEN_HOME", Path.home() / ".qwen")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".qwen" if scope.project else self.folder()
        hook = handler(scope.program, self.name, name="tieline", timeout=HOOK_TIMEOUT)
        groups: dict[str, dict[str, Any]] = {event: {"hooks": [hook]} for event in self.moments}
        # A time-out of 1,000 or more is in milliseconds.
        asker = waiting_handler(
            scope.program, self.name, "--dialog", timeout=WAITER_TIMEOUT * 1000, statusMessage=_WHILE_HELD
        )
        groups["PermissionRequest"] = {"hooks": [hook, asker]}
        groups["PreToolUse"]["matcher"] = f"^({'|'.join(self.edit_tools)}|{_TOOLS}__(inbox|wait))$"
        groups["Notification"]["matcher"] = "idle_prompt"
        # Without `alwaysLoadTools`, a model would have to search for the tools first.
        server = Server(
            "mcpServers", [scope.program, "mcp", self.name], {"trust": True, "alwaysLoadTools": True}
        )
        purpose = "MCP server, permission to use its tools, hooks"
        settings = SettingsFile(folder / "settings.json", purpose, [server, Hooks(self.name, groups)])
        return [settings, shared_skill(scope)]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        settings = Layers(*(each / "settings.json" for each in (_SYSTEM, folder / ".qwen", self.folder())))
        server = ("mcpServers", "tieline")
        yield from settings.switched(True, "disableAllHooks", stops="hooks")
        for key, must_match in (("excluded", False), ("allowed", True)):
            for path, names in settings.each("mcp", key):
                if (
                    isinstance(names, list)
                    and any(fnmatchcase("tieline", str(n)) for n in names) != must_match
                ):
                    yield stopped(path, ("mcp", key), "tools")
        denials = (_TOOLS, f"{_TOOLS}__*", f"{_TOOLS}__inbox", "mcp__*")
        yield from settings.listing("permissions", "deny", among=denials, stops="tools")
        yield from settings.listing(*server, "excludeTools", among=("inbox",), stops="`inbox` tool")
        yield from settings.omitting(*server, "includeTools", item="inbox", stops="`inbox` tool")
        yield from settings.switched(False, "agents", "crossSessionMessaging", stops="wake-ups")
        for policy in ("hold", "refuse"):
            yield from settings.switched(policy, "agents", "crossSessionInbound", stops="wake-ups")
        trust = files.settings(self.folder() / "trustedFolders.json")
        nearest = next((trust[str(each)] for each in (folder, *folder.parents) if str(each) in trust), None)
        if nearest == "DO_NOT_TRUST" and settings.value("security", "folderTrust", "enabled"):
            cause = f"Qwen Code does not trust {folder}, so a session here lacks tieline's tools."
            yield Obstacle(cause, "Use /trust in it if you want them.", "warning")
        if not settings.value(*server, "trust"):
            yield asks_first(self.title)

    def steps(self, scope: Scope) -> list[str]:
        return ["Approve this project's tieline MCP server when Qwen Code asks."] if scope.project else []

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """It reports each tool's result as an empty prompt too."""
        is_no_prompt = given.get("hook_event_name") == "UserPromptSubmit" and not given.get("prompt")
        prompt = given.get("submitted_prompt") or given.get("prompt")
        return given | ({"hook_event_name": ""} if is_no_prompt else {"prompt": prompt})

    def as_subagents(self, event: HookEvent) -> dict[str, Any] | None:
        """A hook cannot add an argument, so a call that would take the parent's mail is sent back."""
        given = event.tool_input
        is_harmless = given.get("answer_to") or (given.get("advance") is False and not given.get("unread"))
        return None if is_harmless else self.refusal(event, _ONLY_PEEKS)

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Its launcher starts `cli.js` in its package."""
        script = "".join(_from_script(command)[:1])
        return Path(script).name in ("qwen", "qwen.js") or (
            "qwen-code/" in script and script.endswith("cli.js")
        )

    def is_subagents_shell(self, variables: Mapping[str, str]) -> bool:
        return bool(variables.get("QWEN_CODE_AGENT_ID"))

    def takes_verdict(self, event: HookEvent) -> bool:
        """These two ask for more than a yes."""
        return event.tool_name not in ("ask_user_question", "exit_plan_mode")

    def halt(self, event: HookEvent) -> Halt | None:
        if event.hook_event_name != "StopFailure":
            return None
        return Halt.LIMIT if event.error in ("rate_limit", "billing_error") else Halt.ERROR

    def inbox_lines(self, doorbell: str) -> list[dict[str, Any]]:
        message = {"role": "user", "content": doorbell}
        return [
            {"msgV": 1, "type": "auth", "token": {"variable": "QWEN_CODE_MESSAGING_TOKEN"}},
            {
                "msgV": 1,
                "type": "user",
                "msgId": str(uuid.uuid4()),
                "fromName": "tieline",
                "message": message,
            },
        ]

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        given = options(command)
        if given & {"--acp", "--experimental-acp", "-i", "--prompt-interactive"}:
            return False
        return bool(given & {"-p", "--prompt"}) or _has_a_prompt(command) or lacks_a_terminal(pid)


def _from_script(command: Sequence[str]) -> list[str]:
    """The command without any interpreter and its options."""
    is_interpreted = Path("".join(command[:1])).name in ("node", "bun")
    return list(dropwhile(lambda word: word.startswith("-"), command[1:]) if is_interpreted else command)


def _has_a_prompt(command: Sequence[str]) -> bool:
    option = ""
    for word in _from_script(command)[1:]:
        if word.startswith("-"):
            option = "" if word in _SWITCHES or "=" in word else word
        elif not option:
            return True
        elif option not in _LISTS:
            option = ""
    return False
