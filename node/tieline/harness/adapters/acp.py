"""How a harness is driven through the Agent Client Protocol. The defaults suit any other agent."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

# Names of files and folders from which some harness takes hooks, commands or its environment, unasked.
SETTINGS = frozenset(
    {".mcp.json", ".agents", ".env", ".cursor", ".qwen", ".pi", ".copilot"}
    | {f".github/{name}" for name in ("copilot", "extensions", "hooks", "mcp.json")}
)

_QUOTA_EXCEEDED, _TOO_MANY_REQUESTS = -32003, 429
_ASKING_MODES = ("default", "ask", "normal", "build", "code")
_READING_MODES = ("read-only", "readonly", "ask", "default", "plan")
_TIELINE_TOOL = re.compile(r"(?:mcp_+)?tieline(?:_+|: |[./])\w+")


@dataclass(frozen=True)
class Launch:
    """What is added to an agent's command, environment and `session/new`."""

    flags: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    meta: Json = field(default_factory=dict)


class Acp:
    command: tuple[str, ...] = ()
    package = ""  # On npm.
    login = "Log in with the agent's own program, or give its key in the env file."
    settings: frozenset[str] = frozenset()
    # In order of preference. Each asks before anything risky.
    working_modes: tuple[str, ...] = _ASKING_MODES
    reading_modes: tuple[str, ...] = _READING_MODES

    def launch(self, variables: Mapping[str, str], folder: str, scratch: str, *, read_only: bool) -> Launch:
        """With `read_only`, what the owner's settings allow unasked must not let a change through."""
        return Launch()

    def mode(self, offered: Sequence[str], *, read_only: bool) -> str:
        wanted = self.reading_modes if read_only else self.working_modes
        return next((mode for mode in wanted if mode in offered), "")

    def missing(self, program: str) -> str:
        known = self.package and program == self.command[0]
        step = f"Get it with `npm install -g {self.package}`." if known else "Install it, or give its path."
        return f"The program {program} is not installed. {step}"

    def is_tieline_tool(self, call: Json) -> bool:
        """A command's or an edit's title is the model's own text, so it shows nothing."""
        named = call.get("name") or call.get("title")
        return call.get("kind", "other") == "other" and bool(_TIELINE_TOOL.fullmatch(str(named)))

    def command_of(self, call: Json) -> str:
        given = call.get("rawInput")
        command = given.get("command") if isinstance(given, dict) else call.get("title")
        return command if isinstance(command, str) else ""

    def is_limit(self, code: int, data: Json) -> bool:
        return code in (_QUOTA_EXCEEDED, _TOO_MANY_REQUESTS)

    def is_turn_error(self, update: Json) -> bool:
        """Whether an update shows that the turn has failed, where its result will not."""
        return False

    def is_warning(self, chunk: Json) -> bool:
        """Whether a piece of a message is the harness's own, and not its model's."""
        return False

    def resume_command(self, session: str) -> list[str]:
        """What opens the conversation in a terminal."""
        return []


def own_program(variable: str, name: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Has an adapter run the owner's installed harness, and not the copy that it brings."""
    found = variables.get(variable) or shutil.which(name, path=variables.get("PATH"))
    return {variable: found} if found else {}


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
