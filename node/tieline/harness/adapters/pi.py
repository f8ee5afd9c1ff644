"""pi. An extension turns its events into hook input, and wakes it with `sendMessage`."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType

from tieline.harness.adapters.acp import Acp
from tieline.harness.adapters.base import (
    Adapter,
    Moment,
    Scope,
    folder_from,
    halt_of_status,
    script,
    shared_skill,
)
from tieline.harness.events import HookEvent
from tieline.harness.install import files
from tieline.harness.install.additions import Server
from tieline.harness.install.files import OwnFile, SettingsFile
from tieline.harness.install.obstacles import Layers, Obstacle, stopped, unless_plain_json
from tieline.rules.tasks import Halt

_EXTENSION = "extensions/tieline.js"


class Pi(Adapter):
    name = title = "pi"
    acp = Acp()
    moments = MappingProxyType(
        {
            "start": Moment.START,
            "prompt": Moment.PROMPT,
            "edit": Moment.BEFORE_TOOL,
            "tool": Moment.AFTER_TOOL,
            "dialog": Moment.DIALOG,
            "dialog_closed": Moment.DIALOG_CLOSED,
            "idle": Moment.IDLE,
            "failed": Moment.IDLE,
            "end": Moment.END,
        }
    )
    wait_limit = 50
    edit_tools = MappingProxyType({"edit": "path", "write": "path"})
    one_session_a_process = True

    def folder(self) -> Path:
        return folder_from("PI_CODING_AGENT_DIR", Path.home() / ".pi" / "agent")

    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]:
        folder = scope.project / ".pi" if scope.project else self.folder()
        server = Server("mcpServers", [scope.program, "mcp", self.name], {"exposure": "direct"})
        return [
            SettingsFile(folder / "mcp.json", "MCP server", [server]),
            OwnFile(folder / _EXTENSION, "extension", script("pi.js", scope), is_needed=True),
            shared_skill(scope),
        ]

    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        places, server = (folder / ".pi", self.folder()), ("mcpServers", "tieline")
        yield from unless_plain_json(self.title, self.files(scope)[0].path)
        servers = Layers(*(place / "mcp.json" for place in places))
        yield from servers.switched(False, *server, "enabled", stops="tools")
        yield from servers.switched("hidden", *server, "exposure", stops="tools")
        yield from servers.switched("hidden", *server, "toolExposure", "inbox", stops="`inbox` tool")
        settings = Layers(*(place / "settings.json" for place in places))
        yield from settings.listing("extensions", among=("-builtin:mcp",), stops="tools")
        for path, entries in settings.each("extensions"):
            if isinstance(entries, list) and any(map(_leaves_out_ours, map(str, entries))):
                yield stopped(path, ("extensions",), "extension")
        trust = files.settings(self.folder() / "trust.json")
        nearest = next((trust[str(each)] for each in (folder, *folder.parents) if str(each) in trust), None)
        by_default = Layers(self.folder() / "settings.json").value("defaultProjectTrust") == "always"
        if scope.project and not (by_default if nearest is None else nearest):
            cause = f"pi reads the settings in {folder} only if you trust that folder."
            yield Obstacle(cause, "Use /trust in it.", "warning")

    def is_present(self) -> bool:
        """Other programs are called `pi` too."""
        return self.folder().is_dir()

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """It writes its name over its command line. A program that embeds it keeps its own."""
        is_named = "".join(command[:1]).strip() in ("pi", "pi-rpc")
        return is_named or variables.get(self.variables.pid) == str(pid)

    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        return variables.get("PI_TIELINE_MODE") in ("print", "json")

    def takes_verdict(self, event: HookEvent) -> bool:
        """Its only dialogs are those of other extensions."""
        return False

    def halt(self, event: HookEvent) -> Halt | None:
        return halt_of_status(event.error) if event.hook_event_name == "failed" else None


def _leaves_out_ours(entry: str) -> bool:
    names = (_EXTENSION, Path(_EXTENSION).name)
    return entry.startswith(("-", "!")) and (
        entry.endswith(_EXTENSION) or any(fnmatchcase(name, entry[1:]) for name in names)
    )
