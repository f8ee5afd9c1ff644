import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from tests.support.postgres import sql
from tests.sync.spool_contract import AB, MESH, ROOM_FOR_THREE, A, B, SpoolContract, ends, put, put_card
from tieline_relay.postgres import database
from tieline_relay.postgres.database import Database
from tieline_relay.postgres.storage import PostgresSpool
from tieline_relay.spool.base import Pair, PutResult
from tieline_relay.sync.journal import NotStored


@pytest.fixture
def open_spool(url):
    opened = []

    def open_one(**options):
        opened.append(PostgresSpool(Database(url), **options))
        return opened[-1]

    yield open_one
    for spool in opened:
        spool.close()


class TestPostgresSpool(SpoolContract):
    pass


def test_a_flush_outlasts_a_crash_for_every_process_and_is_never_claimed_after_one(server, open_spool):
    one, other = open_spool(), open_spool()
    put(one, 0, 1)
    put(other, 1, 2)
    one.flush()
    put(one, 2, 3)
    server.crash()
    server.start()
    for _ in range(2):
        with pytest.raises(NotStored):
            one.flush()
    assert ends(open_spool())[:2] == [1, 2]


def test_processes_that_write_at_once_keep_to_the_quota_together(open_spool):
    def fill(number):
        spool = open_spool()
        spool.limit(MESH, 10 * ROOM_FOR_THREE)
        return [put(spool, n, n + 1, route=Pair(MESH, f"{number}" * 32, B)) for n in range(20)]

    with ThreadPoolExecutor(4) as pool:
        outcomes = [outcome for some in pool.map(fill, range(4)) for outcome in some]
    spool = open_spool()
    held = sum(len(ends(spool, Pair(MESH, f"{number}" * 32, B))) for number in range(4))
    assert held == outcomes.count(PutResult.KEPT)
    assert 9 * ROOM_FOR_THREE < spool.size(MESH) <= 10 * ROOM_FOR_THREE


def test_a_process_hears_what_others_keep_and_nothing_else(url, open_spool):
    async def story():
        with closing(Database(url)) as mine:
            sibling = open_spool()
            put(PostgresSpool(mine), 0, 1)
            put(sibling, 1, 2)
            put_card(sibling, 5)
            put_card(sibling, 4)
            sibling.note_unlinked(MESH, A, "never linked")
            put(sibling, 2, 3)
            heard = []
            async for notice in mine.notices():
                heard.append(json.loads(notice)[1:])
                if len(heard) == 3:
                    break
            return heard

    assert asyncio.run(story()) == [[*AB, 0, 2], [MESH, B, A, 0, 0], [*AB, 0, 3]]


def test_a_refused_statement_undoes_its_transaction_and_keeps_the_connection(url, open_spool):
    spool = open_spool()
    put(spool, 0, 1)
    sql(url, "ALTER TABLE tieline.parcels ADD CHECK (upto <> 2)")
    with pytest.raises(NotStored) as refusal:
        put(spool, 0, 2)
    assert "Failing row" not in str(refusal.value)
    assert ends(spool) == [1]


def test_a_frozen_server_is_given_up_on(url, open_spool, monkeypatch):
    with closing(Database(url)) as connection:
        backend = psutil.Process(connection.run("SELECT pg_backend_pid()")[0][0])
        monkeypatch.setattr(database, "SILENCE", 0.3)
        backend.suspend()
        try:
            with pytest.raises(NotStored):
                put(PostgresSpool(connection), 0, 1)
        finally:
            backend.resume()
        assert connection.fault


def test_a_process_frozen_inside_a_transaction_does_not_hold_up_its_mesh_for_good(url, open_spool):
    with closing(Database(url)) as frozen, pytest.raises(NotStored), frozen.transaction(MESH, synced=False):
        outcome = put(open_spool(), 0, 1)
    assert outcome is PutResult.KEPT


def test_a_server_that_turns_read_only_counts_as_lost(url):
    with closing(Database(url)) as connection:
        connection.run("SET default_transaction_read_only = on")
        with pytest.raises(NotStored, match="read-only"):
            put(PostgresSpool(connection), 0, 1)
        assert connection.fault
