"""The `local` back end: a worker process that keeps the model loaded and answers a line at a time.

In a process of its own, the model's native code can neither stall the node nor take it down.
"""

import asyncio
import contextlib
import sys
import time
from collections.abc import Mapping

from tieline.services.wake.triage.backend import ANSWER_BYTES, TriageError, read_answer, write_question

WORKER = "tieline.services.wake.triage.worker"
HUNG_SECONDS = 60


class Local:
    def __init__(self, model: str) -> None:
        self._model = model
        self._turn = asyncio.Lock()
        self._worker: asyncio.subprocess.Process | None = None
        self._asked_at: float | None = None
        self._closed = False

    async def rule_out(self, text: str, seats: Mapping[str, str]) -> frozenset[str]:
        async with self._turn:
            # A time-out leaves the worker running, or a model slower to load than that would never
            # load. The answer that it still owes belongs to an earlier entry.
            if self._worker and self._asked_at is not None:
                try:
                    async with asyncio.timeout(max(self._asked_at + HUNG_SECONDS - time.monotonic(), 0.1)):
                        await self._answer(self._worker)
                except (TimeoutError, TriageError):
                    await self._stop()
            if not self._worker or self._worker.returncode is not None:
                self._worker = await self._start()
            assert self._worker.stdin
            self._asked_at = time.monotonic()
            self._worker.stdin.write(write_question(text, seats))
            return read_answer(await self._answer(self._worker), seats)

    async def close(self) -> None:
        self._closed = True
        await self._stop()

    async def _start(self) -> asyncio.subprocess.Process:
        if self._closed:
            raise TriageError("the settings changed while the entry was being weighed")
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", WORKER, self._model, stdin=pipe, stdout=pipe, limit=ANSWER_BYTES
        )

    async def _answer(self, worker: asyncio.subprocess.Process) -> bytes:
        assert worker.stdout
        line = await worker.stdout.readline()
        self._asked_at = None
        if not line:
            status = await worker.wait()
            raise TriageError(f"the model's process ended with status {status}; see the node's log")
        return line

    async def _stop(self) -> None:
        worker, self._worker, self._asked_at = self._worker, None, None
        if worker:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
