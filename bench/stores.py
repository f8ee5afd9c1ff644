"""Stores with a long history, written by the node's own services in this process."""

import asyncio
import hashlib
import os
import shutil
import time
from typing import NamedTuple

from bench import ours, texts
from tieline import local
from tieline.services.context import Context
from tieline.services.core import Core
from tieline.services.sessions import Session
from tieline.settings import Settings
from tieline.store.database import Store
from tieline.store.migrate import migrations
from tieline_proto.node_pb2 import InboxRequest, SendRequest

ROOM_SEATS = 10
_STEP = 5_000  # Entries in one transaction.


class Size(NamedTuple):
    entries: int
    seats: int


NEW, USUAL, TENFOLD = Size(100, 50), Size(100_000, 50), Size(1_000_000, 500)


def seat_name(number):
    return f"project{number // ROOM_SEATS}#seat{number}"


def machine(lab, run, size):
    """A running node on a copy of the store, and the seconds that it took to start."""
    schema = hashlib.sha256("".join(migrations()).encode()).hexdigest()[:8]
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
    made.up()
    return made, time.perf_counter() - began


def fill(path, size):
    """Of every 20 entries, 9 are direct questions, 9 their answers and 2 broadcasts. All are read."""
    store = Store(str(path))
    # Nothing depends on the file until it is whole.
    for pragma, value in (("journal_mode", "memory"), ("synchronous", "off"), ("cache_size", -1_000_000)):
        store.connection.pragma(pragma, value)
    now = time.time() - 20 * 86_400
    core = Core(Context(store, Settings(send_budget=0, loop_limit=0), now=lambda: now))
    with store.transaction():
        seats = [_seat(core, number) for number in range(size.seats)]
    for start in range(0, size.entries, _STEP):
        with store.transaction():
            for number in range(start, min(start + _STEP, size.entries), 2):
                now += 19 * 86_400 * 2 / size.entries
                _exchange(core, seats, number)
            for seat in seats:
                core.inbox.read(core.seats.get(seat.name), InboxRequest(limit=_STEP))
            core.copies.sweep()
    asyncio.run(core.history.index())
    with store.transaction():
        store.run("UPDATE seats SET seen_at = ?", time.time())
    store.close()


def _seat(core, number):
    project, name = seat_name(number).split("#")
    return core.seats.take(
        Session("", "/", project=project, seat=name, rooms=(f"room{number // ROOM_SEATS}",))
    )


def _exchange(core, seats, number):
    def send(seat, number, reply=False, **fields):
        request = SendRequest(text=texts.numbered(number), request_id=local.request_id(), **fields)
        return core.sending.send(seat, request, reply=reply)

    one = seats[(turn := number // 2) // 10 % len(seats)]
    other = seats[(turn // 10 + 1 + turn % 10) % len(seats)]
    if turn % 10:
        asked = send(one, number, type="QUESTION", to=[other.name], direct=True)
        send(other, number + 1, reply=True, re=asked.id)
    else:
        send(one, number, type="FACT")
        send(other, number + 1, type="FACT")
