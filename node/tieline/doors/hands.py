"""The hands of a caller whose files the node cannot see. `tieline/afar/hands.py` is the other end.

Whatever comes back is that caller's word, and is checked by whoever asked.
"""

import asyncio
import base64
import secrets
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from tieline import errors, limits

Json = dict[str, Any]


@dataclass
class _Chore:
    line: Json
    give: Path | None
    take: BinaryIO | None
    most: int
    done: asyncio.Future[Json]


class Hands:
    def __init__(self) -> None:
        self.id = secrets.token_hex(16)
        self._next = asyncio.Queue[_Chore]()
        self._chore: _Chore | None = None
        self._is_gone = False

    async def do(
        self, chore: str, *given: object, give: Path | None = None, take: Path | None = None, most: int = 0
    ) -> Any:
        """The file `give` goes with it. What comes back, up to `most` bytes, is put into `take`."""
        if self._is_gone or self._chore:
            raise errors.Unavailable("The client stopped handling its files. Try again.")
        file = take.open("wb") if take else None
        try:
            done = asyncio.get_running_loop().create_future()
            self._chore = _Chore({"chore": chore, "with": given}, give, file, most, done)
            self._next.put_nowait(self._chore)
            told = await done
        finally:
            self._chore = None
            if file:
                file.close()
        if "error" in told:
            raise errors.named(str(told.get("kind")), str(told["error"]))
        return told.get("result")

    async def lines(self) -> AsyncGenerator[Json]:
        yield {"id": self.id}
        while True:
            chore = await self._next.get()
            if chore.give:
                with chore.give.open("rb") as file:
                    while data := file.read(limits.CHUNK):
                        yield {"data": base64.b64encode(data).decode()}
            yield chore.line

    def take(self, data: bytes) -> None:
        if not (self._chore and (file := self._chore.take)):
            raise errors.Invalid("No file was asked for.")
        if file.tell() + len(data) > self._chore.most:
            raise errors.TooLarge(
                f"A file is past the limit of {self._chore.most >> 20} MiB. Compress or split it."
            )
        file.write(data)

    def finish(self, told: Json) -> None:
        if self._chore and not self._chore.done.done():
            self._chore.done.set_result(told)

    def leave(self) -> None:
        self._is_gone = True
        self.finish(errors.describe(errors.Unavailable("The client stopped handling its files. Try again.")))


class AllHands:
    """Each is known by a secret id, for as long as its connection is open."""

    def __init__(self) -> None:
        self._open: dict[str, Hands] = {}

    def get(self, name: str) -> Hands | None:
        if name and name not in self._open:
            raise errors.Interrupted("The node restarted during this request. Try again.")
        return self._open.get(name)

    async def serve(self) -> AsyncGenerator[Json]:
        with self._opened() as hands:
            async for line in hands.lines():
                yield line

    @contextmanager
    def _opened(self) -> Iterator[Hands]:
        hands = Hands()
        self._open[hands.id] = hands
        try:
            yield hands
        finally:
            del self._open[hands.id]
            hands.leave()
