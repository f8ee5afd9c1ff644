"""Restoring a backup, with no node running. Nothing that this machine did later is undone, if it is known.

A sound state that grew out of the backup already holds all of that, so it stays and is filled up from the
backup. Any other is set aside: the backup takes its place, and what can still be read is done again on it.
"""

import filecmp
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tieline.errors import Unavailable
from tieline.home import Home
from tieline.rules import entries
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.history import History
from tieline.services.mail.publish import Publishing
from tieline.services.mesh.restoring import carry_over
from tieline.services.upkeep import backup, folder
from tieline.services.upkeep.recall import recall
from tieline.services.upkeep.salvage import Salvage
from tieline.store import file
from tieline.store.database import DAMAGE, Store
from tieline.store.lanes import LaneStore
from tieline.store.tables import Tables


@dataclass
class Services:
    """What a restore needs of a node that is built on a store."""

    history: History
    publishing: Publishing
    attachments: Attachments


@dataclass
class Restored:
    set_aside: str | None
    notices: list[str]


def restore(home: Home, unpacked: Home, build: Callable[[Context], Services]) -> Restored:
    with closing(Store(unpacked.database)) as restored, _present(home) as (present, is_sound):
        kept, notices = combine(restored, present, lambda store: build(Context(store)), is_sound=is_sound)
        stays = kept is present
        is_this_machines = stays or (present is not None and is_same_machine(present, restored))
    leaving, coming = [], []
    if not stays:
        # A write-ahead log belongs to its database, and would corrupt another.
        leaving, coming = [home.database + suffix for suffix in ("", "-wal", "-shm")], [unpacked.database]
    keeps_settings = is_this_machines or (not is_sound and os.path.exists(home.file("used")))
    if not (keeps_settings and os.path.exists(home.config) and backup.has_sound_settings(home)):
        leaving.append(home.config)
        coming.append(unpacked.config)
    elif os.path.exists(unpacked.config) and not filecmp.cmp(home.config, unpacked.config, shallow=False):
        notices.append(f"The settings in {home.config} stay, as they are newer than the backup's.")
    aside = _set_aside(home, leaving)
    for path in filter(os.path.exists, coming):
        os.rename(path, home.file(os.path.basename(path)))
    if aside:
        notices.append(f"What was here before is in {aside}, until `tieline prune` or `leave` deletes it.")
    return Restored(aside, notices)


def combine(
    restored: Store, present: Store | None, build: Callable[[Store], Services], *, is_sound: bool
) -> tuple[Store, list[str]]:
    """Gives the store that is to be the machine's, and what to tell the person."""
    if present and is_sound and continues(present, restored):
        return present, _fill_up(build(present), restored)
    return restored, _take_over(build(restored), present) + carry_over(restored, present)


def continues(present: Store, restored: Store) -> bool:
    """Whether the backup's last event happened in the present state too. A chunk can go without a trace.

    A pruned event has no position, and a restore may have moved it. So one that is left must agree too.
    """
    last = Tables(restored).journal.last_but_chunks()
    left = Tables(present).journal.last_but_chunks(last)
    return _has_happened(present, restored, last) and (not left or _has_happened(restored, present, left))


def is_same_machine(present: Store, restored: Store) -> bool:
    try:
        device = restored.meta("lanes_device")
        if device != present.meta("lanes_device"):
            return False
        return bool(device) or _has_happened(present, restored, Tables(restored).journal.tail())
    except DAMAGE:
        return False


def _fill_up(present: Services, restored: Store) -> list[str]:
    count = recall(present.history, Tables(restored))
    return [
        "The state here is sound and newer than the backup, so all of it stays.",
        f"Pruned entries that are back in the history: {count:,}.",
    ]


def _take_over(restored: Services, before: Store | None) -> list[str]:
    store = restored.history.ctx.store
    journal = restored.history.ctx.tables.journal
    last = journal.row(journal.head())
    since = f"after {entries.stamp(last.at)}" if last else "after the backup"
    lost = (
        f"Whatever this machine sent, answered, withdrew or read {since} is not known here. "
        "Check `tieline pending` and `tieline inbox` for work that is already done or called off."
    )
    if before is None or not is_same_machine(before, store):
        return [lost]
    salvage = Salvage(restored.publishing, restored.attachments, Tables(before), LaneStore(before))
    try:
        start = journal.last_but_chunks() if _is_at_same_place(before, store) else 0
        salvage.run(start, LaneStore(before).end())
    except (*DAMAGE, Unavailable):
        return [lost]
    notices = [
        f"Carried over from the state that was here: {salvage.entries:,} entries and "
        f"{salvage.withdrawals:,} withdrawals of this machine's own, and what its seats had read.",
        f"Its calls, seats and rooms are as they were in the backup. Peers resend what they sent {since}.",
    ]
    if salvage.unreadable:
        notices.append(
            f"{salvage.unreadable:,} records of that state could not be read, so later sends, answers or "
            "withdrawals may be missing. Check `tieline pending` and `tieline inbox`."
        )
    return notices


def _has_happened(present: Store, restored: Store, seq: int) -> bool:
    row, tables = Tables(restored).journal.row(seq), Tables(present)
    if not row:
        return False
    there = tables.journal.row(seq)
    if there:
        return (there.author, there.event.id) == (row.author, row.event.id)
    return tables.pruned.has(row.author, row.event.id)


def _is_at_same_place(before: Store, restored: Store) -> bool:
    with suppress(*DAMAGE):
        return continues(before, restored)
    return False


@contextmanager
def _present(home: Home) -> Iterator[tuple[Store | None, bool]]:
    """The state that is here, if it opens at all, and whether it is sound."""
    store = None
    if folder.has_database(home):
        with suppress(Unavailable, OSError):
            store = Store(home.database)
    if store is None:
        yield None, False
        return
    with closing(store):
        yield store, not file.damage(home.database, thorough=True)


def _set_aside(home: Home, paths: list[str]) -> str | None:
    if not (present := [Path(path) for path in paths if os.path.exists(path)]):
        return None
    aside = tempfile.mkdtemp(prefix=time.strftime(f"{Home.SET_ASIDE}%Y%m%d-"), dir=home.path)
    for path in present:
        path.rename(Path(aside, path.name))
    return aside
