"""Stores with a long history. The node's own services write the first entries, and the rest are copies."""

import asyncio
import functools
import hashlib
import os
import shutil
import time
from typing import NamedTuple

from bench import ours, texts
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.services.seats.sessions import Session
from tieline.settings import Settings
from tieline.store.database import Store
from tieline.store.migrate import migrations
from tieline_proto.node_pb2 import InboxRequest, SendRequest, Sent

ROOM_SEATS = 10
_WRITTEN = 10_000
_AGE = 20 * 86_400


class Size(NamedTuple):
    entries: int
    seats: int


NEW, USUAL, TENFOLD = Size(100, 50), Size(100_000, 50), Size(1_000_000, 500)


def seat_name(number):
    return f"project{number // ROOM_SEATS}#seat{number}"


def machine(lab, run, size):
    """A running node on a copy of the store, and the seconds that it took to start."""
    schema = hashlib.sha256(b"".join(file.read_bytes() for file in migrations())).hexdigest()[:8]
    if not (kept := run.stores / f"{size.entries}-{size.seats}-{schema}.db").exists():
        began = time.monotonic()
        (partial := kept.with_suffix(".partial")).unlink(missing_ok=True)
        fill(partial, size)
        partial.rename(kept)
        print(f"  (wrote {size.entries:,} entries in {time.monotonic() - began:.0f} s)", flush=True)
    made = lab.machine(up=False, **ours.SETTINGS)
    made.home.make()
    shutil.copy(kept, made.home.database)
    os.sync()
    began = time.perf_counter()
    made.up("--host", "desk")
    return made, time.perf_counter() - began


def fill(path, size):
    """Of every 20 entries, 9 are direct questions, 9 their answers and 2 broadcasts. All are read."""
    store = Store(str(path))
    # Nothing depends on the file until it is whole.
    for pragma, value in (("journal_mode", "memory"), ("synchronous", "off"), ("cache_size", -1_000_000)):
        store.connection.pragma(pragma, value)
    written, now = min(size.entries, _WRITTEN), time.time() - _AGE - 86_400
    settings = Settings(send_budget=0, loop_limit=0)
    core = assembly.core(Context(store, settings, now=lambda: now))
    with store.transaction():
        seats = [_seat(core, number) for number in range(size.seats)]
        for number in range(0, written, 2):
            now += 2 * _AGE / size.entries
            _exchange(core, seats, number)
        for seat in seats:
            core.inbox.read(core.seats.get(seat.name), InboxRequest(limit=written))
        _repeat(store, size.entries // written)
        store.run("UPDATE seats SET seen_at = ?", time.time())
        store.run("DELETE FROM twins")
    asyncio.run(core.history.index())
    store.close()


def _repeat(store, times):
    """Copies the history under new ids, each copy after the one before."""
    head, span = store.value("SELECT max(seq) FROM journal"), _AGE // times
    for table in ("journal", "entries", "inbox", "addressees", "parties", "requests"):
        store.run(f"CREATE TEMP TABLE first AS SELECT * FROM {table}")
        names = store.column("SELECT name FROM pragma_table_info(?)", table)
        for copy in range(1, times):
            columns = ", ".join(_moved(name, f"{copy:04x}", copy * head, copy * span) for name in names)
            store.run(f"INSERT INTO {table} SELECT {columns} FROM first")
        store.run("DROP TABLE first")


def _moved(column, mark, positions, seconds):
    if column in ("id", "entry", "re", "thread", "key"):
        # A first id that happens to end as a copy's does would meet itself.
        return f"substr({column}, 1, 12) || iif(substr({column}, 13) = '{mark}', '0000', '{mark}')"
    shifts = {"seq": positions, "arrival": positions, "rank": seconds * 10**6}
    shift = seconds if column.split("_")[-1] == "at" else shifts.get(column)
    return f"{column} + {shift}" if shift else column


def _seat(core, number):
    project, name = seat_name(number).split("#")
    return core.attendance.take(
        Session("", "/", project=project, seat=name, rooms=(f"room{number // ROOM_SEATS}",))
    )


def _exchange(core, seats, number):
    def send(seat, number, reply=False, **fields):
        request = SendRequest(text=texts.numbered(number), **fields)
        work = functools.partial(core.sending.send, seat, request, reply=reply)
        return core.replays.once(seat, core.ctx.new_id(), "Reply" if reply else "Send", request, Sent, work)

    one = seats[(turn := number // 2) // 10 % len(seats)]
    other = seats[(turn // 10 + 1 + turn % 10) % len(seats)]
    if turn % 10:
        asked = send(one, number, type="QUESTION", to=[other.name], direct=True)
        send(other, number + 1, reply=True, re=asked.id)
    else:
        send(one, number, type="FACT")
        send(other, number + 1, type="FACT")
