"""Work on the chunks of large files, a chunk or two to a transaction. A few chunks need no such care."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO, TypeVar

from tieline import limits
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.store import steps
from tieline.store.journal import Loose, Piece
from tieline.store.slow import Once

T = TypeVar("T")
Reader = Callable[[BinaryIO], Iterator[tuple[bytes, bytes]]]  # Gives a file's chunks, each with its digest.
STOWING = "stowing"
_FEW = 2


@dataclass
class Bulk:
    ctx: Context
    _under_way: Counter[Loose] = field(default_factory=Counter)

    def stow(self, name: str, size: int, entry_id: str, take: Callable[[Reader], T], once: Once | None) -> T:
        """Stores a send's files between two attempts at it, the first of which has passed every check.

        They go again if the entry does not follow.
        """
        if once is None or size <= _FEW * limits.CHUNK:
            return take(_read)
        loose = Loose(STOWING, entry_id)

        def job() -> T:
            self._under_way[loose] += 1
            once.tidying.append(partial(self._end_stowing, loose))
            self.ctx.tables.chunks.set_loose(loose, True)
            return take(read_in_steps)

        return once.result(f"{name} {entry_id}", job, partial(steps.write, self.ctx.store))

    def each(
        self,
        items: Sequence[T],
        work: Callable[[T], None],
        then: Callable[[], None] = lambda: None,
        loose: Loose | None = None,
    ) -> None:
        """Many are done after this transaction. With `loose`, what is cut short shows in `left_over`."""
        table = self.ctx.tables.chunks

        def in_steps() -> None:
            self._under_way.update([loose] if loose else [])
            try:
                for item in items:
                    work(item)
                    steps.may_commit()
                then()
                if loose:
                    table.set_loose(loose, False)
            finally:
                self._under_way -= Counter([loose] if loose else [])

        if len(items) > _FEW:
            if loose:
                table.set_loose(loose, True)
            steps.afterwards(self.ctx.store, in_steps, must=loose is not None)
            return
        for item in items:
            work(item)
        then()

    def left_over(self) -> list[Loose]:
        """What a crash or a full disk cut short."""
        return [loose for loose in self.ctx.tables.chunks.loose() if loose not in self._under_way]

    def drop(self, piece: Piece) -> None:
        self.ctx.tables.chunks.remove(piece.digest, piece.seq)
        self.ctx.tables.journal.remove(piece.seq)

    def drop_unsent(self, loose: Loose) -> None:
        tables = self.ctx.tables
        tables.chunks.set_loose(loose, False)
        if not (tables.entries.get(loose.entry) or tables.parked.holds(loose.entry)):
            self.each(tables.chunks.of_entry(loose.entry, HERE, ())[::-1], self.drop, loose=loose)

    def _end_stowing(self, loose: Loose) -> None:
        self._under_way.pop(loose, None)
        self.drop_unsent(loose)


def read_in_steps(source: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    return iter(partial(steps.in_thread, partial(_chunk, source)), None)


def _read(source: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    return iter(partial(_chunk, source), None)


def _chunk(source: BinaryIO) -> tuple[bytes, bytes] | None:
    data = source.read(limits.CHUNK)
    return (data, hashlib.sha256(data).digest()) if data else None
