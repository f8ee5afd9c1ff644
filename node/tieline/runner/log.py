"""What a run said and did, in the file that `tieline logs` shows."""

import os
import time

from tieline import limits
from tieline.rules import text


class Log:
    def __init__(self, path: str, *, echo: bool = False) -> None:
        self._path, self._echo = path, echo

    def write(self, who: str, words: str) -> None:
        """Further lines are indented, so that none of an agent's can pass for the runner's."""
        if len(words) > limits.RUN_LOG_ITEM:
            half = limits.RUN_LOG_ITEM // 2
            words = f"{words[:half]}\n[{len(words) - 2 * half:,} characters left out]\n{words[-half:]}"
        body = text.safe(words.strip()).replace("\n", "\n    ")
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {who}: {body}\n"
        if self._echo:
            print(line, end="", flush=True)
        try:
            with open(self._path, "a", encoding="utf-8", errors="backslashreplace") as file:
                if who == "tieline" or os.fstat(file.fileno()).st_size < limits.RUN_LOG_BYTES:
                    file.write(line)
        except OSError:
            pass  # A full disk must not also cost the answer.

    def note(self, words: str) -> None:
        self.write("tieline", words)
