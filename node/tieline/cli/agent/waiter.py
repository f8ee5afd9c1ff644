"""The session's side of a wake-up: a connection, held through any restart, that the node pushes down."""

import json
import os
import sys
import time

from tieline import local
from tieline.cli.agent import renewal
from tieline.cli.agent.faults import log
from tieline.errors import TielineError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

WAKE = 2  # The exit status by which a hook starts a turn.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0
_START = "from tieline import home, launch; launch.start(home.Home())"


def wait(harness: str, event: bytes) -> int:
    node = local.Local()
    for order in orders(node, f"/hook/{harness}/wait", event, {}, lambda: renewal.renew(node, event)):
        if not order["command"]:
            sys.stderr.buffer.write(order["doorbell"].encode())
            return WAKE
        if status := renewal.run(order["command"]):
            log(f"hook {harness}", f"{order['command'][:2]} exited with {status}, so a wake-up was not made")
    return 0


def orders(
    node: local.Local, path: str, body: bytes, headers: dict[str, str], renew: "Callable[[], None]"
) -> "Iterator[dict[str, Any]]":
    """Ends when the node says so, or when the process that started this one is gone."""
    parent, pause = os.getppid(), _SHORTEST_PAUSE
    while os.getppid() == parent:
        if renewal.is_due(node):
            renew()
        try:
            if may_start := not node.was_stopped():
                ensure_node(node)
            with node.post(path, body, headers, start=may_start, timeout=None) as response:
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
        except TielineError:
            pause = min(pause * 2, _LONGEST_PAUSE)
        time.sleep(pause)


def ensure_node(node: local.Local) -> None:
    """Starts it from another process: what that takes would double this one's memory for a whole session."""
    if connection := local.connect(node.home):
        connection.close()
    else:
        renewal.run([sys.executable, "-P", "-c", _START])
