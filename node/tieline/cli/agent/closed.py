"""The MCP server of a session that may use no node. It has no tools, which a harness takes quietly."""

import json
import sys

from tieline import limits, version
from tieline.cli.agent.exchange import INVALID_REQUEST, failure

_UNKNOWN_METHOD = -32601


def serve(why: str) -> int:
    while line := sys.stdin.buffer.readline(limits.STDIN_BYTES):
        try:
            message = json.loads(line)
            number, method = message["id"], message["method"]
            asked = message["params"]["protocolVersion"] if method == "initialize" else ""
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        server = {"name": "tieline", "version": version.__version__}
        results = {
            "initialize": {"protocolVersion": asked, "capabilities": {"tools": {}}, "serverInfo": server},
            "tools/list": {"tools": []},
            "ping": {},
        }
        if (result := results.get(str(method))) is None:
            answer = failure(number, INVALID_REQUEST if method == "tools/call" else _UNKNOWN_METHOD, why)
        else:
            answer = {"jsonrpc": "2.0", "id": number, "result": result}
        print(json.dumps(answer), flush=True)
    return 0
