"""Has trees made in a process of their own. A text is a peer's, and may keep a parser busy for minutes."""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

_PROGRAM = (sys.executable, "-P", "-m", "tieline.services.operator.markup.trees")
_LONGEST_TREE = 16 * 1024 * 1024  # Bytes.
_AS_WRITTEN = b"null"
PATIENCE = 10.0  # Seconds for one text.
_IDLE = 120.0  # Seconds after which the process is ended.


class Renderer:
    def __init__(self) -> None:
        self._process: Process | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def tree(self, text: str, name: str) -> bytes:
        """JSON, as `trees.of` gives it."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            line = b""
            try:
                with suppress(OSError, ValueError):
                    async with asyncio.timeout(PATIENCE):
                        line = await self._ask(json.dumps([text, name]).encode())
            finally:
                if not line.endswith(b"\n"):
                    self.close()
            self._idle = asyncio.get_running_loop().call_later(_IDLE, self.close)
            return line if self._process else _AS_WRITTEN

    def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
        self._process = None

    async def _ask(self, request: bytes) -> bytes:
        self._process = process = self._process or await asyncio.create_subprocess_exec(
            *_PROGRAM, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=_LONGEST_TREE
        )
        assert process.stdin and process.stdout
        process.stdin.write(request + b"\n")
        return await process.stdout.readline()
