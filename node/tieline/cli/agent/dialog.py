"""The hook that waits at a permission dialog. If it prints nothing, the keyboard decides."""

import json
import os
import sys
import time

from tieline import local
from tieline.cli.agent.faults import log
from tieline.errors import TielineError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PAUSE = 0.5
_PATIENCE = 15.0  # Seconds without a node, after which a hook that may be hiding its dialog ends.


def wait(harness: str, event: bytes) -> int:
    node, dialog = local.Local(), os.urandom(8).hex()
    parent, heard_at, may_hide = os.getppid(), time.monotonic(), True
    while os.getppid() == parent and not (may_hide and time.monotonic() > heard_at + _PATIENCE):
        is_held, order = False, {}
        try:
            with node.post(
                f"/hook/{harness}/dialog/{dialog}", event, start=not node.was_stopped(), timeout=_PATIENCE
            ) as response:
                if response.status != 200:
                    if refusal := response.read():
                        log(f"hook {harness}", refusal.decode(errors="replace"))
                    return 0
                for order in map(json.loads, iter(response.chunk, b"")):
                    if "may_hide" in order:
                        is_held, may_hide = True, order["may_hide"]
                        response.connection.settimeout(None)
            if "error" not in order and ("output" not in order or _hand_over(node, dialog, order)):
                return 0
        except local.NotRunning:
            if may_hide:
                return 0
        except TielineError:
            pass
        if is_held:
            heard_at = time.monotonic()
        time.sleep(_PAUSE)
    return 0


def _hand_over(node: local.Local, dialog: str, order: "dict[str, Any]") -> bool:
    """A yes that has grown old on its way here, as in a sleep of the machine, is not handed over."""
    if order["verdict"] == "allow" and time.time() > order["until"]:
        return False
    os.write(sys.stdout.fileno(), json.dumps(order["output"]).encode())
    try:
        node.post(f"/taken/{dialog}/{order['verdict']}", b"", start=False, timeout=_PATIENCE).close()
    except TielineError as error:
        log("hook", f"the answer to dialog {dialog} was handed over, but the node was not told: {error}")
    return True
