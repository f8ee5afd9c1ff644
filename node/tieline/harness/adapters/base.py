"""The interface behind which each harness's particulars sit."""

import enum
import json
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieline.harness.adapters.acp import Acp
from tieline.harness.events import HookEvent
from tieline.harness.install.files import OwnFile, SettingsFile, packaged
from tieline.harness.install.obstacles import Obstacle
from tieline.harnesses import HARNESSES, Variables
from tieline.rules.tasks import Halt

# A hook takes milliseconds, or a few seconds when it has to start the node.
HOOK_TIMEOUT = 15
# Just under the longest time that a JavaScript timer can hold.
WAITER_TIMEOUT = 2_000_000
# Where an MCP call does not say who made it, a hook or plugin adds these arguments.
SESSION_ARGUMENT, SUBAGENT_ARGUMENT = "_session", "_subagent"


class Moment(enum.Enum):
    """What a hook event means, whatever its harness calls it."""

    START = enum.auto()
    PROMPT = enum.auto()
    BEFORE_TOOL = enum.auto()
    AFTER_TOOL = enum.auto()
    # A tool needs leave, which may be given with no dialog.
    PERMISSION = enum.auto()
    DIALOG = enum.auto()
    DIALOG_CLOSED = enum.auto()
    TURN_END = enum.auto()
    # The turn is over and cannot be kept open: it was interrupted, or it failed.
    IDLE = enum.auto()
    END = enum.auto()


@dataclass(frozen=True)
class Scope:
    """Where to install: into a project's folder, or with None for the user. `program` runs tieline."""

    program: str
    project: Path | None = None


class Adapter(ABC):
    name: str
    title: str
    acp: Acp
    moments: Mapping[str, Moment]
    # The longest MCP `wait`, in seconds: short of where the harness gives up on a call.
    wait_limit: int
    # The tools that change a file, each with the argument that names it.
    edit_tools: Mapping[str, str]
    # Whether one process runs one session at a time, so that its pid names the seat.
    one_session_a_process: bool
    reports_compaction = True
    waits_for_servers = True  # If not, it starts a turn without an MCP server that is slow to open.
    # The key under which a hook gives a tool other arguments.
    rewrite_key = "updatedInput"
    # Where hook input does not mark a subagent: the tool that runs one, and returns when it is done.
    delegating_tool: str | None = None
    # The event, if any, after which the harness takes no wake-up until it has finished another turn.
    deafening_event: str | None = None
    # Where a shell's variables do not mark a subagent: the tool that runs a `command`.
    shell_tool: str | None = None
    # Arguments that its model may add to any call, and that are meant for the harness.
    own_arguments: tuple[str, ...] = ()
    # What a session's start gives as its source after `/clear`.
    source_after_clear = "clear"
    # Whether the session's start is reported only with its first prompt.
    starts_with_a_turn = False
    # Whether it shows a dialog only once its hooks have ended.
    hides_dialog = False
    # Whether a window's earlier session may still be at work when it opens another.
    has_background_sessions = False
    # Whether a hook can add to a prompt.
    hears_at_a_prompt = True
    # If not, a subagent's tool calls come under a session id that nothing has started.
    marks_subagents = True
    # Whether a person's own terminals run inside it too.
    is_an_editor = False
    # Where nothing on an MCP call can name its session: the event that comes before each call.
    announcing_event: str | None = None

    @property
    def variables(self) -> Variables:
        return HARNESSES[self.name]

    @abstractmethod
    def folder(self) -> Path:
        """Where the harness keeps the user's settings."""

    @abstractmethod
    def files(self, scope: Scope) -> list[SettingsFile | OwnFile]: ...

    @abstractmethod
    def obstacles(self, scope: Scope, folder: Path) -> Iterator[Obstacle]:
        """The settings that keep a whole install from working, for a session in `folder`."""

    @abstractmethod
    def is_headless(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Whether nobody attends the harness process that was started by `command`."""

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """A hook's input, with the keys of `HookEvent`."""
        return given

    def printed(self, output: dict[str, Any]) -> dict[str, Any]:
        """A hook's output in the harness's own form. It is made in Claude Code's."""
        return output

    def steps(self, scope: Scope) -> list[str]:
        """What the user must do or know after any install."""
        return []

    def is_present(self) -> bool:
        return shutil.which(self.name) is not None or self.folder().is_dir()

    def is_running_as(self, pid: int, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Whether a process is this harness: its program, or the script that an interpreter runs."""
        words = [os.path.basename(word) for word in command if not word.startswith("-")]
        program = words[1:2] if words[:1] in (["node"], ["bun"]) else words[:1]
        return any(word.lstrip(".").startswith(self.name) for word in program)

    def runs_this_hook(
        self, session_id: str, variables: Mapping[str, str], parent: Callable[[], int]
    ) -> bool:
        """Some programs run another harness's hooks too."""
        return True

    def windows(self, command: Sequence[str], folder: str) -> int:
        """How many windows on a folder the harness process may be serving, or 0 if that is not known."""
        return 0

    def asks_needlessly(self, event: HookEvent, folder: str, command: Sequence[str]) -> bool:
        """Whether a dialog is about one of tieline's tools that its user has already allowed."""
        return False

    def takes_verdict(self, event: HookEvent) -> bool:
        """Whether a hook can answer this dialog with a yes or a no."""
        return True

    def may_hide_dialog(self, event: HookEvent) -> bool:
        return self.hides_dialog

    def window_pids(self, pid: int, command: Sequence[str], folder: str) -> list[int]:
        """The processes in whose terminals a session of the harness process may be shown."""
        return [pid]

    def session_id(self, variables: Mapping[str, str]) -> str:
        return variables.get(self.variables.shell, "")

    def is_subagents_shell(self, variables: Mapping[str, str]) -> bool:
        """Whether a shell's variables say that a subagent runs it."""
        return False

    def edited(self, tool: str, arguments: Mapping[str, Any]) -> list[str]:
        path = arguments.get(self.edit_tools.get(tool, ""))
        return [path] if isinstance(path, str) else []

    def refusal(self, event: HookEvent, reason: str) -> dict[str, Any]:
        """What a hook prints to hold back a tool call, and tell the model why."""
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **decision}}

    def as_subagents(self, event: HookEvent) -> dict[str, Any] | None:
        """What a hook prints so that a subagent's call of `inbox` or `wait` leaves its parent's mail."""
        marked = {self.rewrite_key: event.tool_input | {SUBAGENT_ARGUMENT: True}}
        return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **marked}}

    def halt(self, event: HookEvent) -> Halt | None:
        """Why a turn died, if the event says that one did."""
        return None

    def caller(self, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> tuple[str | None, bool]:
        """The session id that an MCP call carries, if any, and whether a subagent made the call."""
        return None, bool(arguments.get(SUBAGENT_ARGUMENT))

    def status_file(self, pid: int, transcript: str) -> Path | None:
        """Where the harness keeps what it is doing, if its hooks do not tell all."""
        return None

    def status(self, file: Path) -> tuple[str, float]:
        """The activity in that file, or nothing, and since when."""
        return "", 0

    def inbox_lines(self, doorbell: str) -> list[dict[str, Any]]:
        """What the MCP server writes to the harness's inbox socket to start a turn, if it has one."""
        return []

    def wake_command(self, executable: str, session_id: str, doorbell: str) -> list[str] | None:
        """What a waiting hook runs to start a turn. With None it prints the doorbell and exits 2."""
        return None


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def skill(folder: Path) -> OwnFile:
    return OwnFile(folder / "skills" / "tieline" / "SKILL.md", "skill", packaged("SKILL.md"))


def shared_skill(scope: Scope) -> OwnFile:
    return skill((scope.project or Path.home()) / ".agents")


def script(name: str, scope: Scope) -> str:
    """A packaged plugin or extension, which runs the scope's program."""
    return packaged(name).replace('PROGRAM = "tieline"', f"PROGRAM = {json.dumps(scope.program)}")


def halt_of_status(status: str) -> Halt:
    """Why a turn died, from the HTTP status of its last request."""
    return Halt.LIMIT if status in ("402", "429") else Halt.ERROR


def options(command: Sequence[str]) -> set[str]:
    return {word.partition("=")[0] for word in command if word.startswith("-")}


def lacks_a_terminal(pid: int) -> bool:
    """Only Linux tells."""
    try:
        streams = [os.readlink(f"/proc/{pid}/fd/{number}") for number in (0, 1)]
    except OSError:
        return False
    return not all(stream.startswith(("/dev/pts/", "/dev/tty", "/dev/console")) for stream in streams)


def subcommand(command: Sequence[str], valued: Collection[str]) -> str:
    """The first word that is neither an option nor the value of one. `valued` options take one."""
    words = iter(command[2:] if os.path.basename("".join(command[:1])) in ("node", "bun") else command[1:])
    for word in words:
        if word == "--":
            break
        if word in valued:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


def patched_files(patch: object) -> list[str]:
    """The files named in an `apply_patch` text."""
    heads = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")
    lines = (line.partition(": ") for line in str(patch).splitlines())
    return [path.strip() for head, _, path in lines if head in heads]
