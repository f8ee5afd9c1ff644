"""The relay's two SQLite files, as the first release wrote them, under a release with more migrations."""

import shutil
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tieline_relay.service import sqlite as store
from tieline_relay.spool import sqlite as spool
from tieline_relay.sync.journal import NotStored

FROZEN = Path(__file__).parents[1] / "fixtures/v1/relay/folder"
FILES = {
    "relay.db": (store, store.SqliteRelayStore, "records"),
    "spool.db": (spool, spool.SqliteSpool, "parcels"),
}


def value(path, sql):
    with closing(apsw.Connection(str(path))) as connection:
        return connection.execute(sql).get


@pytest.fixture(params=FILES)
def old(request, tmp_path):
    return Path(shutil.copy(FROZEN / request.param, tmp_path)), *FILES[request.param]


def test_each_missing_step_runs_once_and_the_rows_stay(old, monkeypatch):
    path, module, opened, table = old
    rows = value(path, f"SELECT count(*) FROM {table}")
    later = ["CREATE TABLE later (n)", lambda file: file.run(f"INSERT INTO later SELECT 1 FROM {table}")]
    monkeypatch.setattr(module, "_MIGRATIONS", [*module._MIGRATIONS, *later])
    for _ in range(2):
        opened(path).close()
    assert value(path, "SELECT count(*) FROM later") == rows > 0
    assert value(path, "PRAGMA user_version") == len(module._MIGRATIONS)


def test_a_step_that_fails_leaves_the_old_file_as_old(old, monkeypatch):
    path, module, opened, table = old
    monkeypatch.setattr(module, "_MIGRATIONS", [*module._MIGRATIONS, f"DELETE FROM {table}", "nonsense"])
    with pytest.raises(NotStored):
        opened(path)
    assert value(path, "PRAGMA user_version") == 1
    assert value(path, f"SELECT count(*) FROM {table}")


def test_a_running_spool_never_stamps_the_file_with_its_own_version(tmp_path):
    with closing(spool.SqliteSpool(tmp_path / "spool.db")) as running:
        value(tmp_path / "spool.db", "PRAGMA user_version = 99")
        running.flush()
    assert value(tmp_path / "spool.db", "PRAGMA user_version") == 99
