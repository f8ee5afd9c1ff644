"""Where an agent's session started. That decides its profile, wherever its shell goes afterwards."""

import os
import time

from tieline.harnesses import HARNESSES
from tieline.profiles import PROFILES

_KEPT = 30 * 86_400.0  # Seconds for which a silent session's folder is remembered.
_SHORTEST_ID = 5  # A harness's variable that is shorter, such as 1 or true, only marks its shell.
_UNREPORTED = {harness.shell for harness in HARNESSES.values() if harness.has_unreported_ids}


def enter(main: str, harness: str, event: bytes = b"") -> None:
    """Takes a hook or an MCP server to its session's folder. A harness may have started it anywhere."""
    told = _fields(event)
    variable = HARNESSES[harness].folder if harness else ""
    folder = os.environ.get(variable) or told.get("cwd")
    os.chdir(folder if isinstance(folder, str) and folder else ".")
    if isinstance(session := told.get("session_id"), str):
        _note(main, session, os.getcwd())


def starts(main: str, folder: str) -> list[str]:
    """The folders of the sessions that this process runs in. One that is new started in `folder`."""
    found = []
    for variable in ("TIELINE_SESSION_ID", *(harness.shell for harness in HARNESSES.values())):
        if not (value := os.environ.get(variable, "").strip()):
            continue
        if variable != "TIELINE_SESSION_ID" and len(value) < _SHORTEST_ID:
            found.append(_folder_of_setter(variable))
        elif start := _recall(main, value):
            found.append(start)
        elif variable in _UNREPORTED:
            found.append(_folder_of_setter(variable))
        else:
            _note(main, value, folder)
    return [start for start in found if start]


def _fields(event: bytes) -> dict[str, object]:
    if not event:
        return {}
    import json

    try:
        return dict(json.loads(event))
    except (ValueError, TypeError, RecursionError):
        return {}  # The node says what is wrong with it.


def _link(main: str, session: str) -> str:
    """A link to the folder, which is read and replaced in one step."""
    return os.path.join(main, PROFILES, ".sessions", session.encode(errors="replace")[-120:].hex())


def _recall(main: str, session: str) -> str:
    try:
        return os.readlink(_link(main, session))
    except OSError:
        return ""


def _note(main: str, session: str, folder: str) -> None:
    if not session or not os.path.isdir(os.path.join(main, PROFILES)):
        return None
    link = _link(main, session)
    try:
        if _recall(main, session) == folder:
            return os.utime(link, follow_symlinks=False)
        os.makedirs(os.path.dirname(link), 0o700, exist_ok=True)
        os.symlink(folder, draft := f"{link}.{os.getpid()}")
        os.replace(draft, link)
        for old in list(os.scandir(os.path.dirname(link))):
            if old.stat(follow_symlinks=False).st_mtime < time.time() - _KEPT:
                os.unlink(old)
    except OSError:
        pass  # As in a sandbox, from which no node can be reached either.
    return None


def _folder_of_setter(variable: str) -> str:
    """The nearest process above this one that lacks the variable is the harness that set it."""
    import psutil

    try:
        harness = next(above for above in psutil.Process().parents() if variable not in above.environ())
        return harness.cwd() if harness.pid > 1 else ""
    except (psutil.Error, OSError, StopIteration):
        return ""
