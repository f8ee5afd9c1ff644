"""The `command` back end: one run of the user's program for each entry, with no shell."""

import asyncio
import contextlib
import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from tieline.services.triage.backend import ANSWER_BYTES, TriageError, quote, read_answer, write_question

RUNS_AT_ONCE = 4


class Command:
    def __init__(self, argv: Sequence[str]) -> None:
        self._argv = argv
        self._slots = asyncio.Semaphore(RUNS_AT_ONCE)
        self._running: set[asyncio.subprocess.Process] = set()

    async def rule_out(self, text: str, seats: Mapping[str, str]) -> frozenset[str]:
        if not self._argv:
            raise TriageError("triage_command is empty; run `tieline triage command -- PROGRAM`")
        async with self._slots:
            # A program may read none of its input, so that is a file and not a pipe that could fill.
            with tempfile.TemporaryFile() as question:
                question.write(write_question(text, seats))
                question.seek(0)
                return read_answer(await self._run(question), seats)

    async def close(self) -> None:
        for process in self._running:
            _end(process)

    async def _run(self, question: IO[bytes]) -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *self._argv,
                stdin=question,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=Path.home(),
                start_new_session=True,
            )
        except OSError as error:
            raise TriageError(f"cannot run {self._argv[0]}: {error.strerror}; check the command") from error
        self._running.add(process)
        try:
            output, complaint = await asyncio.gather(
                self._read(process, process.stdout), self._read(process, process.stderr)
            )
            status = await process.wait()
        finally:
            self._running.discard(process)
            _end(process)
            await process.wait()
        if max(len(output), len(complaint)) > ANSWER_BYTES:
            raise TriageError(f"{self._argv[0]} wrote more than {ANSWER_BYTES} bytes; check the command")
        if status:
            raise TriageError(f"{self._argv[0]} ended with status {status}: {quote(complaint or output)}")
        return output

    @staticmethod
    async def _read(process: asyncio.subprocess.Process, stream: asyncio.StreamReader | None) -> bytes:
        assert stream
        data = bytearray()
        while chunk := await stream.read(ANSWER_BYTES):
            data += chunk
            if len(data) > ANSWER_BYTES:
                _end(process)
        return bytes(data)


def _end(process: asyncio.subprocess.Process) -> None:
    """The program leads its own process group, so whatever it started ends with it."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
