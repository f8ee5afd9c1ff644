"""What a command's ancestors show, where its own variables can be inherited by mistake, or unset."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import psutil

from tieline.harness.adapters import ADAPTERS
from tieline.harness.session import keyboards
from tieline.home import Home, usual_folder
from tieline.services.seats.sessions import Process

_OURS = ("TIELINE_SESSION_ID", "TIELINE_SESSION_PID", "TIELINE_SEAT")


def is_agents(process: Process, home: Home, is_session: Callable[[int], bool]) -> bool:
    """Whether a command comes from an agent's session. `is_session` knows the processes of the seats.

    An agent that keeps its own state in another folder, as when it runs tests, is no agent of this node's.
    """
    if _names_a_session(process.env):
        return True
    for ancestor in _line(process.ppid):
        if is_session(ancestor.pid):
            return True
        with suppress(psutil.Error, OSError):
            variables = ancestor.environ()
            if (_names_a_session(variables) or _is_harness(ancestor.cmdline())) and _uses(home, variables):
                return True
    return False


def has_own_terminal(process: Process, inherited: Iterable[str]) -> bool:
    """Whether its terminal was opened with these variables already set.

    So it is with a pane of a tmux server, or of an editor, that an agent started. A person types there.
    """
    with suppress(psutil.Error, OSError, ValueError, OverflowError):
        leader = psutil.Process(os.getsid(process.pid))
        if not leader.environ().keys().isdisjoint(inherited):
            return bool(keyboards.terminal(leader))
    return False


def _line(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error, ValueError, OverflowError):
        parent = psutil.Process(pid)
        return [parent, *parent.parents()]
    return []


def _names_a_session(variables: Mapping[str, str]) -> bool:
    names = (*_OURS, *(mark for adapter in ADAPTERS.values() for mark in adapter.variables.marks))
    return any(variables.get(name, "").strip() for name in names)


def _is_harness(command: list[str]) -> bool:
    words = [os.path.basename(word) for word in command if not word.startswith("-")]
    program = words[1:2] if words[:1] in (["node"], ["bun"]) else words[:1]
    adapter = ADAPTERS.get("".join(program).removesuffix(".js"))
    return adapter is not None and not adapter.is_an_editor


def _uses(home: Home, variables: Mapping[str, str]) -> bool:
    if chosen := variables.get("TIELINE_HOME", "").strip():
        return Home(chosen).main == home.main
    return variables.get("HOME") == os.environ.get("HOME") and Home(usual_folder()).path == home.main
