"""Which session a command, a hook or an MCP call acts for. The harness says so, and never the model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import psutil

from tieline.harness.adapters import ADAPTERS
from tieline.harness.adapters.base import Adapter
from tieline.harness.session import descent
from tieline.rules import containers
from tieline.services.seats import sessions
from tieline.services.seats.sessions import Process, Session

# Programs that stand between a harness and a hook or server that it starts.
_LAUNCHERS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "env", "uv", "uvx"})


@dataclass(frozen=True)
class Ancestor:
    pid: int
    command: list[str]


@dataclass(frozen=True)
class Origin:
    session: Session
    adapter: Adapter | None = None
    # Stands for whichever session the harness process runs now. Empty if it may run several.
    process_key: str = ""
    is_subagent: bool = False
    command: Sequence[str] = ()  # That of the harness process.


def of_shell(process: Process) -> Origin:
    """Of harnesses that run inside one another, the innermost has it."""
    plain, env = Session.of(process), process.env
    around = [adapter for adapter in ADAPTERS.values() if adapter.variables.shell in env]
    if plain.key or not around:
        return Origin(plain)
    found = (
        (adapter, ancestor)
        for ancestor in _ancestors(process.ppid)
        for adapter in around
        if adapter.is_running_as(ancestor.pid, ancestor.command, env)
    )
    nearest = next(found, None)
    if not nearest and descent.has_own_terminal(process, (one.variables.shell for one in around)):
        return Origin(plain)
    adapter, host = nearest or (around[0], _declared(around[0], process))
    origin = _origin(adapter, process, host, adapter.session_id(env))
    return (
        replace(origin, is_subagent=adapter.is_subagents_shell(env)) if origin.session.key else Origin(plain)
    )


def of_hook(adapter: Adapter, process: Process, session_id: str, cwd: str) -> Origin | None:
    """None if another program runs the harness's hooks as if they were its own."""
    if process.env.get("TIELINE_SESSION_ID") != session_id and not adapter.runs_this_hook(
        session_id, process.env, lambda: _parent(process).pid
    ):
        return None
    host = _declared(adapter, process) or _parent(process)
    if not adapter.is_running_as(host.pid, host.command, process.env):
        # Some other program reports for this session, and may do so for many. Or the harness is exiting.
        plain = replace(Session.of(process), key=session_id, cwd=cwd or process.cwd)
        headless = adapter.is_headless(0, [], process.env) or None
        return Origin(replace(plain, harness=adapter.name, headless=headless), adapter)
    return _origin(adapter, replace(process, cwd=cwd or process.cwd), host, session_id)


def of_bridge(adapter: Adapter | None, process: Process) -> Origin:
    """The session that started an MCP server. Without an adapter's name, its surroundings may show one."""
    plain, host, env = Session.of(process), _parent(process), process.env
    found = [one for one in ADAPTERS.values() if one.is_running_as(host.pid, host.command, env)]
    if adapter and found and adapter not in found:
        adapter = found[0]  # It has taken the server from another harness's settings.
    elif not (adapter or plain.key):
        likely = found or [one for one in ADAPTERS.values() if one.session_id(env)]
        # One whose hooks must name each call may have none.
        adapter = next((one for one in likely if not one.announcing_event), None)
    if adapter:
        # A server's variables may be those of an outer harness, or of another session.
        session_id = adapter.session_id(env) if adapter.one_session_a_process else ""
        origin = _origin(adapter, process, host, session_id)
        # A server is told less than a hook, so it never takes back that a run is headless.
        return replace(origin, session=replace(origin.session, headless=origin.session.headless or None))
    # A name alone is shared with the session's shell, which has nothing else to go by.
    key = plain.key or ("" if plain.seat else _process_key("mcp", process.pid))
    pid = plain.pid if plain.pid_is_session else host.pid
    return Origin(replace(plain, key=key, pid=pid, pid_is_session=True))


def of_call(origin: Origin, meta: Mapping[str, Any], arguments: Mapping[str, Any]) -> Origin:
    """Narrows a server's origin by what the harness put on one call."""
    if origin.adapter is None:
        return origin
    key, is_subagent = origin.adapter.caller(meta, arguments)
    session = replace(origin.session, key=key) if isinstance(key, str) else origin.session
    return replace(origin, session=session, is_subagent=is_subagent)


def commands_around(process: Process, origin: Origin) -> list[str]:
    """The command lines from a process up to its harness, which is left out."""
    below = takewhile(lambda ancestor: ancestor.pid != origin.session.pid, _ancestors(process.pid))
    return [" ".join(ancestor.command) for ancestor in below]


def program(adapter: Adapter, session: Session) -> str:
    """The file that the harness runs from, or its name if an upgrade has taken that away."""
    with suppress(psutil.Error):
        if session.pid_is_session and os.path.exists(file := psutil.Process(session.pid).exe()):
            return file
    return adapter.name


def _origin(adapter: Adapter, process: Process, host: Ancestor | None, session_id: str) -> Origin:
    session = replace(Session.of(process), key=session_id, harness=adapter.name)
    if host is None:
        return Origin(session, adapter)
    process_key = _process_key(adapter.name, host.pid) if adapter.one_session_a_process else ""
    process_key = containers.session_key(process.cwd, process_key)
    session = replace(
        session,
        key=session_id or process_key,
        # A shell's folder wanders, and must not decide the project.
        cwd=process.env.get(adapter.variables.folder, process.cwd),
        pid=host.pid,
        pid_is_session=True,
        headless=adapter.is_headless(host.pid, host.command, process.env),
    )
    return Origin(session, adapter, process_key, command=host.command)


def _process_key(kind: str, pid: int) -> str:
    """No later process has the same, not even after a reboot, unless it starts at the same instant of it."""
    return f"{kind} process {pid} at {sessions.started(pid)}"


def _declared(adapter: Adapter, process: Process) -> Ancestor | None:
    pid = process.env.get(adapter.variables.pid, "")
    if not (pid.isdecimal() and len(pid) < 10):
        return None
    return next(_ancestors(int(pid)), Ancestor(int(pid), []))


def _parent(process: Process) -> Ancestor:
    """The program that started a hook or a server, whatever launcher it used."""
    for ancestor in _ancestors(process.ppid):
        if os.path.basename("".join(ancestor.command[:1])) not in _LAUNCHERS:
            return ancestor
    return Ancestor(process.ppid, [])


def _ancestors(pid: int) -> Iterator[Ancestor]:
    with suppress(psutil.Error, ValueError, OverflowError):
        while pid > 0:
            process = psutil.Process(pid)
            yield Ancestor(pid, process.cmdline())
            pid = process.ppid()
