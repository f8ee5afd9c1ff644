import apsw
import pytest

from tests.sync.spool_contract import SpoolContract, ends, put
from tieline_relay.spool.sqlite import SqliteSpool
from tieline_relay.sync.journal import NotStored


@pytest.fixture
def open_spool(tmp_path):
    opened = []

    def open_one(**options):
        opened.append(SqliteSpool(tmp_path / "spool.db", **options))
        return opened[-1]

    yield open_one
    for spool in opened:
        spool.close()


class TestSqliteSpool(SpoolContract):
    pass


def test_a_full_disk_refuses_a_parcel_and_harms_no_other(open_spool):
    spool = open_spool()
    spool.file.connection.pragma("max_page_count", spool.file.connection.pragma("page_count") + 2)
    kept = []
    with pytest.raises(NotStored, match="full"):
        for position in range(100):
            put(spool, position, position + 1)
            kept.append(position + 1)
    assert kept and ends(spool) == kept


def test_a_spool_from_a_newer_version_is_left_alone(tmp_path):
    apsw.Connection(str(tmp_path / "spool.db")).pragma("user_version", 99)
    with pytest.raises(NotStored, match="newer tieline"):
        SqliteSpool(tmp_path / "spool.db")


def test_a_damaged_spool_is_named_with_the_way_out(tmp_path):
    (tmp_path / "spool.db").write_bytes(b"not a database" * 100)
    with pytest.raises(NotStored, match="remove it"):
        SqliteSpool(tmp_path / "spool.db")
