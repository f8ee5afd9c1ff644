"""`tieline hook HARNESS`. It runs on every turn, so it loads little and parses nothing.

Whatever goes wrong, it exits 0 and logs the fault: a hook must never break or stall a session.
"""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`.
import os
import sys

from tieline import limits, local
from tieline.cli.agent import renewal, tickets
from tieline.cli.agent.faults import log
from tieline.harnesses import HARNESSES, RUN_VARIABLE
from tieline.home import Home, has_profiles

_ANSWER_SECONDS = 3.0
_WHOLE_SECONDS = 10  # With time to start the node, and short of where a harness kills a hook.


def main(arguments: list[str]) -> int:
    harness, flags = "".join(arguments[:1]).lower(), [flag for flag in arguments[1:] if flag != "--json"]
    if harness not in HARNESSES or flags not in ([], ["--wait"], ["--dialog"]):
        print(f"tieline: use `tieline hook HARNESS`, with one of {', '.join(HARNESSES)}.", file=sys.stderr)
        return 2
    if os.environ.get(RUN_VARIABLE):
        return 0
    try:
        _signal.signal(_signal.SIGALRM, _give_up)
        _signal.alarm(_WHOLE_SECONDS)
        event = renewal.handed() or sys.stdin.buffer.read(limits.STDIN_BYTES + 1)
        if len(event) > limits.STDIN_BYTES:
            log(f"hook {harness}", f"an event is limited to {limits.STDIN_BYTES >> 20} MiB")
            return 0
        if has_profiles(Home.given()) and not _is_on_the_bus(harness, event):
            return 0
        if not (node := local.Local()).has_sessions():
            return 0
        if flags:
            from tieline.cli.agent import dialog, waiter

            _signal.alarm(0)
            return waiter.wait(harness, event) if flags == ["--wait"] else dialog.wait(harness, event)
        _report(node, harness, event)
    except (Exception, KeyboardInterrupt) as error:
        log(f"hook {harness}", repr(error))
    return 0


def _is_on_the_bus(harness: str, event: bytes) -> bool:
    from tieline.profiles import choosing, sessions

    sessions.enter(Home.given().main, harness, event)
    try:
        Home()
    except choosing.OffTheBus:
        return False
    return True


def _report(node: local.Local, harness: str, event: bytes) -> None:
    with node.post(f"/hook/{harness}", event, timeout=_ANSWER_SECONDS) as response:
        if response.status != 200:
            log(f"hook {harness}", response.read().decode(errors="replace"))
        elif ticket := response.headers.get("x-tieline-ticket"):
            os.write(sys.stdout.fileno(), response.chunk())
            tickets.give_back(node, ticket)
            response.read()  # It ends once the wake-up is recorded.
        else:
            os.write(sys.stdout.fileno(), response.read())


def _give_up(*_: object) -> None:
    log("hook", f"gave up after {_WHOLE_SECONDS} s")
    os._exit(0)
