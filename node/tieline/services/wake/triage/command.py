"""The `command` back end: one run of the user's program for each entry, with no shell."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from tieline.services.wake.triage.backend import ANSWER_BYTES, TriageError, quote, read_answer, write_question

RUNS_AT_ONCE = 4
SIZE_CHECK_SECONDS = 0.05


class Command:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(RUNS_AT_ONCE)

    async def rule_out(self, argv: Sequence[str], text: str, seats: Mapping[str, str]) -> frozenset[str]:
        if not argv:
            raise TriageError("triage_command is empty; run `tieline triage command -- PROGRAM`")
        # Files stand in for pipes, which a program's stray child could hold open past any time-out.
        async with self._slots:
            with TemporaryFile() as question, TemporaryFile() as output, TemporaryFile() as errors:
                question.write(write_question(text, seats))
                question.seek(0)
                status = await self._run(argv, question, output, errors)
                if status:
                    complaint = quote(_read(errors) or _read(output))
                    raise TriageError(f"{argv[0]} ended with status {status}: {complaint}")
                return read_answer(_read(output), seats)

    async def _run(
        self, argv: Sequence[str], question: IO[bytes], output: IO[bytes], errors: IO[bytes]
    ) -> int:
        program = argv[0]
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                stdin=question,
                stdout=output,
                stderr=errors,
                cwd=Path.home(),
                start_new_session=True,
            )
        except OSError as error:
            raise TriageError(f"cannot run {program}: {error.strerror}; check the command") from error
        ended = asyncio.create_task(process.wait())
        try:
            while not ended.done():
                await asyncio.wait([ended], timeout=SIZE_CHECK_SECONDS)
                if any(os.fstat(file.fileno()).st_size > ANSWER_BYTES for file in (output, errors)):
                    raise TriageError(f"{program} wrote more than {ANSWER_BYTES} bytes; check the command")
            return await ended
        finally:
            _end(process)
            await ended


def _read(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(ANSWER_BYTES)


def _end(process: asyncio.subprocess.Process) -> None:
    """The program leads its own process group, so whatever it started ends with it."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
