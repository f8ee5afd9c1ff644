"""A large request gives way to the others. Time is counted in SQL statements, which no load changes."""

import asyncio
import json
import os
from dataclasses import replace
from functools import partial

import pytest

from tests.support.bus import Bus
from tieline import limits, pace
from tieline.doors import messages
from tieline.doors.callers import Caller
from tieline.doors.methods import METHODS
from tieline.errors import Invalid
from tieline.home import Home
from tieline.services.upkeep.pruning import Pruning
from tieline.store import steps
from tieline.store.database import Store
from tieline_proto import node_pb2 as api

SLICE = 20  # Statements.
MANY = 300


class Desk:
    """A node on a file, called through its door on an event loop."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.statements, self.longest = folder, 0, 0
        self.bus = Bus(path=str(folder / "db"), send_budget=0, loop_limit=0)
        (self.node,) = self.bus.nodes
        self.node.store.connection.pragma("synchronous", "off")
        self.lead, self.mate = self.node.seat("web#lead"), self.node.seat("web#mate")
        monkeypatch.setattr(pace, "clock", lambda: self.statements * pace.SLICE / SLICE)
        monkeypatch.setattr(limits, "CHUNK", 1_024)
        for name in ("each", "run"):
            monkeypatch.setattr(Store, name, self._counted(getattr(Store, name)))

    def _counted(self, method):
        def counted(*arguments):
            self.statements += 1
            return method(*arguments)

        return counted

    def call(self, agent, method, key="", **fields):
        row = METHODS[method]
        return self.node.api.call(row, replace(Caller(agent._seat), key=key), row.request_type(**fields))

    def run(self, work, meanwhile=lambda: None):
        """Notes the most statements in one turn of the loop, and calls `meanwhile` between turns."""

        async def watch():
            task, self.statements, self.longest = asyncio.ensure_future(work()), 0, 0
            while not task.done():
                before = self.statements
                await asyncio.sleep(0)
                self.longest = max(self.longest, self.statements - before)
                meanwhile()
            return task.result()

        return asyncio.run(watch())

    def backlog(self):
        sends = (self.lead.send("FACT", f"Build {n}.", to="web#mate", direct=True) for n in range(MANY))
        return [sent["id"] for sent in sends]

    def crowd(self):
        for number in range(MANY):
            self.node.seat(f"api#dev{number}")
        return [self.lead.send("REQUEST", f"Mend {number}.")["id"] for number in range(8)]

    def file(self):
        (path := self.folder / "file").write_bytes(os.urandom(MANY * limits.CHUNK))
        return path

    def send_file(self, path, key=""):
        return self.call(self.lead, "Send", key, type="FACT", text="This.", attach=[str(path)])

    def chunks(self, where="1"):
        return self.node.store.value(f"SELECT count(*) FROM journal WHERE kind = 'chunk' AND {where}")

    def prune(self):
        pruning = Pruning(Home(str(self.folder)), self.node.ctx, self.node.core.journal, lambda: None)
        return pruning.prune(api.PruneRequest(older_than=1))

    def on_disk(self):
        """Read by another process's means, as closing the file here would drop SQLite's locks."""
        return os.popen(f"cat '{self.folder}'/db* | od -An -v -tx1").read().replace("\n", "").replace(" ", "")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    made = Desk(tmp_path, monkeypatch)
    yield made
    made.node.store.close()


def gave_way(desk):
    return desk.longest <= 15 * SLICE and desk.statements > 2 * desk.longest


def test_reading_a_backlog_gives_way(desk):
    ids = desk.backlog()
    for method, fields in {
        "History": {"limit": 10**9},
        "Search": {"limit": 10**9, "words": "build"},
        "Inbox": {"limit": 10**9},
    }.items():
        page = desk.run(lambda: desk.call(desk.mate, method, **fields))  # noqa: B023
        assert [entry.id for entry in page.entries] == ids and gave_way(desk), method
    assert desk.mate.inbox() == []
    assert desk.run(lambda: desk.call(desk.mate, "Unread", count=MANY)).remaining and gave_way(desk)
    desk.run(lambda: desk.call(desk.mate, "MarkRead", ids=ids))
    assert gave_way(desk) and desk.mate.inbox() == []
    desk.bus.now += 60
    assert desk.run(desk.prune).entries == MANY and gave_way(desk)
    assert not desk.node.store.value("SELECT count(*) FROM parties")


def test_no_statement_of_a_prune_deletes_a_whole_backlog(desk, monkeypatch):
    desk.backlog()
    desk.mate.inbox(limit=MANY)
    desk.bus.now += 60
    run, changed = Store.run, []
    monkeypatch.setattr(Store, "run", lambda *arguments: changed.append(run(*arguments)) or changed[-1])
    assert desk.run(desk.prune).entries == MANY
    assert max(changed) < MANY / 4


def test_a_crowd_is_counted_whole_and_listed_within_a_bound(desk):
    asks = desk.crowd()
    desk.node.seat(f"api#dev{MANY - 1}").working(asks[-1])
    board = desk.run(lambda: desk.call(desk.lead, "Pending"))
    assert gave_way(desk)
    assert board.summary == f"1 of {8 * (MANY + 1)} working, {8 * (MANY + 1) - 1} not yet read"
    assert [len(ask.recipients) for ask in board.asks] == [MANY + 1] * 6 + [40] * 2
    assert board.asks[-1].recipients[0].state == "working" and asks[-1] in board.notices[0]
    gathered = desk.run(lambda: desk.call(desk.lead, "Gather", later=True))
    assert gave_way(desk) and gathered.asks == board.asks
    assert len(desk.run(lambda: desk.call(desk.lead, "Status", id=asks[-1])).recipients) == MANY + 1
    assert len(desk.run(lambda: desk.call(desk.lead, "Agents")).seats) == MANY + 2 and gave_way(desk)


def test_a_huge_limit_reads_no_more_than_fits_the_answer(desk, monkeypatch):
    desk.backlog()
    monkeypatch.setattr(limits, "REPLY_BYTES", 2_000)
    table, rows = desk.node.ctx.tables.entries, []
    monkeypatch.setattr(table, "_row", lambda *row, make=table._row: rows.append(row) or make(*row))
    page = desk.run(lambda: desk.call(desk.mate, "History", limit=10**9))
    assert page.remaining and len(rows) < MANY / 3


def test_a_view_sees_one_moment(desk):
    ids = desk.backlog()

    def erase_the_oldest():
        if desk.statements > 5 * SLICE:
            desk.node.do(desk.node.core.asks.erasing.erase, ids[0], "")

    page = desk.run(lambda: desk.call(desk.mate, "History", limit=MANY), erase_the_oldest)
    assert page.entries[0].text == "Build 0." != desk.mate.show(ids[0])["text"]
    assert not os.path.getsize(desk.folder / "db-wal")  # It could not be emptied under the view.


def test_two_readers_share_a_backlog_and_a_repeat_gets_its_first_page(desk):
    ids = desk.backlog()

    async def read():
        keys = ("one", "other", "one")
        return await asyncio.gather(*(desk.call(desk.mate, "Inbox", key, limit=MANY // 2) for key in keys))

    one, other, again = desk.run(read)
    assert sorted(entry.id for entry in (*one.entries, *other.entries)) == sorted(ids)
    assert again == one and desk.mate.inbox() == []


def test_an_entry_erased_while_it_is_indexed_leaves_no_words(desk):
    sent = desk.lead.send("FACT", "The password is swordfish.")
    history, next_terms = desk.node.core.history, desk.node.core.history._next_terms

    def erase_before_the_write():
        add = next_terms()
        return lambda: (desk.node.core.asks.erasing.erase(sent["id"], ""), add())

    history._next_terms = erase_before_the_write
    assert not desk.run(lambda: desk.call(desk.lead, "Search", words="swordfish")).entries


def test_a_large_file_is_sent_saved_withdrawn_and_erased_in_steps(desk):
    path = desk.file()

    async def send_twice():
        return await asyncio.gather(desk.send_file(path, "key"), desk.send_file(path, "key"))

    sent, again = desk.run(send_twice)
    assert gave_way(desk) and sent == again and desk.chunks() == MANY
    saved = desk.run(lambda: desk.call(desk.mate, "Save", id=sent.id, folder=str(desk.folder / "out")))
    assert gave_way(desk) and (desk.folder / saved.files[0]).read_bytes() == path.read_bytes()
    desk.run(lambda: desk.call(desk.lead, "Withdraw", id=sent.id))
    assert desk.longest < MANY / 3 and desk.chunks("lane IS NULL") == MANY
    desk.run(lambda: desk.call(desk.lead, "Withdraw", id=sent.id, erase=True))
    assert desk.longest < MANY / 3 and desk.chunks() == 0
    assert path.read_bytes()[-32:].hex() not in desk.on_disk()


def test_a_send_that_fails_halfway_through_its_files_leaves_none(desk):
    path, second = desk.file(), desk.folder / "second"
    second.write_text("Soon gone.")
    with pytest.raises(Invalid, match="Cannot attach"):
        desk.run(
            lambda: desk.call(desk.lead, "Send", type="FACT", text="Two.", attach=[str(path), str(second)]),
            lambda: desk.chunks() and second.unlink(missing_ok=True),
        )
    assert desk.chunks() == 0 and desk.mate.inbox() == []


def test_a_prune_leaves_the_files_of_a_send_that_is_under_way(desk):
    async def both():
        sending = asyncio.ensure_future(desk.send_file(desk.file()))
        while desk.chunks() < 3:
            await asyncio.sleep(0)
        desk.bus.now += 60
        await desk.prune()
        await sending

    desk.run(both)
    assert desk.chunks() == MANY


@pytest.mark.parametrize(("cut_short", "left"), [("send", 0), ("withdraw", MANY), ("erase", 0)])
def test_work_on_a_large_file_is_finished_after_a_crash(desk, tmp_path, cut_short, left):
    path, copy = desk.file(), tmp_path / "copy"
    sent = None if cut_short == "send" else desk.run(lambda: desk.send_file(path))

    def crash():
        if 0 < desk.chunks("lane IS NOT NULL") < MANY and not copy.exists():
            desk.node.store.run("VACUUM INTO ?", str(copy))

    def take_back():
        return desk.call(desk.lead, "Withdraw", id=sent.id, erase=cut_short == "erase")

    desk.run(take_back if sent else lambda: desk.send_file(path), crash)
    desk.node._path = str(copy)
    desk.node.restart()
    assert desk.chunks("lane IS NOT NULL")
    desk.run(lambda: steps.write(desk.node.store, desk.node.core.sweep))
    assert (desk.chunks("lane IS NOT NULL"), desk.chunks()) == (0, left)
    assert not desk.node.ctx.tables.chunks.loose()


def test_the_log_is_moved_in_a_thread_and_so_never_grows_long(desk):
    async def write_much():
        for number in range(10):
            await store.write(partial(store.set_meta, f"key {number}", bytes(1 << 20)))
            await store.move_log(past=0)

    store = desk.node.store
    asyncio.run(write_much())
    assert os.path.getsize(f"{store.path}-wal") < 3 << 20 < os.path.getsize(store.path)


def test_writes_that_arrive_a_turn_of_the_loop_apart_share_a_commit(desk):
    async def write(turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        await store.write(lambda: store.set_meta(f"key {turns}", 1))

    async def eight():
        await asyncio.gather(*map(write, range(8)))

    store, commits = desk.node.store, []
    store.connection.set_commit_hook(lambda: bool(commits.append(1)))
    asyncio.run(eight())
    assert len(commits) == 1 and store.meta("key 7")


def test_json_in_pieces_is_the_same_json():
    value = {"a": [{"text": '"é😀\n' * 50_000, "to": []}], "b": [*range(20)], "c": {}, "d": None}
    pieces = list(messages.encoded(value))
    assert json.loads(b"".join(pieces)) == value and max(map(len, pieces)) < 200_000
