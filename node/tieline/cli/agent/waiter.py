"""The session's side of a wake-up: a connection, held through any restart, that the node pushes down."""

import json
import os
import sys
import time

from tieline import local
from tieline.cli.agent import renewal, tickets
from tieline.cli.agent.faults import log
from tieline.errors import Forbidden, TielineError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

WAKE = 2  # The exit status by which a hook starts a turn.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0
_NOTHING_TO_WAIT_FOR = 204
_RETRIES = (0, 1, 3)  # Seconds before each attempt at a command.
_START = "import sys; from tieline import home, launch; launch.start(home.Home(sys.argv[1]))"


def wait(harness: str, event: bytes) -> int:
    """A waiter that cannot wake its harness ends, so that the seat no longer shows as wakeable."""
    node = local.Local()
    for order in orders(node, f"/hook/{harness}/wait", event, lambda: renewal.renew(node, event)):
        if not order["command"]:
            sys.stderr.buffer.write(order["doorbell"].encode())
            sys.stderr.flush()
            tickets.give_back(node, order["ticket"])
            return WAKE
        if fault := _fault_in(order["command"]):
            log(f"hook {harness}", f"{order['command'][:2]} failed, so a wake-up was not made: {fault}")
            return 0
        tickets.give_back(node, order["ticket"])
    return 0


def _fault_in(command: list[str]) -> str:
    """It is tried again, as the harness may be in the middle of an upgrade."""
    for pause in _RETRIES:
        time.sleep(pause)
        try:
            if not (status := renewal.run(command)):
                return ""
            fault = f"exit code {status}"
        except OSError as error:
            fault = str(error)
    return fault


def orders(
    node: local.Local, path: str, body: bytes, renew: "Callable[[], None]"
) -> "Iterator[dict[str, Any]]":
    """Ends when the node says so, or when the process that started this one is gone."""
    parent, pause = os.getppid(), _SHORTEST_PAUSE
    while os.getppid() == parent:
        if renewal.is_due(node):
            renew()
        try:
            if may_start := not node.was_stopped():
                ensure_node(node)
            with node.post(path, body, start=may_start, timeout=None) as response:
                if response.status == _NOTHING_TO_WAIT_FOR:
                    return
                if response.status != 200:
                    log(path, response.read().decode(errors="replace"))
                    return
                pause = _SHORTEST_PAUSE
                for line in map(json.loads, iter(response.chunk, b"")):
                    if "error" in line:
                        pause = _SHORTEST_PAUSE if line["kind"] == "Interrupted" else 5.0
                        break
                    yield line
                else:
                    return
        except local.NotRunning:
            pause = 1.0
        except Forbidden:
            return  # Its folder has gone to another profile.
        except TielineError:
            pause = min(pause * 2, _LONGEST_PAUSE)
        time.sleep(pause)
        if node.was_removed():
            return  # It was removed, and must not come back by itself.


def ensure_node(node: local.Local) -> None:
    """Starts it from another process: what that takes would double this one's memory for a whole session."""
    node.home.check_still_chosen()
    if node.afar:
        return
    if connection := local.connect(node.home):
        connection.close()
    else:
        renewal.run([sys.executable, "-P", "-c", _START, node.home.path])
