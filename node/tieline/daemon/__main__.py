"""Takes the state folder, and runs the node in it. Nothing heavy is imported until the lock is held."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import filelock

from tieline import launch, local
from tieline.errors import TielineError, Unavailable
from tieline.home import Home


def main(arguments: list[str]) -> int:
    """With no argument it detaches, and tells its starter in one line how that went.

    In the foreground the arguments are an UpRequest as JSON, and `text` or `json`.
    """
    if not arguments and os.fork():
        os._exit(0)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    home = Home()
    try:
        home.make()
        lock = filelock.FileLock(home.lock)
        if not _take(home, lock):
            if arguments:
                os.execv(sys.executable, [sys.executable, "-P", "-m", "tieline", "up", *_flags(*arguments)])
            print(launch.READY, flush=True)
            return 0
        # A full disk must not keep the node from starting: it can still be read, and refuses by name.
        with suppress(OSError):
            Path(home.stopped).unlink(missing_ok=True)
            Path(home.pid).write_text(str(os.getpid()), encoding="ascii")
        from tieline.daemon import process

        process.run(home, json.loads(arguments[0]) if arguments else None, as_json="json" in arguments[1:])
    except (TielineError, OSError) as error:
        print(
            *["tieline:"][: len(arguments)], error, file=sys.stderr if arguments else sys.stdout, flush=True
        )
        return 1
    return 0


def _take(home: Home, lock: filelock.BaseFileLock) -> bool:
    """False if another node serves this folder. One that is starting or stopping is waited for."""
    deadline = time.monotonic() + launch.WAIT / 2
    while time.monotonic() < deadline:
        with suppress(filelock.Timeout):
            lock.acquire(timeout=0.05, poll_interval=0.01)
            return True
        if connection := local.connect(home):
            connection.close()
            return False
    raise Unavailable(f"Process {launch.running(home)} holds {home.lock} but does not answer. End it.")


def _flags(request: str, form: str) -> list[str]:
    asked = json.loads(request)
    flags = [f"--{name}={asked[name]}" for name in ("host", "listen") if asked.get(name) is not None]
    return [*flags, *(f"--address={each}" for each in asked["addresses"]), *["--json"] * (form == "json")]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
