"""Takes the state folder, and runs the node in it. Nothing heavy is imported until the lock is held."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import filelock

from tieline import disk, launch
from tieline.errors import TielineError, Unavailable
from tieline.home import Home, this_machine


def main(arguments: list[str]) -> int:
    """A client gives no argument. In the foreground they are an UpRequest as JSON, and `up`'s switches."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    return _in_foreground(arguments[0], arguments[1:]) if arguments else _detached()


def _detached() -> int:
    """Tells its starter in one line how that went."""
    try:
        if not _serve(None, []):
            print(launch.READY, flush=True)
    except TielineError as error:
        print(json.dumps([error.cause, error.fix]), flush=True)
        return 1
    return 0


def _in_foreground(request: str, switches: list[str]) -> int:
    try:
        if not _serve(request, switches):
            # The node that runs is given the flags.
            os.execv(
                sys.executable, [sys.executable, "-P", "-m", "tieline", "up", *_flags(request), *switches]
            )
    except TielineError as error:
        print("tieline:", error, file=sys.stderr)
        return 1
    return 0


def _serve(request: str | None, switches: list[str]) -> bool:
    """Returns when the node has stopped, or False at once if another serves the folder."""
    home = Home.given()
    try:
        home.make()
        lock = filelock.FileLock(home.lock)
        if not _take(home, lock, by_force="--take-over" in switches):
            return False
        # A full disk must not keep the node from starting: it can still be read, and refuses by name.
        with suppress(OSError):
            Path(home.stopped).unlink(missing_ok=True)
            Path(home.pid).write_text(str(os.getpid()), encoding="ascii")
            disk.replace(home.machine, os.fsencode(this_machine()))
        from tieline.daemon import process

        process.run(home, json.loads(request) if request else None, as_json="--json" in switches)
    except OSError as error:
        raise Unavailable(f"The node cannot run: {error}.", fix="Mend that and try again.") from error
    return True


def _take(home: Home, lock: filelock.BaseFileLock, *, by_force: bool) -> bool:
    """False if another node serves this folder. One that is starting or stopping is waited for."""
    deadline = time.monotonic() + launch.WAIT / 2
    while time.monotonic() < deadline:
        with suppress(filelock.Timeout):
            lock.acquire(timeout=0.05, poll_interval=0.01)
            return True
        if launch.listens(home):
            if not by_force:
                return False
            if pid := launch.running(home):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
    raise Unavailable(
        f"Process {launch.running(home)} holds {home.lock} but does not answer.",
        fix="If it runs on this machine, end it. If on another, give this one a TIELINE_HOME of its own.",
    )


def _flags(request: str) -> list[str]:
    asked = json.loads(request)
    flags = [f"--{name}={asked[name]}" for name in ("host", "listen") if asked.get(name) is not None]
    return [*flags, *(f"--address={each}" for each in asked["addresses"])]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
