"""A process in a container, as this machine knows it. Its ids and paths mean something else here.

The kernel says which process holds the other end of the socket, and which ids it and its ancestors have
inside. Any user may read that. So a container can name only its own processes, and the node watches them as
it does any other.
"""

from contextlib import suppress

from tieline.harnesses import HARNESSES
from tieline.rules import containers
from tieline.services.seats.sessions import Process

_DEEPEST = 64  # Ancestors that are looked at.


def as_seen_here(process: Process, project: str, peer: int) -> Process:
    """An id that cannot be placed becomes 0, or leaves its variable unset."""
    ids, env = _ids(peer), dict(process.env)
    for name in ("TIELINE_SESSION_PID", *(harness.pid for harness in HARNESSES.values())):
        if found := ids.get(env.pop(name, "")):
            env[name] = str(found)
    for name in {harness.folder for harness in HARNESSES.values()} & env.keys():
        env[name] = containers.held(project, env[name])
    pid, ppid = (ids.get(str(own), 0) for own in (process.pid, process.ppid))
    return Process(containers.held(project, process.cwd), pid, ppid, env | {"TIELINE_PROJECT": project})


def _ids(pid: int) -> dict[str, int]:
    """From the ids inside to those here, for the process and its ancestors in the same namespace."""
    found: dict[str, int] = {}
    depth = 0
    with suppress(OSError, LookupError, ValueError):
        while pid > 0 and len(found) < _DEEPEST:
            with open(f"/proc/{pid}/status", encoding="ascii", errors="replace", newline="\n") as file:
                facts = dict(line.partition(":")[::2] for line in file)
            ids = facts["NSpid"].split()
            if len(ids) != (depth := depth or len(ids)):
                break
            found[ids[-1]], pid = pid, int(facts["PPid"])
    return found
