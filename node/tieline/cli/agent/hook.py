"""`tieline hook HARNESS`. It runs on every turn, so it loads little and parses nothing.

Whatever goes wrong, it exits 0 and logs the fault: a hook must never break or stall a session.
"""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`.
import os
import sys
import time

from tieline import local
from tieline.home import Home

HARNESSES = ("claude", "codex", "gemini", "opencode")
_ANSWER_SECONDS = 3.0
_WHOLE_SECONDS = 10  # With time to start the node, and short of where a harness kills a hook.


def main(arguments: list[str]) -> int:
    harness, flags = "".join(arguments[:1]).lower(), [flag for flag in arguments[1:] if flag != "--json"]
    if harness not in HARNESSES or flags not in ([], ["--wait"]):
        print(f"tieline: use `tieline hook HARNESS`, with one of {', '.join(HARNESSES)}.", file=sys.stderr)
        return 2
    try:
        _signal.signal(_signal.SIGALRM, _give_up)
        _signal.alarm(_WHOLE_SECONDS)
        event = sys.stdin.buffer.read()
        if flags:
            from tieline.cli.agent import waiter

            _signal.alarm(0)
            return waiter.wait(harness, event)
        with local.Local().post(f"/hook/{harness}", event, timeout=_ANSWER_SECONDS) as response:
            output = response.read()
        if response.status == 200:
            os.write(sys.stdout.fileno(), output)
        else:
            log(f"hook {harness}", output.decode(errors="replace"))
    except (Exception, KeyboardInterrupt) as error:
        log(f"hook {harness}", repr(error))
    return 0


def log(source: str, fault: str) -> None:
    try:
        home = Home()
        home.make()
        with open(home.log, "a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} WARNING {source}: {fault[:1000]}\n")
    except Exception:
        pass  # There is nowhere left to say it.


def _give_up(*_: object) -> None:
    log("hook", f"gave up after {_WHOLE_SECONDS} s")
    os._exit(0)
