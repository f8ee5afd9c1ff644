"""Which tool calls and shell commands are a subagent's. It shares its parent's seat, but not its mail."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from tieline.harness.adapters.base import Adapter, Moment
from tieline.harness.events import HookEvent
from tieline.harness.session import origins
from tieline.harness.session.origins import Origin
from tieline.services.seats.sessions import Process

_SESSIONS, _COMMANDS, _LETTERS = 256, 64, 2_000  # How much is remembered.


@dataclass
class _Command:
    letters: str
    agent_id: str
    is_running: bool = True


@dataclass
class _Work:
    delegations: int = 0  # Calls of the delegating tool that have not returned.
    commands: deque[_Command] = field(default_factory=lambda: deque(maxlen=_COMMANDS))


@dataclass
class Subagents:
    _work: dict[str, _Work] = field(default_factory=dict)  # By session, the one last heard of at the end.

    def attributed(self, adapter: Adapter, origin: Origin, event: HookEvent) -> HookEvent:
        """Takes note of an event, and marks it if it is a subagent's and its harness does not say so."""
        work = self._work[_key(origin)] = self._work.pop(_key(origin), _Work())
        if len(self._work) > _SESSIONS:
            del self._work[next(iter(self._work))]
        moment = adapter.moments.get(event.hook_event_name)
        if moment not in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL, Moment.DIALOG):
            work.delegations = 0
            for command in work.commands:
                command.is_running = False  # One that was refused never reports its end.
        elif event.tool_name == adapter.shell_tool:
            _note(work, moment, event)
        elif event.tool_name == adapter.delegating_tool:
            work.delegations = max(0, work.delegations + (1 if moment is Moment.BEFORE_TOOL else -1))
            return event
        return replace(event, agent_id="subagent") if work.delegations else event

    def run(self, process: Process) -> bool:
        """Whether a subagent runs this command."""
        origin = origins.of_shell(process)
        if not origin.adapter or not (work := self._work.get(_key(origin))):
            return origin.is_subagent
        if origin.is_subagent or work.delegations:
            return True
        return _is_a_subagents(work.commands, origins.commands_around(process, origin))


def _key(origin: Origin) -> str:
    return origin.process_key or origin.session.key


def _note(work: _Work, moment: Moment, event: HookEvent) -> None:
    letters = _letters(str(event.tool_input.get("command", "")))[:_LETTERS]
    if moment is Moment.BEFORE_TOOL and letters:
        work.commands.append(_Command(letters, event.agent_id))
    elif moment is Moment.AFTER_TOOL:
        for command in work.commands:
            if (command.letters, command.agent_id) == (letters, event.agent_id):
                command.is_running = False


def _is_a_subagents(commands: Iterable[_Command], lines: list[str]) -> bool:
    """A shell has its command among its arguments. Where both may have run it, the mail stays unread."""
    around = [_letters(line) for line in lines]
    found = [command for command in commands if any(command.letters in line for line in around)]
    longest = max((len(command.letters) for command in found), default=0)
    found = [command for command in found if len(command.letters) == longest]
    return any(command.agent_id for command in found if command.is_running or command is found[-1])


def _letters(command: str) -> str:
    """A harness quotes a command anew for its shell."""
    return re.sub(r"\W+", "", command)
