"""Who is calling: what a client says of its process, and what follows from that."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

import psutil

from tieline.errors import Invalid
from tieline.rules import containers
from tieline.rules.text import several


@dataclass(frozen=True)
class Process:
    """A client's process, as `tieline.local.describe` puts it into a header."""

    cwd: str
    pid: int
    ppid: int
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, header: str) -> "Process":
        try:
            cwd, pid, ppid, *pairs = bytes.fromhex(header).decode(errors="replace").split("\0")
            env = {name: value.strip() for name, value in (pair.split("=", 1) for pair in pairs)}
            return cls(cwd, int(pid), int(ppid), {name: value for name, value in env.items() if value})
        except ValueError as error:
            raise Invalid("The client's description of its process is malformed. Upgrade tieline.") from error

    def header(self) -> str:
        pairs = (f"{name}={value}" for name, value in self.env.items())
        return "\0".join([self.cwd, str(self.pid), str(self.ppid), *pairs]).encode().hex()


@dataclass(frozen=True)
class Session:
    key: str  # The harness's session id; empty for a plain shell.
    cwd: str
    harness: str = ""
    project: str = ""  # In place of the repository's name.
    seat: str = ""  # A named seat to take.
    rooms: tuple[str, ...] = ()
    pid: int = 0
    pid_is_session: bool = False  # If not, the process shows life but its end shows nothing.
    headless: bool | None = None  # None leaves what is known.

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", containers.session_key(self.cwd, self.key))

    @classmethod
    def of(cls, process: Process) -> "Session":
        """The session of a caller with no adapter. An adapter starts from this."""
        env = process.env
        pid = env.get("TIELINE_SESSION_PID", "")
        if pid and not (pid.isdecimal() and len(pid) < 10):
            raise Invalid("TIELINE_SESSION_PID is not a process id. Set it to the session's, or unset it.")
        return cls(
            key=env.get("TIELINE_SESSION_ID", ""),
            cwd=process.cwd,
            project=env.get("TIELINE_PROJECT", ""),
            seat=env.get("TIELINE_SEAT", ""),
            rooms=tuple(several(env.get("TIELINE_ROOMS", ""))),
            pid=int(pid) if pid else process.ppid,
            pid_is_session=bool(pid),
        )


def started(pid: int) -> float | None:
    """When a running process started, as the kernel recorded it. Setting the clock does not change it."""
    try:
        if sys.platform == "linux":
            # Every request asks this, and through psutil it is a fifth of a send.
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                stat = file.read(1_024).rpartition(b")")[2].split()
            return None if stat[0] in (b"Z", b"X") else int(stat[19]) / os.sysconf("SC_CLK_TCK")
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() != psutil.STATUS_ZOMBIE:
                # The public `create_time` follows the clock. This is what psutil itself knows a process by.
                return float(process._proc.create_time(monotonic=True))
    except (psutil.Error, OSError, ValueError, OverflowError):
        pass
    return None


def is_running(pid: int, start: float) -> bool:
    """A process id that is used again has another start."""
    return pid > 1 and started(pid) == start
